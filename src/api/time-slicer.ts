import { setImmediate as nextTurn } from 'node:timers/promises';
import { limited } from '../support/limit.js';
import { sleep } from '../support/time.js';

const IDLE_PER_BUSY = 3;
/** Timers are too coarse for shorter pauses, so those are added up. */
const MIN_IDLE_MS = 5;

/**
 * Limits the API's parsing and hashing to a quarter of the CPU time, since the webhook runs on the
 * same thread.
 */
export class TimeSlicer {
  readonly #limit = limited(1);
  #idleUntil = 0;

  constructor(
    private readonly clock = {
      now: () => performance.now(),
      sleep: (ms: number) => sleep(ms),
    },
  ) {}

  run<T>(work: () => T, signal?: AbortSignal): Promise<T> {
    const { clock } = this;
    return this.#limit(async () => {
      const idleMs = this.#idleUntil - clock.now();
      await (idleMs >= MIN_IDLE_MS ? clock.sleep(idleMs) : nextTurn());
      const started = clock.now();
      try {
        return work();
      } finally {
        const spent = clock.now() - started;
        this.#idleUntil = Math.max(this.#idleUntil, started) + spent * (1 + IDLE_PER_BUSY);
      }
    }, signal);
  }
}
