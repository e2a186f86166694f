import { EventEmitter } from 'node:events';

/** An EventEmitter with one typed event, whose listeners are removed by an AbortSignal. */
export class ChangeEmitter<Args extends unknown[] = []> {
  // Each streamed list of the hash API subscribes, so more than ten listeners are no leak.
  readonly #emitter = new EventEmitter().setMaxListeners(0);

  /** A field, so that an owner can offer it as its own `onChange`. */
  readonly subscribe = (listener: (...args: Args) => void, signal?: AbortSignal): void => {
    const untyped = listener as (...args: unknown[]) => void;
    this.#emitter.on('change', untyped);
    signal?.addEventListener('abort', () => this.#emitter.off('change', untyped));
  };

  emit(...args: Args): void {
    this.#emitter.emit('change', ...args);
  }
}
