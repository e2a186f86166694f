// How each kind's status tells of its pods.
import { unixTime } from '../base/duration.js';
import type { WorkloadObject } from '../base/objects.js';

/** How many pods a workload wants, how many of them a rollout replaces, and whether it has. */
export interface Counts {
  wanted: number;
  due: number;
  done: boolean;
  /** How many pods it has, and how many of them are from its pod template. */
  total: number;
  updated: number;
  /** An unready pod that the controller won't replace, even for a newer template. */
  stuckPod?: string;
  /** The controller has pods to replace, but replaces none until all pods are ready. */
  isBlocked?: boolean;
  /** The status says that the rollout has failed, whatever the conditions' reasons are. */
  isFailed?: boolean;
  /** When someone, or an analysis, aborted the rollout. In Unix seconds, and 0 if unknown. */
  abortedAt?: number;
  /** The rollout has paused at a step, and goes on only when someone promotes it. */
  awaitsPromotion?: boolean;
  /** Something is under way, such as a restart, so an earlier completion no longer counts. */
  isBusy?: boolean;
  /** The status may be about an older pod template, whatever `observedGeneration` says. */
  isOutdated?: boolean;
}

/** For what has no pods of its own, or doesn't say. */
export const NO_PODS: Counts = { wanted: 0, due: 0, done: true, total: 0, updated: 0 };

export function countDeployment({
  spec: { replicas: due = 1 } = {},
  status = {},
}: WorkloadObject): Counts {
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status;
  const done = replicas === updatedReplicas && Math.min(replicas, availableReplicas) >= due;
  return { wanted: due, due, done, total: replicas, updated: updatedReplicas };
}

export function countStatefulSet({ metadata, spec = {}, status = {} }: WorkloadObject): Counts {
  const { replicas: wanted = 1, updateStrategy, podManagementPolicy } = spec;
  const { replicas: total = 0, updatedReplicas: updated = 0, availableReplicas = 0 } = status;
  const due = wanted - (updateStrategy?.rollingUpdate?.partition ?? 0);
  // A StatefulSet updates from the last pod down, and `OrderedReady` waits for each to be ready.
  const ready = status.readyReplicas ?? availableReplicas;
  const isOrdered = podManagementPolicy !== 'Parallel';
  const isUnready = isOrdered && ready < wanted;
  // In a scale-up, it makes no pod after the one that is unready.
  const stuckAt = Math.min(wanted - updated, (total || wanted) - 1);
  const stuckPod = isUnready && updated > 0 ? podAt({ metadata, spec }, stuckAt) : undefined;
  // Nor does it scale down behind an unready pod, so the spare pods can make up the ready count.
  const isBlocked =
    isOrdered &&
    ready < Math.max(wanted, total) &&
    updated < total &&
    updateStrategy?.type !== 'OnDelete';
  return {
    wanted,
    due,
    done: updated >= due && availableReplicas >= wanted,
    total,
    updated,
    stuckPod,
    isBlocked,
  };
}

const podAt = ({ metadata, spec }: WorkloadObject, index: number) =>
  `${metadata?.name ?? ''}-${(spec?.ordinals?.start ?? 0) + Math.max(index, 0)}`;

export function countDaemonSet({ status = {} }: WorkloadObject): Counts {
  const { updatedNumberScheduled: updated = 0, numberAvailable = 0 } = status;
  const { desiredNumberScheduled: due = 0, currentNumberScheduled: total = 0 } = status;
  return { wanted: due, due, done: Math.min(updated, numberAvailable) >= due, total, updated };
}

/** Argo's phase is `Healthy` only once the last step is passed and a restart has ended. */
export function countRollout(object: WorkloadObject): Counts {
  const { spec = {}, status = {} } = object;
  const { replicas: due = 1, strategy: { canary } = {} } = spec;
  const { replicas: total = 0, updatedReplicas: updated = 0, phase } = status;
  const done = phase === 'Healthy';
  const [isAborted, abortedAt] = [status.abort === true && !done, unixTime(status.abortedAt)];
  return {
    wanted: due,
    due,
    done,
    total,
    updated,
    // Argo can overlook an abort that comes just as it pauses, and then stays `Paused`.
    isFailed: phase === 'Degraded' || isAborted,
    // A restart does not end an abort, so the abort is about the restarted pods too.
    abortedAt: isAborted ? abortedAt && Math.max(abortedAt, unixTime(spec.restartAt)) : undefined,
    awaitsPromotion: phase === 'Paused' && !spec.paused && !resumesByItself(object) && !isAborted,
    isBusy: !done,
    // While Argo scales, it advances `observedGeneration` and keeps the rest of the status.
    isOutdated: done && updated > Math.max(due, canary?.minPodsPerReplicaSet ?? 0),
  };
}

/** Whether the pause that a Rollout is at ends without a promotion. */
function resumesByItself({ spec, status }: WorkloadObject): boolean {
  const { canary, blueGreen } = spec?.strategy ?? {};
  return blueGreen
    ? blueGreen.autoPromotionEnabled !== false
    : canary?.steps?.[status?.currentStepIndex ?? 0]?.pause?.duration !== undefined;
}

/** A custom resource that reports as a DaemonSet does, or as a Deployment or a CloneSet does. */
export function countByConvention(object: WorkloadObject): Counts {
  const { spec = {}, status = {} } = object;
  if (status.observedGeneration === undefined) return NO_PODS;
  if (status.desiredNumberScheduled !== undefined) return countDaemonSet(object);
  if ((status.updatedReplicas ?? status.updateRevision) === undefined) return NO_PODS;
  const { replicas: total = 0, updatedReplicas: updated = 0 } = status;
  const wanted = spec.replicas ?? total;
  // A CloneSet's status leaves the field out when it is 0.
  const due = status.expectedUpdatedReplicas ?? wanted - keptByPartition(spec, wanted);
  const available = status.availableReplicas ?? status.readyReplicas ?? 0;
  const working = status.updatedAvailableReplicas ?? status.updatedReadyReplicas ?? updated;
  return {
    wanted,
    due,
    done: working >= due && available >= wanted && total <= wanted,
    total,
    updated,
  };
}

function keptByPartition({ updateStrategy }: NonNullable<WorkloadObject['spec']>, wanted: number) {
  const partition = updateStrategy?.partition ?? updateStrategy?.rollingUpdate?.partition ?? 0;
  if (typeof partition === 'number') return partition;
  return Math.ceil((wanted * parseInt(partition)) / 100) || 0;
}
