import { isDeepStrictEqual } from 'node:util';
import type { Pod } from '../kinds/pod.js';
import { NOTHING_INHERITED } from '../policy/config-policy.js';
import { resolvePolicy } from '../policy/resolve.js';
import type { PodHealth } from '../rollout/pod-health.js';
import { rolloutStatus } from '../rollout/status.js';
import {
  awaitsFiles,
  isStaleByAge,
  isStaleByStamp,
  needsContainers,
  type Ages,
} from './staleness.js';
import type { PodStatus, WorkloadStatus } from './workload.js';

/** A pod from a list. It has its health if it was read whole. */
export type ListedPod = Pod & { health?: PodHealth };

/** How to tell whether a pod is stale: by its stamp, by the ages of these sources, or by both. */
export interface StalenessCheck {
  byStamp: boolean;
  ages?: Ages;
}

/** Adds a workload's pods to its status. A pod that crash-loops can make its rollout `failed`. */
export function withPods(
  status: WorkloadStatus,
  pods: readonly ListedPod[],
  checkFor: (pod: Pod) => StalenessCheck,
  now: number,
): WorkloadStatus {
  const statuses = pods
    .map((pod) => podStatus(status, pod, checkFor(pod), now))
    .sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  return {
    ...status,
    pods: statuses,
    verified: status.verified && statuses.every(({ unknownSource }) => !unknownSource),
    rollout: rolloutWithPods(status, pods, now),
  };
}

function podStatus(
  status: WorkloadStatus,
  pod: Pod,
  { byStamp, ages }: StalenessCheck,
  now: number,
): PodStatus {
  const hasStaleStamp = byStamp && isStaleByStamp(status, pod);
  const isTooOld = !hasStaleStamp && ages !== undefined && isStaleByAge(pod, ages);
  const hasOldFiles = byStamp && !hasStaleStamp && !isTooOld && awaitsFiles(status, pod, now);
  return {
    name: pod.name,
    isStale: hasStaleStamp || isTooOld || hasOldFiles,
    awaitsFiles: hasOldFiles,
    unknownSource: isTooOld ? [...ages].find(([, age]) => age === 'unknown')?.[0] : undefined,
    terminating: pod.terminating,
    hasTemplateStamp: pod.stamps[status.stampAnnotation] === status.stamp,
    missedPins: pod.pinned === null,
  };
}

function rolloutWithPods(
  { rollout, update }: WorkloadStatus,
  listed: readonly ListedPod[],
  now: number,
) {
  const pods = listed.flatMap(({ health }) => health ?? []);
  if (!update || pods.length === 0) return rollout;
  const { incoming, record, settings } = update;
  const policy = resolvePolicy(incoming, NOTHING_INHERITED, settings);
  const withHealth = rolloutStatus(incoming, record, policy, now, { pods });
  // `rollout` may be the webhook's, which knows the real time-outs where the caller has only
  // defaults. So it stands, unless the pods are what changes the answer.
  const withoutHealth = rolloutStatus(incoming, record, policy, now);
  return isDeepStrictEqual(withHealth, withoutHealth) ? rollout : withHealth;
}

/** Whether a pod's metadata is not enough: its start times or its health could change the status. */
export const needsWholePod = (status: WorkloadStatus, pod: Pod) =>
  status.update?.incoming.progress.isAvailable === false || needsContainers(status, pod);

export const stalePodsOf = ({ pods = [] }: WorkloadStatus) => pods.filter((pod) => pod.isStale);

/** A source that may not be read, so that it is unknown whether some pod is stale. */
export const unknownSourceOf = ({ pods }: WorkloadStatus) =>
  pods?.find((pod) => pod.unknownSource)?.unknownSource;

/** From the pods if they were listed, and otherwise from the workload's own status. */
export function podCounts(status: WorkloadStatus) {
  const total = status.pods?.length ?? status.update?.incoming.progress.total ?? 0;
  const stale = status.pods ? stalePodsOf(status).length : status.estimatedStalePods;
  return { total, current: total - stale, stale };
}

/** After a rollback, the pod of the failed revision that a StatefulSet's controller waits for. */
export function stuckPodOf({ update, pins, refused, pods }: WorkloadStatus): string | undefined {
  if (!pins || !refused || !update?.incoming.progress.isBlocked) return undefined;
  // Pods are replaced from the highest ordinal down, so the rollout stopped at the lowest of them.
  return pods?.find((pod) => !pod.terminating && !pod.hasTemplateStamp)?.name;
}
