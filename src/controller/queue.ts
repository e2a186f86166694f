import { backoff } from '../support/time.js';

const MAX_BACKOFF_MS = 30_000;

/**
 * A work queue of keys. A key is never worked on twice at once, however often it is added, and one
 * that fails is retried with back-off while the others go on.
 */
export class WorkQueue {
  readonly #urgent = new Set<string>();
  readonly #ready = new Set<string>();
  readonly #active = new Set<string>();
  /** Added while active. */
  readonly #again = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();

  constructor(
    private readonly work: (key: string) => Promise<void>,
    private readonly onError: (key: string, error: unknown) => void,
    private readonly concurrency: number,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => {
      for (const timer of this.#timers.values()) clearTimeout(timer);
    });
  }

  get depth(): number {
    return this.#urgent.size + this.#ready.size + this.#active.size;
  }

  add(key: string, { urgent = false } = {}): void {
    if (this.#active.has(key)) this.#again.add(key);
    else if (urgent) {
      this.#ready.delete(key);
      this.#urgent.add(key);
    } else if (!this.#urgent.has(key)) this.#ready.add(key);
    queueMicrotask(() => this.#pump());
  }

  /** Adds the key later, unless it is worked on before then. */
  addAfter(key: string, ms: number): void {
    if (this.signal.aborted) return;
    clearTimeout(this.#timers.get(key));
    // Longer timers overflow; working on a key early does no harm.
    const timer = setTimeout(() => this.add(key), Math.min(ms, 2 ** 30));
    this.#timers.set(key, timer);
  }

  #pump(): void {
    while (this.#active.size < this.concurrency && !this.signal.aborted) {
      const from = this.#urgent.size > 0 ? this.#urgent : this.#ready;
      const [key] = from;
      if (key === undefined) return;
      from.delete(key);
      void this.#run(key);
    }
  }

  async #run(key: string): Promise<void> {
    this.#active.add(key);
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    try {
      await this.work(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      if (!this.signal.aborted) this.onError(key, error);
      this.addAfter(key, backoff(failures, MAX_BACKOFF_MS));
    }
    this.#active.delete(key);
    if (this.#again.delete(key)) this.#ready.add(key);
    this.#pump();
  }
}
