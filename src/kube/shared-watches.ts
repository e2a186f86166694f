import { EventEmitter } from 'node:events';
import type { KubeObject, ObjectMeta } from '../base/objects.js';
import type { Metrics } from '../support/metrics.js';
import { changeHandler, reflect, type ReflectorContext } from './reflector.js';

export interface WatchListener {
  /** The watch has started or restarted. Changes before this moment may have been missed. */
  started: () => void;
  /** An object was created, changed or deleted. */
  changed: (metadata: ObjectMeta, deleted: boolean) => void;
  failed: () => void;
}

export interface WatchedCollection {
  path: string;
  labelSelector?: string;
}

interface SharedWatch {
  events: EventEmitter<{ [Name in keyof WatchListener]: Parameters<WatchListener[Name]> }>;
  stop: AbortController;
  hasStarted: boolean;
}

/** One metadata-only watch for each collection that has listeners. It keeps no objects. */
export class SharedWatches {
  readonly #watches = new Map<string, SharedWatch>();

  constructor(private readonly context: Omit<ReflectorContext, 'health'> & { metrics: Metrics }) {}

  /** Passes a collection's events to a listener until `signal` aborts. */
  listen(collection: WatchedCollection, listener: WatchListener, signal: AbortSignal): void {
    const id = `${collection.path} ${collection.labelSelector ?? ''}`;
    const watch = this.#watches.get(id) ?? this.#start(collection);
    this.#watches.set(id, watch);
    const { started, changed, failed } = listener;
    watch.events.on('started', started).on('changed', changed).on('failed', failed);
    signal.addEventListener('abort', () => {
      watch.events.off('started', started).off('changed', changed).off('failed', failed);
      if (watch.events.listenerCount('changed') > 0) return;
      watch.stop.abort();
      this.#watches.delete(id);
      this.context.metrics.apiWatches.dec();
    });
    if (watch.hasStarted) started();
  }

  #start({ path, labelSelector }: WatchedCollection): SharedWatch {
    const events: SharedWatch['events'] = new EventEmitter();
    events.setMaxListeners(0);
    const watch = { events, stop: new AbortController(), hasStarted: false };
    this.context.metrics.apiWatches.inc();
    const ignore = () => undefined;
    const health = { progressed: ignore, stopped: ignore, failed: () => events.emit('failed') };
    void reflect<KubeObject>(
      { ...this.context, health },
      // The list serves only to learn a resourceVersion to watch from.
      { path, query: { limit: 1, labelSelector }, metadataOnly: true },
      changeHandler((object, isDeleted = false) => {
        watch.hasStarted = true;
        if (object) events.emit('changed', object.metadata ?? {}, isDeleted);
        else events.emit('started');
      }),
      watch.stop.signal,
    );
    return watch;
  }
}
