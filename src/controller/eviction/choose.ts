// Which pod of a workload must go, if any.
import { isUniform } from '../../kinds/progress.js';
import { mayEvict } from '../../policy/eviction.js';
import type { PodHealth } from '../../rollout/pod-health.js';
import { hasStampOf, bringsConfig, revisionStartOf } from '../../rollout/record.js';
import type { WorkloadView } from '../observed/workload.js';

export function mayEvictFrom({ update, policy, assessment }: WorkloadView): boolean {
  const rollsBack = update.pins !== undefined && policy.onFailure.value === 'rollback';
  return mayEvict(policy, update.settings, rollsBack || assessment?.refused !== undefined);
}

/** Whether the workload is `OnDelete`, asks for eviction, and has pods from before a change of config. */
export const replacesStalePods = ({ workload, update, policy }: WorkloadView) =>
  workload.isEvicted === true &&
  !policy.hold.value &&
  !isUniform(workload.progress) &&
  bringsConfig(revisionStartOf(update.record));

/** The next stale pod to go, once every other pod is there and ready. An unready one goes first. */
export function nextStalePod(view: WorkloadView, pods: PodHealth[]): PodHealth | undefined {
  if (!replacesStalePods(view)) return undefined;
  const { workload, update } = view;
  const isCurrent = (pod: PodHealth) => hasStampOf(pod, workload, update.record);
  const stale = pods
    .filter((pod) => !isCurrent(pod))
    .sort((a, b) => b.name.localeCompare(a.name, 'en', { numeric: true }));
  const broken = stale.find(({ isReady }) => !isReady);
  const { wanted, updated } = workload.progress;
  // An `OrderedReady` StatefulSet makes no more pods while one is broken.
  const hasAllPods = updated !== undefined && (broken !== undefined || pods.length >= wanted);
  const isSteady = pods.every((pod) => !pod.terminating && (pod.isReady || !isCurrent(pod)));
  return hasAllPods && isSteady ? (broken ?? stale[0]) : undefined;
}

/** The pod that an `OrderedReady` StatefulSet waits for, though it will never be ready. */
export function stuckPod({ workload }: WorkloadView, pods: PodHealth[]): PodHealth | undefined {
  if (!workload.progress.isBlocked || pods.some(({ terminating }) => terminating)) return undefined;
  return pods.find(({ isStuck }) => isStuck);
}
