import { unixTime } from '../base/duration.js';
import { PINNED } from '../base/names.js';
import type { ContainerSpec, ObjectMeta, PodObject, Strings } from '../base/objects.js';
import { parsePins, pinnedIds, snapshotId } from '../pinning/pins.js';
import { findReferences, type Reference } from '../sources/references.js';
import type { SourceId } from '../sources/source.js';
import { groupOf, isWorkloadKind, knownKinds, workloadKindOf, workloadRow } from './table.js';

/** A container, and the config that it reads. */
export interface Container {
  references: readonly Reference[];
  /** In Unix seconds. If it has not started, the time when its pod was created. */
  startedAt: number;
}

/** What confighash needs to know of a pod. Its metadata tells all but the last three fields. */
export interface Pod {
  name: string;
  uid: string;
  resourceVersion: number;
  /** What runs it, such as a Deployment or a Job. A pod that nothing controls is its own owner. */
  owner: { kind: string; name: string };
  createdAt: number;
  terminating: boolean;
  /** The annotations that hold a stamp, by name. */
  stamps: Strings;
  /** The sources that it reads from snapshots. Null if it has pins, and yet started on the live sources. */
  pinned?: SourceId[] | null;
  /** Its pins were updated in place, so its spec still names other snapshots. */
  hasOldSnapshots?: boolean;
  /** Undefined if only its metadata was read. */
  containers?: Container[];
  /** The pod has no node yet, so it has read nothing. */
  isUnscheduled?: boolean;
}

const STAMP_FORMAT = /^h[0-9a-f]{23}$/;

export function describePod({ metadata = {}, spec, status = {} }: PodObject): Pod {
  const annotations = Object.entries(metadata.annotations ?? {});
  const pod: Pod = {
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    resourceVersion: Number(metadata.resourceVersion),
    owner: ownerOf(metadata),
    createdAt: unixTime(metadata.creationTimestamp),
    terminating: metadata.deletionTimestamp !== undefined,
    stamps: Object.fromEntries(annotations.filter(([, value]) => STAMP_FORMAT.test(value))),
  };
  const pins = parsePins(metadata.annotations);
  if (pins) pod.pinned = metadata.annotations?.[PINNED] === 'true' ? pinnedIds(pins) : null;
  if (!spec) return pod;

  const origins = new Map(pinnedIds(pins).map((id) => [snapshotId(pins?.sources[id] ?? ''), id]));
  const statuses = [
    status.initContainerStatuses,
    status.containerStatuses,
    status.ephemeralContainerStatuses,
  ].flatMap((each) => each ?? []);
  const describeContainer = (container: ContainerSpec): Container => {
    const { state, lastState } = statuses.find(({ name }) => name === container.name) ?? {};
    const run = state?.running ?? state?.terminated ?? lastState?.terminated;
    const volumes = spec.volumes?.filter(({ name }) =>
      container.volumeMounts?.some((mount) => mount.name === name),
    );
    return {
      references: findReferences({ containers: [container], volumes }).map((each) => ({
        ...each,
        id: origins.get(each.id) ?? each.id,
      })),
      startedAt: unixTime(run?.startedAt) || pod.createdAt,
    };
  };
  const containers = [spec.initContainers, spec.containers, spec.ephemeralContainers];
  const named = findReferences(spec).map(({ id }) => id);
  return {
    ...pod,
    hasOldSnapshots: !!pod.pinned && [...origins.keys()].some((id) => !named.includes(id)),
    containers: containers.flatMap((each) => each ?? []).map(describeContainer),
    isUnscheduled: !spec.nodeName && status.phase === 'Pending' && statuses.length === 0,
  };
}

/** A ReplicaSet is named `WORKLOAD-HASH`, and its pods have the hash as a label, so it need not be read. */
function ownerOf({ name = '', labels = {}, ownerReferences }: ObjectMeta): Pod['owner'] {
  const owner = ownerReferences?.find(({ controller }) => controller) ?? { kind: 'Pod', name };
  if (owner.kind !== 'ReplicaSet') {
    // A custom kind can have the name of a built-in one.
    const group = groupOf({ apiVersion: owner.apiVersion ?? '' });
    const hasBuiltInName = isWorkloadKind(owner.kind) && group !== '';
    return {
      kind: workloadKindOf(owner) ?? (hasBuiltInName ? `${owner.kind}.${group}` : owner.kind),
      name: owner.name,
    };
  }
  for (const kind of knownKinds()) {
    const hash = labels[workloadRow(kind).replicaSets?.label ?? ''];
    if (hash && owner.name.endsWith(`-${hash}`))
      return { kind, name: owner.name.slice(0, -hash.length - 1) };
  }
  return { kind: owner.kind, name: owner.name };
}

/** A ReplicaSet's name has at most 253 characters, so a very long Deployment's name is cut in it. */
const KEPT_OF_NAME = 242;

/** Matches a pod to its workload: the pod's owner and the workload have the same key. */
export const ownerKey = ({ kind, name }: Pod['owner']) => `${kind}/${name.slice(0, KEPT_OF_NAME)}`;

/** The keys of a workload, and of the Argo Rollout that runs its template through a `workloadRef`. */
export const ownerKeys = (workload: Pod['owner'], rollout: Pod['owner'] | undefined) =>
  [workload, ...(rollout ? [rollout] : [])].map(ownerKey);
