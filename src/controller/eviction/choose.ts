// Which pod of a workload must go, if any. A pod goes only if its replacement would get other config.
import { isUniform } from '../../kinds/progress.js';
import { pinnedIds } from '../../pinning/pins.js';
import { mayEvict } from '../../policy/eviction.js';
import type { PodTrouble } from '../../reporting/pod-events.js';
import type { PodHealth } from '../../rollout/pod-health.js';
import { hasStampOf, revisionStartOf } from '../../rollout/record.js';
import { absentSnapshots, lostSnapshots } from '../../stamping/snapshots.js';
import { sourceKey } from '../../sources/source.js';
import type { WorkloadView } from '../observed/workload.js';

interface Check {
  /** Whether the workload can have such a pod, so that listing its pods is worth a request. */
  isPossible: (view: WorkloadView) => boolean;
  find: (view: WorkloadView, pods: PodHealth[]) => PodHealth | undefined;
}

/** In order. */
const CHECKS: Record<PodTrouble, Check> = {
  // An `OnDelete` workload that asks for eviction has its pods replaced one by one.
  stale: { isPossible: replacesStalePods, find: nextStalePod },
  // An `OrderedReady` StatefulSet waits for a pod that will never be ready.
  stuck: {
    isPossible: ({ workload }) => workload.progress.isBlocked,
    find: (_, pods) => pods.find(({ isStuck }) => isStuck),
  },
  // No controller replaces the failed pod of an `OnDelete` workload after a rollback.
  'rolled-back': {
    isPossible: ({ workload, update }) =>
      workload.onDelete &&
      !isUniform(workload.progress) &&
      revisionStartOf(update.record).isUndo === true,
    find: (view, pods) => pods.find((pod) => !pod.isReady && !isCurrent(view, pod)),
  },
  // It started while the webhook was down, on live content that its pins would have kept out.
  unpinned: {
    isPossible: (view) => hasUnreadyPod(view) && isBehindLive(view) && hasAllSnapshots(view),
    find: (view, pods) =>
      pods.find((pod) => !pod.isReady && pod.pinned === null && isCurrent(view, pod)),
  },
  // Its containers can't start again, and a new pod would read the live ConfigMaps.
  'snapshot-lost': {
    isPossible: (view) =>
      hasUnreadyPod(view) &&
      view.evaluation !== undefined &&
      lostSnapshots(view.update, view.evaluation.facts).length > 0,
    find: (view, pods) => pods.find((pod) => !pod.isReady && pod.pinned && isCurrent(view, pod)),
  },
};

const TROUBLES = Object.keys(CHECKS) as PodTrouble[];

export const mayHavePodToReplace = (view: WorkloadView) =>
  looksAfterPods(view) && TROUBLES.some((trouble) => CHECKS[trouble].isPossible(view));

/** One pod goes at a time, so there is none while another is terminating. */
export function podToReplace(view: WorkloadView, pods: PodHealth[]) {
  if (!looksAfterPods(view) || pods.some(({ terminating }) => terminating)) return undefined;
  for (const trouble of TROUBLES) {
    const { isPossible, find } = CHECKS[trouble];
    const pod = isPossible(view) ? find(view, pods) : undefined;
    if (pod) return { pod, trouble };
  }
  return undefined;
}

/** Whether the leader evicts or names this workload's broken pods. */
export const looksAfterPods = (view: WorkloadView) =>
  (view.update.pins !== undefined && view.update.settings.pinning.length > 0) || mayEvictFrom(view);

export function mayEvictFrom({ update, policy, assessment }: WorkloadView): boolean {
  const rollsBack = update.pins !== undefined && policy.onFailure.value === 'rollback';
  return mayEvict(policy, update.settings, rollsBack || assessment?.refused !== undefined);
}

/** Whether a pod that missed its pins would start on content that is known to be bad. */
export const keepsBadContentOut = ({ assessment }: WorkloadView) =>
  assessment?.refused !== undefined ||
  assessment?.halted !== undefined ||
  assessment?.waiting?.reason === 'halted';

const isCurrent = ({ workload, update }: WorkloadView, pod: PodHealth) =>
  hasStampOf(pod, workload, update.record);

const hasUnreadyPod = ({ workload: { progress } }: WorkloadView) =>
  progress.available < progress.total;

const isBehindLive = ({ workload, update, assessment }: WorkloadView) =>
  pinnedIds(update.pins).some((id) => assessment?.differences?.has(sourceKey(id, workload)));

const hasAllSnapshots = ({ update, evaluation }: WorkloadView) =>
  evaluation !== undefined &&
  !absentSnapshots(update, evaluation.facts).some(({ pins }) => pins === update.pins);

/** A hold stops the evictions for new config, but not those of a rollback. */
function replacesStalePods({ workload, update, policy }: WorkloadView): boolean {
  if (!workload.isEvicted || isUniform(workload.progress)) return false;
  const { staleAt, isUndo = false } = revisionStartOf(update.record);
  return isUndo || (staleAt !== undefined && !policy.hold.value);
}

/** The next stale pod to go, once every other pod is there and ready. An unready one goes first. */
function nextStalePod(view: WorkloadView, pods: PodHealth[]): PodHealth | undefined {
  const stale = pods
    .filter((pod) => !isCurrent(view, pod))
    .sort((a, b) => b.name.localeCompare(a.name, 'en', { numeric: true }));
  const broken = stale.find(({ isReady }) => !isReady);
  const { wanted, updated } = view.workload.progress;
  // An `OrderedReady` StatefulSet makes no more pods while one is broken.
  const hasAllPods = updated !== undefined && (broken !== undefined || pods.length >= wanted);
  const isSteady = pods.every((pod) => pod.isReady || !isCurrent(view, pod));
  return hasAllPods && isSteady ? (broken ?? stale[0]) : undefined;
}
