// A pod is stale if it may run with other values than the sources hold now. For a source that
// confighash watches, the pod's stamp tells. For any other, its containers' ages must.
import { unixTime } from '../base/duration.js';
import { writtenAt } from '../base/managers.js';
import type { ObjectMeta } from '../base/objects.js';
import type { Pod, Container } from '../kinds/pod.js';
import { isCustomKind } from '../kinds/table.js';
import type { SourceKind } from '../sources/kinds.js';
import type { Reference } from '../sources/references.js';
import type { SourceId } from '../sources/source.js';
import { writersOf, writersOfKeys, type Writer } from '../sources/writers.js';
import type { WorkloadStatus } from './workload.js';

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

/** The intervals in which a container of this pod may have started on other config than its stamp's. */
function intervalsFor({ uncertainIntervals, unchangedSince }: WorkloadStatus, pod: Pod) {
  let intervals = uncertainIntervals;
  // A snapshot never changes, so only its unpinned sources matter to a pinned pod.
  if (unchangedSince && pod.pinned)
    intervals = intervals.map(([from, to]) => [from, Math.min(to, unchangedSince.live)]);
  // A pod that missed its pins read the live sources, whatever its stamp says.
  else if (unchangedSince) intervals = [[0, unchangedSince.all]];
  return intervals.filter(([from, to]) => from < to && pod.createdAt < to);
}

/** Whether `isStaleByStamp` needs the pod's spec, and the start times of its containers. */
export function needsContainers(status: WorkloadStatus, pod: Pod): boolean {
  if (pod.stamps[status.stampAnnotation] !== status.stamp) return false;
  // A custom kind's controller may have put new pins on a running pod.
  const isCustom = status.update && isCustomKind(status.update.incoming.kind);
  return (isCustom === true && !!pod.pinned) || intervalsFor(status, pod).length > 0;
}

export function isStaleByStamp(status: WorkloadStatus, pod: Pod): boolean {
  const { owed, stampAnnotation, stamp, watched = [] } = status;
  if (owed.length > 0 || pod.stamps[stampAnnotation] !== stamp || pod.hasOldSnapshots) return true;
  if (pod.isUnscheduled) return false;
  const reads = ({ references }: Container) => references.some(({ id }) => watched.includes(id));
  // If no container names a watched source, any of them may fetch it from the API server.
  const readers = pod.containers?.some(reads) ? pod.containers.filter(reads) : pod.containers;
  return intervalsFor(status, pod).some(
    ([from, to]) => readers?.some(({ startedAt }) => startedAt > from && startedAt <= to) ?? true,
  );
}

/** Whether a reloaded source has changed so recently that the pod's files may be the old ones. */
export function awaitsFiles({ reloaded = {} }: WorkloadStatus, pod: Pod, now: number): boolean {
  // A kubelet refreshes nothing for a pod that is terminating.
  const mayBeOld = (changedAt: number) =>
    pod.createdAt < changedAt && (pod.terminating || now / 1000 < changedAt + FILE_DELAY_S);
  return !pod.isUnscheduled && Object.values(reloaded).some(mayBeOld);
}

/** Whether the pod was created after every write to the source, which its metadata alone tells. */
export const isNewerThan = (pod: Pod, age: Age | null | 'unknown' | undefined) =>
  !pod.pinned &&
  age !== null &&
  typeof age === 'object' &&
  age.writtenAt > 0 &&
  pod.createdAt > age.writtenAt &&
  pod.resourceVersion > age.resourceVersion;

/** Whether a container that reads one of these sources may have started before it last changed. */
export function isStaleByAge(pod: Pod, ages: Ages): boolean {
  if (pod.isUnscheduled) return false;
  return (pod.containers ?? []).some((container) =>
    container.references.some((reference) => {
      const age = ages.get(reference.id);
      // Only the stamp could tell how old a snapshot's content is.
      if (age !== undefined && pod.pinned?.includes(reference.id)) return true;
      // An optional source that is absent was most likely never there.
      if (age === null) return reference.required;
      return (
        age === 'unknown' ||
        (age !== undefined && startedBeforeChange(pod, container, reference, age))
      );
    }),
  );
}

function startedBeforeChange(
  pod: Pod,
  { startedAt }: Container,
  { env, files }: Reference,
  age: Age,
): boolean {
  const named = env.all || files.all ? [] : [...env.keys, ...files.keys];
  const owners = writersOfKeys(age.writers, named);
  const changedAt = (owners ?? age.writers)[0]?.at ?? (age.writtenAt || Infinity);
  // Times can mislead: removing a key may leave them unchanged, and a node's clock may be ahead. So
  // compare resourceVersions too, unless the source's last write was to something else, such as a label.
  const wasLastWriteUnrelated =
    age.writtenAt > changedAt && (owners !== undefined || age.writtenAt >= startedAt);
  if (!wasLastWriteUnrelated && pod.resourceVersion < age.resourceVersion) return true;
  if (changedAt <= age.createdAt) return startedAt < changedAt;
  const usesFiles = files.all || files.keys.length > 0;
  return (usesFiles ? Math.max(pod.createdAt, startedAt - FILE_DELAY_S) : startedAt) <= changedAt;
}
