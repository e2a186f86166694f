// Who reads one source, and how each stands with regard to that source alone.
import { isDeepStrictEqual } from 'node:util';
import type { Pod } from '../kinds/pod.js';
import { isWorkloadKind } from '../kinds/table.js';
import type { Reference } from '../sources/references.js';
import { idAt, type SourceAddress, type SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { judgeOther, judgeWorkload, type Arrival, type Judged, type PodSplit } from './arrival.js';
import { isStaleByAge, isStaleByStamp, type Age } from './staleness.js';
import type { Verdict } from './verdict.js';

export interface Reader extends Arrival {
  /** confighash rolls it when the source changes. */
  watched: boolean;
  /** `*` is every key. */
  keys: string[];
}

export type JudgedReader = Judged & { arrival: Reader };

export interface Inquiry {
  address: SourceAddress;
  /** `unknown`: the source is absent, or may not be read. */
  age: Age | 'unknown';
  /** Leaves out the readers, keys and containers for which confighash doesn't roll. */
  watchedOnly: boolean;
}

export function mentions(
  { selection, record, incoming }: WorkloadUpdate,
  address: SourceAddress,
): boolean {
  const id = idAt(address, incoming.namespace);
  const isMatched = address.namespace === incoming.namespace && selection.peers.matches(address);
  return isMatched || selection.mentioned({}).includes(id) || record?.entries.has(id) === true;
}

const referencesOf = ({ containers: processes = [] }: Pod, id: SourceId) =>
  processes.flatMap(({ references }) => references.filter((each) => each.id === id));

function keysOf(references: readonly Reference[], extra: readonly string[] = []): string[] {
  const uses = references.flatMap(({ env, files }) => [env, files]);
  const keys = new Set([...uses.flatMap(({ all, keys }) => (all ? '*' : keys)), ...extra]);
  return keys.has('*') ? ['*'] : [...keys].sort();
}

function splitByAge({ age }: Inquiry, id: SourceId, all: readonly Pod[], doubted = all): PodSplit {
  const stale = doubted.filter((pod) => isStaleByAge(pod, new Map([[id, age]])));
  return { all, stale, unknown: age === 'unknown' && stale.length > 0 ? id : undefined };
}

/** A workload that mentions the source. `pods` is undefined if they may not be listed. */
export function judgeConsumer(
  inquiry: Inquiry,
  update: WorkloadUpdate,
  whole: Verdict,
  pods: readonly Pod[] | undefined,
): JudgedReader {
  const { incoming, selection, record } = update;
  const id = idAt(inquiry.address, incoming.namespace);
  const dependency = selection.dependency(id, undefined);
  const watched = whole.watched?.includes(id) === true || whole.owed.includes(id);
  const own = incoming.references.filter((each) => each.id === id);
  const keys = keysOf(
    own,
    record?.entries.get(id)?.extra ?? ('extra' in dependency ? dependency.extra : []),
  );
  const verdict = watched
    ? { ...whole, owed: whole.owed.filter((each) => each === id) }
    : unwatched(whole, dependency);

  // The stamp says nothing of ignored keys, nor of what a container that was injected reads.
  const isDoubted = (pod: Pod) =>
    whole.partly.includes(id) ||
    !isDeepStrictEqual(keysOf([...own, ...referencesOf(pod, id)], keys), keys);
  const split = (all: readonly Pod[]): PodSplit => {
    if (!watched) return splitByAge(inquiry, id, all);
    const stale = new Set(all.filter((pod) => isStaleByStamp(verdict, pod)));
    const doubted = inquiry.watchedOnly
      ? []
      : all.filter((pod) => !stale.has(pod) && isDoubted(pod));
    const byAge = splitByAge(inquiry, id, all, doubted);
    return { ...byAge, stale: [...stale, ...byAge.stale] };
  };
  const { arrival, outlook } = judgeWorkload(incoming, verdict, pods && split(pods), watched);
  return { arrival: { ...arrival, watched, keys }, outlook };
}

function unwatched(verdict: Verdict, dependency: object): Verdict {
  if (!verdict.watched) return verdict;
  const why = 'reason' in dependency ? String(dependency.reason) : 'marked as ignored';
  return { ...verdict, state: 'left-out', reason: `the source is ${why}`, owed: [] };
}

/** What is known only by its pods, or by a Job's template. Undefined if neither reads the source. */
export function judgeStranger(
  inquiry: Inquiry,
  owner: Pod['owner'],
  pods: readonly Pod[],
  template: readonly Reference[] = [],
): JudgedReader | undefined {
  const { namespace } = inquiry.address;
  const id = idAt(inquiry.address, namespace);
  const readers = pods.filter((pod) => referencesOf(pod, id).length > 0);
  const references = [
    ...template.filter((each) => each.id === id),
    ...readers.flatMap((pod) => referencesOf(pod, id)),
  ];
  if (references.length === 0) return undefined;
  const reason = isWorkloadKind(owner.kind)
    ? 'its pods read it, but its pod template does not'
    : `confighash does not roll a ${owner.kind}`;
  const { arrival, outlook } = judgeOther(
    owner,
    namespace,
    reason,
    splitByAge(inquiry, id, readers),
  );
  return { arrival: { ...arrival, watched: false, keys: keysOf(references) }, outlook };
}
