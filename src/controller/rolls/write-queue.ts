import type { Intent } from '../../pacing/intent.js';
import type { Observed } from '../observed/workload.js';

/**
 * How many writes may be under way for one more to start. Writes can hang, as behind a validating
 * webhook that is down, so a namespace or a change that has none under way may go past the others.
 */
const LIMITS = { usual: 16, idleBacklog: 32, idleChange: 48, idleNamespace: 128 };

/** The writes that record a fleet's waits. With more of them at once, every roll beside them is slower. */
const FLEET_WAITS = { change: 'waits', limit: 4 };

interface Group<T> {
  waiting: Set<T>;
  writing: number;
}

interface Place<T> {
  namespace: string;
  change: string;
  group: Group<T>;
}

/** The workloads that are due for a write. Namespaces take turns, and so do the changes in one. */
export class WriteQueue<T> {
  readonly #namespaces = new Map<string, { groups: Map<string, Group<T>>; writing: number }>();
  readonly #waiting = new Map<T, Place<T>>();
  readonly #writing = new Map<T, Place<T>>();

  /** `change` names the source whose change is behind the write. It is empty for a backlog. */
  add(item: T, namespace: string, change: string): void {
    if (this.#waiting.get(item)?.change === change) return;
    this.remove(item);
    const own = this.#namespaces.get(namespace) ?? {
      groups: new Map<string, Group<T>>(),
      writing: 0,
    };
    const group = own.groups.get(change) ?? { waiting: new Set<T>(), writing: 0 };
    this.#namespaces.set(namespace, own);
    own.groups.set(change, group);
    group.waiting.add(item);
    this.#waiting.set(item, { namespace, change, group });
  }

  remove(item: T): void {
    const place = this.#waiting.get(item);
    if (!place) return;
    this.#waiting.delete(item);
    place.group.waiting.delete(item);
    this.#tidy(place);
  }

  /** The next item to write, if any may start now. It counts as under way until `finish`. */
  start(): T | undefined {
    const total = this.#writing.size;
    if (this.#waiting.size === 0 || total >= LIMITS.idleNamespace) return undefined;
    for (const [namespace, own] of this.#namespaces) {
      if (own.writing > 0 && total >= LIMITS.idleChange) continue;
      for (const [change, group] of own.groups) {
        const [item] = group.waiting;
        if (item === undefined || total >= limitFor(change, group.writing, own.writing)) continue;
        this.#writing.set(item, { namespace, change, group });
        group.writing++;
        own.writing++;
        this.remove(item);
        // The namespace and the change both go to the back of their queue.
        own.groups.delete(change);
        own.groups.set(change, group);
        this.#namespaces.delete(namespace);
        this.#namespaces.set(namespace, own);
        return item;
      }
    }
    return undefined;
  }

  finish(item: T): void {
    const place = this.#writing.get(item);
    const own = place && this.#namespaces.get(place.namespace);
    if (!own) return;
    this.#writing.delete(item);
    place.group.writing--;
    own.writing--;
    this.#tidy(place);
  }

  #tidy({ namespace, change, group }: Place<T>): void {
    const groups = this.#namespaces.get(namespace)?.groups;
    if (group.waiting.size + group.writing === 0) groups?.delete(change);
    if (groups?.size === 0) this.#namespaces.delete(namespace);
  }
}

function limitFor(change: string, ofChange: number, ofNamespace: number): number {
  if (change === FLEET_WAITS.change) return ofChange < FLEET_WAITS.limit ? LIMITS.idleBacklog : 0;
  if (change === '') return ofNamespace === 0 ? LIMITS.idleBacklog : LIMITS.usual;
  if (ofNamespace === 0) return LIMITS.idleNamespace;
  return ofChange === 0 ? LIMITS.idleChange : LIMITS.usual;
}

/**
 * Where a write queues. A retry joins the backlog, where it can't crowd out new changes. So does a write
 * that only records a wait for a turn. A fleet has one of those for each reader, so they queue as one namespace.
 */
export function placeFor(
  { type, config }: Intent,
  { workload: { namespace }, lastChanged = '' }: Observed,
  { attempts, fleet }: { attempts: number; fleet?: string },
): [namespace: string, change: string] {
  if (type === 'wait' && config !== undefined)
    return fleet === undefined ? [namespace, ''] : [fleet, FLEET_WAITS.change];
  return [namespace, attempts === 0 ? lastChanged : ''];
}
