import { setImmediate as nextTurn } from 'node:timers/promises';
import { limited } from '../support/limit.js';
import { sleep } from '../support/time.js';

const REST_PER_WORK = 3;
/** Timers are too coarse for shorter pauses, so those are added up. */
const MIN_REST_MS = 5;

/** Gives parsing and hashing a quarter of the time at most: admission runs on the same thread. */
export class TimeSlicer {
  readonly #limit = limited(1);
  #restUntil = 0;

  constructor(
    private readonly clock = {
      now: () => performance.now(),
      sleep: (ms: number) => sleep(ms),
    },
  ) {}

  run<T>(work: () => T, signal?: AbortSignal): Promise<T> {
    const { clock } = this;
    return this.#limit(async () => {
      const rest = this.#restUntil - clock.now();
      await (rest >= MIN_REST_MS ? clock.sleep(rest) : nextTurn());
      const started = clock.now();
      try {
        return work();
      } finally {
        const spent = clock.now() - started;
        this.#restUntil = Math.max(this.#restUntil, started) + spent * (1 + REST_PER_WORK);
      }
    }, signal);
  }
}
