import { LRUCache } from 'lru-cache';
import { StatusError } from './errors.js';
import type { Rate } from './limits.js';

const MAX_BUCKETS = 2000;

/** A token bucket for each name, such as a user name or an IP address. */
export class RateLimit {
  readonly #buckets = new LRUCache<string, { tokens: number; at: number }>({ max: MAX_BUCKETS });

  constructor(
    private readonly rate: Rate,
    private readonly now = () => performance.now(),
  ) {}

  /** Takes a token. False if the name's bucket is empty. */
  take(name: string): boolean {
    const { burst, perSecond } = this.rate;
    const now = this.now();
    const { tokens: left, at } = this.#buckets.get(name) ?? { tokens: burst, at: now };
    const tokens = Math.min(burst, left + ((now - at) * perSecond) / 1000);
    this.#buckets.set(name, { tokens: tokens >= 1 ? tokens - 1 : tokens, at: now });
    return tokens >= 1;
  }

  refund(name: string): void {
    const bucket = this.#buckets.get(name);
    if (bucket) bucket.tokens++;
  }
}

/** Limits how many requests or streams are open, for each caller and in total. */
export class ConcurrencyLimit {
  readonly #held = new Map<string, number>();
  #total = 0;

  constructor(
    private readonly what: string,
    private readonly max: { each: number; all: number },
  ) {}

  /** Takes a slot until `signal` aborts, or throws a 429. */
  hold(caller: string, signal: AbortSignal): void {
    signal.throwIfAborted();
    const { what, max } = this;
    if ((this.#held.get(caller) ?? 0) >= max.each) {
      throw new StatusError(429, `a caller may have ${max.each} ${what} at once`);
    }
    if (this.#total >= max.all)
      throw new StatusError(429, `a replica serves ${max.all} ${what} at once`);
    this.#add(caller, 1);
    signal.addEventListener('abort', () => this.#add(caller, -1));
  }

  #add(caller: string, change: number): void {
    const count = (this.#held.get(caller) ?? 0) + change;
    if (count > 0) this.#held.set(caller, count);
    else this.#held.delete(caller);
    this.#total += change;
  }
}
