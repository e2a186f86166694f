import type { KubeObject, ObjectMeta } from '../base/objects.js';
import type { Metrics } from '../support/metrics.js';
import { onChange, reflect, type ReflectorContext } from './reflector.js';

export interface WatchListener {
  /** Every change from now on will be told, and earlier ones may not have been. */
  started(): void;
  /** An object was created, changed or deleted. */
  changed(metadata: ObjectMeta, deleted: boolean): void;
  failed(): void;
}

export interface Watched {
  path: string;
  labelSelector?: string;
}

interface Shared {
  listeners: Set<WatchListener>;
  stop: AbortController;
  started: boolean;
}

/** One metadata-only watch for each collection that has listeners. It keeps no objects. */
export class SharedWatches {
  readonly #watches = new Map<string, Shared>();

  constructor(private readonly context: Omit<ReflectorContext, 'health'> & { metrics: Metrics }) {}

  /** Tells `listener` of a collection until `signal` aborts. */
  listen(target: Watched, listener: WatchListener, signal: AbortSignal): void {
    const id = `${target.path} ${target.labelSelector ?? ''}`;
    const shared = this.#watches.get(id) ?? this.#start(target);
    this.#watches.set(id, shared);
    shared.listeners.add(listener);
    signal.addEventListener('abort', () => {
      shared.listeners.delete(listener);
      if (shared.listeners.size > 0) return;
      shared.stop.abort();
      this.#watches.delete(id);
      this.context.metrics.apiWatches.dec();
    });
    if (shared.started) listener.started();
  }

  #start({ path, labelSelector }: Watched): Shared {
    const shared: Shared = { listeners: new Set(), stop: new AbortController(), started: false };
    this.context.metrics.apiWatches.inc();
    const tell = (call: (listener: WatchListener) => void) => [...shared.listeners].forEach(call);
    const ignore = () => undefined;
    const health = { progressed: ignore, stopped: ignore, failed: () => tell((l) => l.failed()) };
    void reflect<KubeObject>(
      { ...this.context, health },
      // The list serves only to learn a resourceVersion to watch from.
      { path, query: { limit: 1, labelSelector }, metadataOnly: true },
      onChange((object, isDeleted = false) => {
        shared.started = true;
        tell((listener) =>
          object ? listener.changed(object.metadata ?? {}, isDeleted) : listener.started(),
        );
      }),
      shared.stop.signal,
    );
    return shared;
  }
}
