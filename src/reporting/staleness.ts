// A pod is stale if it may run with other values than the sources hold now. For a source that
// confighash watches, the pod's stamp tells. For any other, its containers' ages must.
import { unixTime } from '../base/duration.js';
import { writtenAt } from '../base/managers.js';
import type { ObjectMeta } from '../base/objects.js';
import type { Pod, Container } from '../kinds/pod.js';
import type { SourceKind } from '../sources/kinds.js';
import type { Reference } from '../sources/references.js';
import type { SourceId } from '../sources/source.js';
import { writersOf, writersOfKeys, type Writer } from '../sources/writers.js';
import type { Verdict } from './verdict.js';

/** A kubelet brings mounted files up to date within its sync period and cache time: a minute each. */
const FILE_DELAY_S = 120;

/** When a source was written. Its metadata tells that. */
export interface Age {
  createdAt: number;
  /** The last write of any kind. */
  writtenAt: number;
  resourceVersion: number;
  writers: Writer[];
}

/** `unknown`: the source may not be read. Null: it is absent. */
export type Ages = ReadonlyMap<SourceId, Age | null | 'unknown'>;

export const ageOf = (kind: SourceKind, metadata: ObjectMeta = {}): Age => ({
  createdAt: unixTime(metadata.creationTimestamp),
  writtenAt: writtenAt(metadata, []),
  resourceVersion: Number(metadata.resourceVersion),
  writers: writersOf(kind, metadata),
});

/** A snapshot is the same whenever a container starts. A pod that missed its pins has only its age. */
function spansOver({ unsure, settled }: Verdict, pod: Pod): Verdict['unsure'] {
  const spans: Verdict['unsure'] = !settled
    ? unsure
    : pod.pinned
      ? unsure.map(([from, to]) => [from, Math.min(to, settled.live)])
      : [[0, settled.all]];
  return spans.filter(([from, to]) => from < to && pod.createdAt < to);
}

/** Whether `isStaleByStamp` needs more of the pod than its metadata. */
export const needsProcesses = (verdict: Verdict, pod: Pod) =>
  pod.stamps[verdict.annotation] === verdict.stamp && spansOver(verdict, pod).length > 0;

export function isStaleByStamp(verdict: Verdict, pod: Pod): boolean {
  const { owed, annotation, stamp, watched = [] } = verdict;
  if (owed.length > 0 || pod.stamps[annotation] !== stamp) return true;
  if (pod.isUnscheduled) return false;
  const reads = ({ references }: Container) => references.some(({ id }) => watched.includes(id));
  // Any container may fetch an extra source by itself.
  const readers = pod.containers?.some(reads) ? pod.containers.filter(reads) : pod.containers;
  return spansOver(verdict, pod).some(
    ([from, to]) => readers?.some(({ startedAt }) => startedAt > from && startedAt <= to) ?? true,
  );
}

/** Whether the pod was created after every write to the source, which its metadata alone tells. */
export const isYounger = (pod: Pod, age: Age | null | 'unknown' | undefined) =>
  !pod.pinned &&
  age !== null &&
  typeof age === 'object' &&
  age.writtenAt > 0 &&
  pod.createdAt > age.writtenAt &&
  pod.resourceVersion > age.resourceVersion;

/** Whether a container that reads one of these sources may have started before it last changed. */
export function isStaleByAge(pod: Pod, ages: Ages): boolean {
  if (pod.isUnscheduled) return false;
  return (pod.containers ?? []).some((process) =>
    process.references.some((reference) => {
      const age = ages.get(reference.id);
      // Only the stamp could tell how old a snapshot's content is.
      if (age !== undefined && pod.pinned?.includes(reference.id)) return true;
      // An optional source that is absent was most likely never there.
      if (age === null) return reference.required;
      return age === 'unknown' || (age !== undefined && predates(pod, process, reference, age));
    }),
  );
}

function predates(
  pod: Pod,
  { startedAt }: Container,
  { env, files }: Reference,
  age: Age,
): boolean {
  const named = env.all || files.all ? [] : [...env.keys, ...files.keys];
  const owners = writersOfKeys(age.writers, named);
  const changedAt = (owners ?? age.writers)[0]?.at ?? (age.writtenAt || Infinity);
  // Removing a key may leave the times as they were, and a node's clock may be ahead. The order of
  // the writes still shows it, unless the last one may have been to something else.
  const isExplained =
    age.writtenAt > changedAt && (owners !== undefined || age.writtenAt >= startedAt);
  if (!isExplained && pod.resourceVersion < age.resourceVersion) return true;
  if (changedAt <= age.createdAt) return startedAt < changedAt;
  const usesFiles = files.all || files.keys.length > 0;
  return (usesFiles ? Math.max(pod.createdAt, startedAt - FILE_DELAY_S) : startedAt) <= changedAt;
}
