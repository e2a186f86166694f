import { NO_LIMIT, withDeadline, type TimeLeft } from '../../support/time.js';

/** How long a slow read may delay the next read of the same key. */
const MAX_DELAY_MS = 50;

interface RunningRead<T> {
  result: Promise<T>;
  /** The read that callers who arrived during this one will share. */
  next?: Promise<T>;
  /** The time limits of those callers. */
  waiting: TimeLeft[];
}

/**
 * Lets concurrent callers share a read, but never one that started before they asked, which could
 * miss their own write. A caller who arrives during a read joins the next one.
 */
export class FreshReads<T> {
  readonly #running = new Map<string, RunningRead<T>>();

  /** `load` is given the longest time that any of the callers who share it will wait. */
  read(key: string, load: (timeLeft: TimeLeft) => Promise<T>, timeLeft = NO_LIMIT): Promise<T> {
    const running = this.#running.get(key);
    if (!running) return this.#start(key, load(timeLeft));
    const { waiting } = running;
    waiting.push(timeLeft);
    running.next ??= withDeadline(running.result, MAX_DELAY_MS)
      .catch(() => undefined)
      .then(() =>
        this.#start(
          key,
          load(() => Math.max(...waiting.map((each) => each()))),
        ),
      );
    return running.next;
  }

  #start(key: string, result: Promise<T>): Promise<T> {
    const entry: RunningRead<T> = { result, waiting: [] };
    this.#running.set(key, entry);
    const finish = () => {
      if (this.#running.get(key) === entry && !entry.next) this.#running.delete(key);
    };
    result.then(finish, finish);
    return result;
  }
}
