// The one answer to "how is this rollout doing?". Waves, Events, metrics, notices, rollback,
// eviction, the commands and the API all ask `rolloutStatus`.
import { isUniform } from '../kinds/progress.js';
import { workloadRow } from '../kinds/table.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import type { Workload } from '../kinds/workload.js';
import type { Policy } from '../policy/policy.js';
import type { PodHealth } from './pod-health.js';
import { identifyRevision, keepsProof, proofOf } from './proof.js';
import { hasStampOf, revisionStartOf, type Proof, type RolloutRecord } from './record.js';

export const ROLLOUT_PHASES = ['complete', 'rolling', 'failed', 'stalled'] as const;
export type RolloutPhase = (typeof ROLLOUT_PHASES)[number];

export type RolloutReason =
  | 'Available'
  | 'NoPods'
  | 'NotObserved'
  | 'Progressing'
  | 'AwaitsPromotion'
  | 'Soaking'
  | 'Paused'
  | 'OnDelete'
  | 'Partitioned'
  | 'CrashLoop'
  | 'Aborted'
  | 'NoProgress';

/** How far the pods have caught up with the pod template. A roll that is still owed is no part of it. */
export interface RolloutStatus {
  /** `stalled`: nothing will replace the older pods until someone acts. */
  phase: RolloutPhase;
  reason: RolloutReason;
  /** Since when it has been in this phase, in Unix seconds. 0 if unknown. */
  since: number;
  /** When its soak ends, or its time runs out unless it makes progress, in milliseconds. */
  deadline?: number;
  /** The pod that crash-loops. */
  pod?: string;
  /** How far the config has been tried. Undefined for a workload that neither pins nor takes turns. */
  config?: 'unproven' | 'proven' | 'failed';
}

interface Inputs {
  workload: Workload;
  record: RolloutRecord | undefined;
  policy: Policy;
  now: number;
  /** Empty for a workload that keeps no proof. */
  proof: Proof;
  /** The pods that carry the template's stamp, as far as they are known. */
  pods: readonly PodHealth[];
  startedAt: number;
  /** The later of `startedAt` and the last change of the workload's status. */
  progressedAt: number;
}

/** In order. The first check that gives a status decides. */
const CHECKS: ((inputs: Inputs) => RolloutStatus | undefined)[] = [
  wantsNoPods,
  allPodsAreAvailable,
  wasProven,
  hasFailedBefore,
  podCrashLoops,
  controllerHasNotSeenIt,
  completedEarlier,
  isHeldBack,
  missedItsDeadline,
];

/** `now` is in milliseconds. Without `pods`, the answer goes by the workload's status alone. */
export function rolloutStatus(
  workload: Workload,
  record: RolloutRecord | undefined,
  policy: Policy,
  now: number,
  { pods = [] }: { pods?: readonly PodHealth[] } = {},
): RolloutStatus {
  const startedAt = revisionStartOf(record).at;
  const proof = record && keepsProof(workload, policy) ? proofOf(workload, record) : undefined;
  const inputs = {
    proof: proof ?? {},
    workload,
    record,
    policy,
    now,
    pods: pods.filter((pod) => !pod.terminating && hasStampOf(pod, workload, record)),
    startedAt,
    progressedAt: Math.max(workload.progress.movedAt, startedAt),
  };
  const status = firstOf(inputs);
  if (!proof) return status;
  const isProven = !proof.unproven || status.reason === 'Available';
  const hasFailed = status.phase === 'failed' || proof.failed !== undefined;
  return { ...status, config: isProven ? 'proven' : hasFailed ? 'failed' : 'unproven' };
}

function firstOf(inputs: Inputs): RolloutStatus {
  for (const check of CHECKS) {
    const status = check(inputs);
    if (status) return status;
  }
  return {
    phase: 'rolling',
    reason: inputs.workload.progress.awaitsPromotion ? 'AwaitsPromotion' : 'Progressing',
    since: inputs.startedAt,
    deadline: deadlineOf(inputs),
  };
}

function wantsNoPods({ workload: { progress }, progressedAt }: Inputs): RolloutStatus | undefined {
  if (progress.state !== 'empty') return undefined;
  const phase = progress.isAvailable ? 'complete' : 'rolling';
  return { phase, reason: 'NoPods', since: progressedAt };
}

/**
 * Unproven config must first soak. That counts from the last change of the workload's status, which the
 * API server stores, so a pod that turns unready begins it again and a new leader can't cut it short.
 */
function allPodsAreAvailable(inputs: Inputs): RolloutStatus | undefined {
  const { workload, policy, proof, progressedAt, now } = inputs;
  const { isAvailable, completedAt } = workload.progress;
  if (!isAvailable) return undefined;
  const soak = proof.unproven ? policy.soak.value : 0;
  // Kubernetes rounds its times down, hence the extra second.
  const deadline = (progressedAt + 1) * 1000 + soak;
  if (soak > 0 && now < deadline) {
    const soaking = { phase: 'rolling', reason: 'Soaking', since: progressedAt } as const;
    return { ...(hasFailedBefore(inputs) ?? soaking), deadline };
  }
  return { phase: 'complete', reason: 'Available', since: completedAt ?? progressedAt };
}

/** A revision that has been proven can't fail later, whatever scaling or a lost node does to its pods. */
function wasProven({ workload, record, proof, startedAt }: Inputs): RolloutStatus | undefined {
  const { progress } = workload;
  if (!proof.proven || proof.unproven) return undefined;
  if (progress.updated !== undefined && !isUniform(progress)) return undefined;
  if (proof.proven.revision !== identifyRevision(workload, record).revision) return undefined;
  return { phase: 'complete', reason: 'Available', since: progress.completedAt ?? startedAt };
}

const whyFailed = ({ progress }: Workload) => (progress.isAborted ? 'Aborted' : 'NoProgress');

function hasFailedBefore({ workload, proof: { failed } }: Inputs): RolloutStatus | undefined {
  if (!failed) return undefined;
  const { at: since, pod } = failed;
  return { phase: 'failed', reason: pod ? 'CrashLoop' : whyFailed(workload), since, pod };
}

/** One crash loop fails unproven config. Anywhere else it counts only while no pod is ready. */
function podCrashLoops({ workload, record, proof, pods }: Inputs): RolloutStatus | undefined {
  const start = revisionStartOf(record);
  // A deploy may be the fix for a crash loop, so a pod from before it says nothing about it. Where
  // the record doesn't say when the revision began, go by the last write to the pod template.
  const deployedAt = start.isDeploy ? start.at : start.at === 0 ? workload.deployedAt : 0;
  const isOfRevision = ({ createdAt }: PodHealth) =>
    createdAt >= deployedAt || isUniform(workload.progress);
  const crashing = pods.find((pod) => pod.isCrashLooping && isOfRevision(pod));
  if (!crashing) return undefined;
  if (!proof.unproven && pods.some(({ isReady }) => isReady)) return undefined;
  return { phase: 'failed', reason: 'CrashLoop', since: crashing.unreadySince, pod: crashing.name };
}

/** Until the workload's controller has seen the latest spec, its status may be about an older one. */
function controllerHasNotSeenIt(inputs: Inputs): RolloutStatus | undefined {
  if (inputs.workload.progress.updated !== undefined) return undefined;
  return { phase: 'rolling', reason: 'NotObserved', since: inputs.startedAt };
}

/**
 * A Deployment remembers that its rollout completed, so a scale-up or a lost pod does not reopen it.
 * But it also calls a rollout complete that had no pods, so at least one must be available,
 * and that is no proof of unproven config.
 */
function completedEarlier({
  workload: { progress },
  proof,
  startedAt,
}: Inputs): RolloutStatus | undefined {
  const { completedAt = -1, available } = progress;
  if (proof.unproven || !isUniform(progress) || available === 0 || completedAt < startedAt)
    return undefined;
  return { phase: 'complete', reason: 'Available', since: completedAt };
}

const HELD_BY = { pause: 'Paused', OnDelete: 'OnDelete', partition: 'Partitioned' } as const;

function isHeldBack(inputs: Inputs): RolloutStatus | undefined {
  const { progress } = inputs.workload;
  const { heldBy, frozen, state } = progress;
  if (!heldBy || isUniform(progress) || !(frozen || state === 'complete')) return undefined;
  const deadline = deadlineOf(inputs);
  return { phase: 'stalled', reason: HELD_BY[heldBy], since: inputs.progressedAt, deadline };
}

/** Either the workload's controller says so, or confighash's own clock does. */
function missedItsDeadline(inputs: Inputs): RolloutStatus | undefined {
  const { failedAt = -1 } = inputs.workload.progress;
  // A condition that is older than the revision is about the one before.
  if (failedAt >= inputs.startedAt)
    return { phase: 'failed', reason: whyFailed(inputs.workload), since: failedAt };
  const deadline = deadlineOf(inputs) ?? Infinity;
  if (inputs.now < deadline) return undefined;
  return { phase: 'failed', reason: 'NoProgress', since: Math.floor(deadline / 1000) };
}

/**
 * A Deployment may stand still for its `progressDeadlineSeconds`, and other kinds for
 * `--rollout-timeout`, which also bounds every rollout in a wave. Progress restarts the clock.
 */
function deadlineOf({ workload, record, policy, progressedAt }: Inputs): number | undefined {
  // An Argo Rollout may pause at a step for as long as it likes, so only its controller can tell.
  if (workloadRow(podOwnerOf(workload).kind).hasSteps || progressedAt === 0) return undefined;
  const timeout = policy.rolloutTimeout.value;
  const own = (workload.progress.deadlineSeconds ?? timeout / 1000) * 1000;
  const isInWave = record?.rollout !== undefined && !record.rollout.ended;
  // Kubernetes rounds its times down, hence the extra second.
  return (progressedAt + 1) * 1000 + (isInWave ? Math.min(own, timeout) : own);
}
