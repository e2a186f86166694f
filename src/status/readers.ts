// The readers of one source, each with its status for that source alone.
import { isDeepStrictEqual } from 'node:util';
import type { Pod } from '../kinds/pod.js';
import { isWorkloadKind } from '../kinds/table.js';
import type { Reference } from '../sources/references.js';
import { idAt, type SourceAddress, type SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { withPods, type ListedPod } from './pods.js';
import type { Age } from './staleness.js';
import { NOTHING_WATCHED, type WorkloadStatus } from './workload.js';

export interface SourceQuery {
  address: SourceAddress;
  /** `unknown`: the source is absent, or may not be read. */
  age: Age | 'unknown';
  /** Leaves out the readers, keys and containers for which confighash doesn't roll. */
  watchedOnly: boolean;
  now: number;
}

/** One workload's use of the source. */
export interface SourceUse {
  status: WorkloadStatus;
  /** confighash rolls the workload when the source changes. */
  watched: boolean;
  /** The keys that it reads. `*` is every key. */
  keys: string[];
}

/** Whether a workload's pod template, annotations or record name the source. */
export function mentions(
  { selection, record, incoming }: WorkloadUpdate,
  address: SourceAddress,
): boolean {
  const id = idAt(address, incoming.namespace);
  const isMatched = address.namespace === incoming.namespace && selection.peers.matches(address);
  return isMatched || selection.mentioned({}).includes(id) || record?.entries.has(id) === true;
}

const referencesOf = ({ containers = [] }: Pod, id: SourceId) =>
  containers.flatMap(({ references }) => references.filter((each) => each.id === id));

function keysOf(references: readonly Reference[], extra: readonly string[] = []): string[] {
  const uses = references.flatMap(({ env, files }) => [env, files]);
  const keys = new Set([...uses.flatMap(({ all, keys }) => (all ? '*' : keys)), ...extra]);
  return keys.has('*') ? ['*'] : [...keys].sort();
}

/** For a workload that mentions the source. `pods` is undefined if they may not be listed. */
export function workloadUse(
  query: SourceQuery,
  update: WorkloadUpdate,
  whole: WorkloadStatus,
  pods: readonly ListedPod[] | undefined,
): SourceUse {
  const { incoming, selection, record } = update;
  const id = idAt(query.address, incoming.namespace);
  const dependency = selection.dependency(id, undefined);
  const watched = whole.watched?.includes(id) === true || whole.owed.includes(id);
  const inTemplate = incoming.references.filter((each) => each.id === id);
  const keys = keysOf(
    inTemplate,
    record?.entries.get(id)?.extra ?? ('extra' in dependency ? dependency.extra : []),
  );

  const changedAt = whole.reloaded?.[id];
  const status = {
    ...whole,
    owed: whole.owed.filter((each) => each === id),
    reloaded: changedAt === undefined ? undefined : { [id]: changedAt },
  };
  if (!watched && whole.watched) {
    status.state = 'left-out';
    status.reason = `the source is ${'reason' in dependency ? dependency.reason : 'marked as ignored'}`;
  }

  // The stamp covers neither ignored keys, nor the keys that an injected container reads.
  const readsUnstampedKeys = (pod: Pod) =>
    whole.partlyWatched.includes(id) ||
    !isDeepStrictEqual(keysOf([...inTemplate, ...referencesOf(pod, id)], keys), keys);
  const ages = new Map([[id, query.age]]);
  const checkFor = (pod: Pod) => ({
    byStamp: watched,
    ages: !watched || (!query.watchedOnly && readsUnstampedKeys(pod)) ? ages : undefined,
  });
  return { status: pods ? withPods(status, pods, checkFor, query.now) : status, watched, keys };
}

/**
 * For what confighash doesn't roll for the source, such as a Job or a bare pod. Undefined if neither
 * its pods nor its template read the source.
 */
export function unmanagedUse(
  { address, age, now }: SourceQuery,
  owner: Pod['owner'],
  pods: readonly Pod[],
  template: readonly Reference[] = [],
): SourceUse | undefined {
  const id = idAt(address, address.namespace);
  const readers = pods.filter((pod) => referencesOf(pod, id).length > 0);
  const references = [
    ...template.filter((each) => each.id === id),
    ...readers.flatMap((pod) => referencesOf(pod, id)),
  ];
  if (references.length === 0) return undefined;
  const status: WorkloadStatus = {
    ...owner,
    ...NOTHING_WATCHED,
    namespace: address.namespace,
    state: 'left-out',
    reason: isWorkloadKind(owner.kind)
      ? 'its pods read it, but its pod template does not'
      : `confighash does not roll a ${owner.kind}`,
    halted: false,
    verified: true,
    stampAnnotation: '',
    estimatedStalePods: 0,
  };
  const check = { byStamp: false, ages: new Map([[id, age]]) };
  return {
    status: withPods(status, readers, () => check, now),
    watched: false,
    keys: keysOf(references),
  };
}
