import { unixTime } from '../base/duration.js';
import { writtenAt } from '../base/managers.js';
import type { WorkloadObject } from '../base/objects.js';
import { NO_PODS, type Counts } from './counts.js';
import { workloadRow, type WorkloadKind } from './table.js';

/** How far a workload's pods have caught up with its pod template. */
export interface Progress {
  /** `empty`: it wants no pods. */
  state: 'complete' | 'progressing' | 'empty';
  /** Nothing replaces its pods, because it is paused, `OnDelete` or wholly behind a partition. */
  frozen: boolean;
  /** What keeps its controller from replacing some pods, or all. */
  heldBy: 'pause' | 'OnDelete' | 'partition' | undefined;
  stuckPod: Counts['stuckPod'];
  isBlocked: boolean;
  /** These two are set only for an Argo Rollout. */
  isAborted?: true;
  awaitsPromotion?: true;
  /** False for a custom kind whose status does not count its pods. The counts are then 0. */
  hasCounts: boolean;
  wanted: number;
  total: number;
  /** How many pods are from its pod template. Undefined until its controller has seen that. */
  updated: number | undefined;
  available: number;
  /** The workload has all its pods, they are all from its pod template, and they are available. */
  isAvailable: boolean;
  /** All its pods are from its pod template, and its controller has no rollout under way. Some may be down. */
  hasFinished: boolean;
  /** When its status last changed, in Unix seconds. */
  movedAt: number;
  /** When its controller saw the rollout pass its deadline, or complete. In Unix seconds. */
  failedAt: number | undefined;
  completedAt: number | undefined;
  /** A Deployment's `progressDeadlineSeconds`. */
  deadlineSeconds: number | undefined;
}

/** Whether every pod that it has is from its pod template. */
export const isUniform = ({ updated, total }: Progress) => (updated ?? -1) >= total;

export function progressOf(kind: WorkloadKind, object: WorkloadObject): Progress {
  const { metadata, status = {} } = object;
  const row = workloadRow(kind);
  const counts = row.counts(object);
  const { wanted, due, done, total, updated, stuckPod } = counts;
  const isObserved = isAboutSpec(object, counts);
  const isDone = isObserved && done;
  const heldBy = holderOf(object, counts);
  const movedAt = writtenAt(metadata, ['status']);
  const { failedAt, completedAt } = isObserved ? outcomeOf(object, counts, movedAt) : {};
  return {
    state: wanted === 0 ? 'empty' : isDone && due > 0 ? 'complete' : 'progressing',
    frozen: due <= 0 || heldBy === 'pause' || heldBy === 'OnDelete',
    heldBy,
    stuckPod,
    isBlocked: isObserved && counts.isBlocked === true,
    hasCounts: counts !== NO_PODS,
    wanted,
    total,
    updated: isObserved ? updated : undefined,
    available: availableIn(status),
    isAvailable: isDone && updated >= Math.max(total, wanted),
    hasFinished: isObserved && updated >= total && (isDone || !isRollingOut(object)),
    movedAt,
    failedAt,
    completedAt,
    deadlineSeconds: row.hasDeadline ? deadlineOf(object) : undefined,
    ...(counts.abortedAt !== undefined && { isAborted: true }),
    ...(isObserved && counts.awaitsPromotion && { awaitsPromotion: true }),
  };
}

/** Until its controller has seen the latest spec, the status may be about an older template. */
const isAboutSpec = ({ metadata, status }: WorkloadObject, counts: Counts) =>
  counts === NO_PODS ||
  (Number(status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0) && !counts.isOutdated);

const ROLLING_OUT = [
  'NewReplicaSetCreated',
  'FoundNewReplicaSet',
  'ReplicaSetUpdated',
  'ProgressDeadlineExceeded',
];

/** Whether the controller says that the newest revision has never been complete. A DaemonSet doesn't say. */
function isRollingOut({ spec, status = {} }: WorkloadObject): boolean {
  if (status.currentPodHash !== undefined) return status.currentPodHash !== status.stableRS;
  if (status.updateRevision !== undefined)
    return (
      status.updateRevision !== status.currentRevision && spec?.updateStrategy?.type !== 'OnDelete'
    );
  return status.conditions?.some(({ reason = '' }) => ROLLING_OUT.includes(reason)) ?? false;
}

const availableIn = (status: NonNullable<WorkloadObject['status']>) =>
  status.availableReplicas ?? status.numberAvailable ?? status.readyReplicas ?? 0;

const deadlineOf = ({ spec }: WorkloadObject) => spec?.progressDeadlineSeconds ?? 600;

/** What the workload's controller has said about its rollout. */
function outcomeOf({ status }: WorkloadObject, counts: Counts, movedAt: number) {
  const { isFailed, isBusy, abortedAt } = counts;
  const timeOf = (reason: string) =>
    unixTime(status?.conditions?.find((each) => each.reason === reason)?.lastUpdateTime) ||
    undefined;
  return {
    failedAt: isFailed ? abortedAt || Math.max(movedAt, 1) : timeOf('ProgressDeadlineExceeded'),
    completedAt: isBusy ? undefined : timeOf('NewReplicaSetAvailable'),
  };
}

function holderOf({ spec }: WorkloadObject, { wanted, due }: Counts): Progress['heldBy'] {
  const { paused, suspend, updateStrategy: strategy } = spec ?? {};
  if ([paused, suspend, strategy?.paused, strategy?.rollingUpdate?.paused].includes(true))
    return 'pause';
  if (strategy?.type === 'OnDelete') return 'OnDelete';
  return due < wanted ? 'partition' : undefined;
}

/** Reports progress as pending while a Job or a restart is due, which the status can't know of. */
export const asPending = (progress: Progress): Progress =>
  progress.state === 'empty'
    ? progress
    : {
        ...progress,
        state: 'progressing',
        isAvailable: false,
        hasFinished: false,
        updated: undefined,
        failedAt: undefined,
        completedAt: undefined,
        awaitsPromotion: undefined,
      };
