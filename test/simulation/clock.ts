/** Virtual time: tasks run in the order of their times, and waiting costs nothing. */
export class Clock {
  now = Date.parse('2030-01-07T12:00:00Z');
  /** The next task is the last. */
  #tasks = [];

  after(ms, run) {
    const at = this.now + Math.max(ms, 0);
    this.#tasks.splice(this.#tasks.findLastIndex((task) => task.at > at) + 1, 0, { at, run });
  }

  /** Resolves after `ms` with what `run` then returns. */
  later(ms, run = () => undefined) {
    return new Promise((resolve) =>
      this.after(ms, () => {
        resolve((async () => run())());
        // Lets whoever awaits the result go on until its next call of `later`.
        return new Promise(setImmediate);
      }),
    );
  }

  async advance(ms) {
    const end = this.now + ms;
    while (this.#tasks.at(-1)?.at <= end) {
      const { at, run } = this.#tasks.pop();
      this.now = at;
      const running = run();
      if (running instanceof Promise) await running;
    }
    this.now = end;
  }
}

/** A time as Kubernetes writes it, in whole seconds. */
export const timestamp = (ms) => new Date(ms - (ms % 1000)).toISOString().replace('.000', '');
