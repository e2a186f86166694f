import { setMaxListeners } from 'node:events';
import type { ObjectMeta } from '../base/objects.js';
import type { KeyStore } from '../kube/key.js';
import type { Namespaces } from '../kube/namespaces.js';
import { objectPath } from '../kube/client/paths.js';
import type { SharedWatches, WatchedCollection } from '../kube/shared-watches.js';
import { addressKey } from '../sources/source.js';
import type { Logger } from '../support/log.js';
import { sleep } from '../support/time.js';
import {
  findCandidates,
  idOf,
  scopesOf,
  type Candidate,
  type Collection,
  type Filter,
  type Tools,
} from './collection.js';
import { toRefusal, unavailable } from './failures.js';
import type { Refusal } from './status.js';

/** Changes that come within this time are looked at together. */
const GATHER_MS = 50;

export interface FeedContext extends Tools {
  watches: SharedWatches;
  keys: Pick<KeyStore, 'current' | 'onChange'>;
  namespaces: Pick<Namespaces, 'onChange'>;
  log: Logger;
}

export interface Subscriber {
  /** Called once, with the JSON of each item. */
  begin(items: string[]): void;
  change(type: 'ADDED' | 'MODIFIED' | 'DELETED', item: string): void;
  end(cause: Refusal): void;
}

interface Entry {
  candidate: Candidate;
  json: string;
  uses: readonly string[];
}

/**
 * One list, kept current for all who stream it. A watch event only says what to read again, so their
 * order doesn't matter. If a watch fails, the feed ends its streams, so none goes silently stale.
 */
export class Feed {
  readonly #entries = new Map<string, Entry>();
  readonly #subscribers = new Set<Subscriber>();
  /** Subscribers that have not had the current state yet. */
  readonly #joining = new Set<Subscriber>();
  readonly #stop = new AbortController();
  readonly #unstarted: Set<string>;
  /** What the next round must look at: everything, these objects, and the users of these. */
  #due = { all: true, objects: new Map<string, Candidate>(), used: new Set<string>() };
  #running = false;

  constructor(
    private readonly context: FeedContext,
    private readonly collection: Collection,
    private readonly filter: Filter,
    onStop: () => void,
  ) {
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    signal.addEventListener('abort', onStop);
    const { namespace, labelSelector } = filter;
    const own = scopesOf(context, namespace).map((scope) => collection.path(scope));
    const related = collection
      .related(namespace)
      .map((each) => ({ ...each, path: objectPath(each.kind, each.namespace) }));
    this.#unstarted = new Set([...own, ...related.map(({ path }) => path)]);
    for (const path of own)
      this.#listen({ path, labelSelector }, (each, deleted) => this.#changed(each, deleted));
    for (const { kind, path } of related) {
      this.#listen({ path }, ({ namespace = '', name = '' }) => {
        for (const each of [name, '*'])
          this.#due.used.add(addressKey({ kind, namespace, name: each }));
      });
    }
    context.catalog.onDriver((target) => {
      this.#due.used.add([target.kind, target.namespace, target.name].join('/'));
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
    // A watch can lag, and a stream must not begin with less than a list would have shown.
    this.#refresh();
  }

  #listen(
    target: WatchedCollection,
    changed: (metadata: ObjectMeta, deleted: boolean) => void,
  ): void {
    const listener = {
      started: () => {
        this.#unstarted.delete(target.path);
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
    // An object that loses its label is told of as deleted, though it can still be read.
    if (deleted && this.filter.labelSelector !== undefined) this.#due.all = true;
    const id = idOf(metadata);
    const candidate = this.collection.candidate(metadata);
    const known = this.#entries.get(id)?.candidate;
    if (candidate && !deleted && candidate.version === known?.version) return;
    // A round under way may be about to add an object that has just stopped being a candidate.
    if (candidate ?? known ?? this.#running) {
      this.#due.objects.set(id, candidate && !deleted ? candidate : { namespace, name });
    }
  }

  #refresh(): void {
    this.#due.all = true;
    void this.#run();
  }

  async #run(): Promise<void> {
    if (this.#running || this.#unstarted.size > 0) return;
    const { signal } = this.#stop;
    this.#running = true;
    try {
      while (this.#due.all || this.#due.objects.size + this.#due.used.size > 0) {
        await sleep(GATHER_MS, signal);
        signal.throwIfAborted();
        await this.#round(signal);
      }
    } catch (error) {
      if (!signal.aborted) this.#end(toRefusal(error, this.context.log));
    }
    this.#running = false;
  }

  async #round(signal: AbortSignal): Promise<void> {
    const { context, collection, filter } = this;
    const { all, objects, used } = this.#due;
    this.#due = { all: false, objects: new Map(), used: new Set() };
    const joining = all ? [...this.#joining] : [];
    const due = all ? await findCandidates(context, collection, filter, signal) : objects;
    for (const [id, { candidate, uses }] of this.#entries) {
      if (due.has(id)) continue;
      if (all) this.#set(id, undefined);
      else if (uses.some((each) => used.has(each))) due.set(id, candidate);
    }
    const read = collection.open({ key: context.keys.current, signal });
    for (const [id, candidate] of due) {
      const needed = candidate.version !== undefined || this.#entries.has(id);
      const member = needed ? await read(candidate) : undefined;
      this.#set(id, member && { candidate, json: JSON.stringify(member.item), uses: member.uses });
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

  #end(cause: Refusal): void {
    this.#stop.abort();
    for (const subscriber of [...this.#joining, ...this.#subscribers]) subscriber.end(cause);
  }
}
