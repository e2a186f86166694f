import { setMaxListeners } from 'node:events';
import { namespacedId, type ObjectMeta } from '../base/objects.js';
import type { KeyStore } from '../kube/key.js';
import { objectPath } from '../kube/client/paths.js';
import type { SharedWatches, WatchedCollection } from '../kube/shared-watches.js';
import { addressKey } from '../sources/source.js';
import type { Logger } from '../support/log.js';
import { sleep } from '../support/time.js';
import {
  listObjects,
  namespacesToList,
  type Collection,
  type Filter,
  type ListedObject,
  type ReadContext,
} from './collection.js';
import { StatusError, toStatusError, unavailable } from './errors.js';

/** Watch events within this time are handled in one batch. */
const BATCH_MS = 50;
/** Node.js fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface FeedContext extends ReadContext {
  watches: SharedWatches;
  keys: Pick<KeyStore, 'current' | 'onChange'>;
  log: Logger;
}

export interface Subscriber {
  /** Called once, with the JSON of each item. */
  begin(items: string[]): void;
  change(type: 'ADDED' | 'MODIFIED' | 'DELETED', item: string): void;
  end(cause: StatusError): void;
}

interface Entry {
  object: ListedObject;
  json: string;
  uses: readonly string[];
  expiresAt?: number;
}

/**
 * Keeps one list up to date for every client that streams it. A watch event only marks objects to
 * read again, so the order of events doesn't matter. If a watch fails, the feed ends its streams,
 * so that none goes stale unnoticed.
 */
export class Feed {
  readonly #entries = new Map<string, Entry>();
  readonly #subscribers = new Set<Subscriber>();
  /** Subscribers that still wait for the initial items. */
  readonly #joining = new Set<Subscriber>();
  readonly #stop = new AbortController();
  readonly #pendingWatches: Set<string>;
  /**
   * What the next sync must read: the whole list, or `objects` and every item that depends on a
   * source in `used`.
   */
  #dirty = { all: true, objects: new Map<string, ListedObject>(), used: new Set<string>() };
  #running = false;
  #expiry: NodeJS.Timeout | undefined;

  constructor(
    private readonly context: FeedContext,
    private readonly collection: Collection,
    private readonly filter: Filter,
    onStop: () => void,
  ) {
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    signal.addEventListener('abort', onStop);
    signal.addEventListener('abort', () => clearTimeout(this.#expiry));
    const { namespace, labelSelector } = filter;
    const own = namespacesToList(context, namespace).map((each) => collection.path(each));
    const related = collection
      .related(namespace)
      .map((each) => ({ ...each, path: objectPath(each.kind, each.namespace) }));
    this.#pendingWatches = new Set([...own, ...related.map(({ path }) => path)]);
    for (const path of own)
      this.#listen({ path, labelSelector }, (each, deleted) => this.#changed(each, deleted));
    for (const { kind, path } of related) {
      this.#listen({ path }, ({ namespace = '', name = '' }) => {
        for (const each of [name, '*'])
          this.#dirty.used.add(addressKey({ kind, namespace, name: each }));
      });
    }
    context.catalog.onWorkloadRef((target) => {
      this.#dirty.used.add([target.kind, target.namespace, target.name].join('/'));
      void this.#run();
    }, signal);
    context.keys.onChange(() => this.#refresh(), signal);
    context.namespaces.onChange((name) => {
      if (name === (namespace ?? name)) this.#refresh();
    }, signal);
  }

  /** Serves a subscriber until `signal` aborts. The feed stops with its last one. */
  subscribe(subscriber: Subscriber, signal: AbortSignal): void {
    this.#joining.add(subscriber);
    signal.addEventListener('abort', () => {
      this.#joining.delete(subscriber);
      this.#subscribers.delete(subscriber);
      if (this.#joining.size + this.#subscribers.size === 0) this.#stop.abort();
    });
    // List again: a watch can lag, and a new stream must be as fresh as a list would be.
    this.#refresh();
  }

  #listen(
    target: WatchedCollection,
    changed: (metadata: ObjectMeta, deleted: boolean) => void,
  ): void {
    const listener = {
      started: () => {
        this.#pendingWatches.delete(target.path);
        this.#refresh();
      },
      changed: (metadata: ObjectMeta, deleted: boolean) => {
        changed(metadata, deleted);
        void this.#run();
      },
      failed: () => this.#end(unavailable()),
    };
    this.context.watches.listen(target, listener, this.#stop.signal);
  }

  #changed(metadata: ObjectMeta, deleted: boolean): void {
    const { namespace = '', name = '' } = metadata;
    // A watch also reports DELETED for an object that stops matching the selector. A GET would
    // still find that object, so only a list can drop it.
    if (deleted && this.filter.labelSelector !== undefined) this.#dirty.all = true;
    const id = namespacedId(metadata);
    const object = this.collection.select(metadata);
    const known = this.#entries.get(id)?.object;
    if (object && !deleted && object.version === known?.version) return;
    // A running sync may be about to add an object that has just stopped qualifying, so mark it
    // even if it is unknown.
    if (object ?? known ?? this.#running) {
      this.#dirty.objects.set(id, object && !deleted ? object : { namespace, name });
    }
  }

  #refresh(): void {
    this.#dirty.all = true;
    void this.#run();
  }

  async #run(): Promise<void> {
    if (this.#running || this.#pendingWatches.size > 0) return;
    const { signal } = this.#stop;
    this.#running = true;
    try {
      while (this.#dirty.all || this.#dirty.objects.size + this.#dirty.used.size > 0) {
        await sleep(BATCH_MS, signal);
        signal.throwIfAborted();
        await this.#sync(signal);
      }
    } catch (error) {
      if (!signal.aborted) this.#end(toStatusError(error, this.context.log));
    }
    this.#running = false;
    if (!signal.aborted) this.#scheduleExpiry();
  }

  /** No watch event comes when a rollout passes its deadline, so a timer reads the workload again. */
  #scheduleExpiry(): void {
    clearTimeout(this.#expiry);
    let first = Infinity;
    for (const { expiresAt = Infinity } of this.#entries.values())
      first = Math.min(first, expiresAt);
    if (first === Infinity) return;
    const expire = () => {
      for (const [id, { object, expiresAt = Infinity }] of this.#entries)
        if (expiresAt <= Date.now() && !this.#dirty.objects.has(id))
          this.#dirty.objects.set(id, object);
      void this.#run();
    };
    this.#expiry = setTimeout(expire, Math.min(first - Date.now(), MAX_TIMER_MS));
  }

  async #sync(signal: AbortSignal): Promise<void> {
    const { context, collection, filter } = this;
    const { all, objects, used } = this.#dirty;
    this.#dirty = { all: false, objects: new Map(), used: new Set() };
    const joining = all ? [...this.#joining] : [];
    const toRead = all ? await listObjects(context, collection, filter, signal) : objects;
    for (const [id, { object, uses }] of this.#entries) {
      if (toRead.has(id)) continue;
      if (all) this.#set(id, undefined);
      else if (uses.some((each) => used.has(each))) toRead.set(id, object);
    }
    const read = collection.open({ key: context.keys.current, signal });
    for (const [id, object] of toRead) {
      const needed = object.version !== undefined || this.#entries.has(id);
      const computed = needed ? await read(object) : undefined;
      const { uses = [], expiresAt } = computed ?? {};
      this.#set(id, computed && { object, json: JSON.stringify(computed.item), uses, expiresAt });
    }
    for (const subscriber of joining.filter((each) => this.#joining.delete(each))) {
      this.#subscribers.add(subscriber);
      const sorted = [...this.#entries].sort(([a], [b]) => (a < b ? -1 : 1));
      subscriber.begin(sorted.map(([, { json }]) => json));
    }
  }

  #set(id: string, entry: Entry | undefined): void {
    const before = this.#entries.get(id);
    if (entry) this.#entries.set(id, entry);
    else this.#entries.delete(id);
    const json = (entry ?? before)?.json;
    if (json === undefined || entry?.json === before?.json) return;
    const type = !entry ? 'DELETED' : before ? 'MODIFIED' : 'ADDED';
    for (const subscriber of this.#subscribers) subscriber.change(type, json);
  }

  #end(cause: StatusError): void {
    this.#stop.abort();
    for (const subscriber of [...this.#joining, ...this.#subscribers]) subscriber.end(cause);
  }
}
