import type { KubeObject, ObjectMeta } from '../base/objects.js';
import { reflect, type ReflectorContext } from './reflector.js';

export interface WatchListener {
  /** Every change from now on will be told, and earlier ones may not have been. */
  started(): void;
  /** An object was created, changed or deleted. */
  changed(metadata: ObjectMeta, deleted: boolean): void;
  failed(): void;
}

interface Shared {
  listeners: Set<WatchListener>;
  stop: AbortController;
  started: boolean;
}

/** One metadata-only watch for each collection that has listeners. It keeps no objects. */
export class SharedWatches {
  readonly #watches = new Map<string, Shared>();

  constructor(private readonly context: Omit<ReflectorContext, 'health'>) {}

  get size(): number {
    return this.#watches.size;
  }

  /** Tells `listener` of a collection until `signal` aborts. */
  listen(path: string, listener: WatchListener, signal: AbortSignal): void {
    const shared = this.#watches.get(path) ?? this.#start(path);
    shared.listeners.add(listener);
    signal.addEventListener('abort', () => {
      shared.listeners.delete(listener);
      if (shared.listeners.size > 0) return;
      shared.stop.abort();
      this.#watches.delete(path);
    });
    if (shared.started) listener.started();
  }

  #start(path: string): Shared {
    const shared: Shared = { listeners: new Set(), stop: new AbortController(), started: false };
    this.#watches.set(path, shared);
    const tell = (call: (listener: WatchListener) => void) => [...shared.listeners].forEach(call);
    const ignore = () => undefined;
    const health = { progressed: ignore, stopped: ignore, failed: () => tell((l) => l.failed()) };
    void reflect<KubeObject>(
      { ...this.context, health },
      // The list serves only to learn a resourceVersion to watch from.
      { path, query: { limit: 1 }, metadataOnly: true },
      {
        async replace(items) {
          await items[Symbol.asyncIterator]().next();
          shared.started = true;
          tell((listener) => listener.started());
        },
        update: ({ metadata = {} }) => tell((listener) => listener.changed(metadata, false)),
        remove: ({ metadata = {} }) => tell((listener) => listener.changed(metadata, true)),
      },
      shared.stop.signal,
    );
    return shared;
  }
}
