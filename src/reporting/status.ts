// A WorkloadStatus as the commands print it, in JSON and in words.
import { formatTime } from '../base/duration.js';
import { podCounts, stalePodsOf, stuckPodOf } from '../status/pods.js';
import type { WorkloadStatus } from '../status/workload.js';
import { listSome } from './lists.js';
import { remedyFor } from './remedy.js';

/** The JSON that `status`, `wait` and `why` share. Its fields are public, so each is named here. */
export function statusJson(status: WorkloadStatus) {
  const { kind, namespace, name, state, reason, rollout, verified, pins, refused } = status;
  return {
    kind,
    namespace,
    name,
    state,
    reason,
    pods: podCounts(status),
    rollout: rollout?.phase,
    rolloutReason: rollout?.reason,
    rolloutSince: rollout?.since ? formatTime(rollout.since * 1000) : undefined,
    rolloutPod: rollout?.pod,
    verified,
    driver: status.podOwner,
    podsFrom: status.pods ? 'pods' : 'status',
    stalePods: stalePodsOf(status).map((pod) => pod.name),
    remedy: remedyFor(status),
    pins,
    unpinnedPods: pins && unpinnedPodsOf(status),
    refused,
    reloaded: status.reloaded && Object.keys(status.reloaded),
    stuckPod: stuckPodOf(status),
  };
}

const unpinnedPodsOf = ({ pins, pods = [] }: WorkloadStatus) =>
  pins ? pods.filter((pod) => pod.missedPins && !pod.terminating).map((pod) => pod.name) : [];

/** Such as `pod web-0 is in a crash loop`, where the phase alone says too little. */
export function describeRollout({ rollout }: WorkloadStatus): string | undefined {
  if (rollout?.reason === 'Soaking') return 'its pods are available, and the config soaks';
  if (rollout?.reason === 'Aborted') return 'it was aborted';
  return rollout?.pod && `pod ${rollout.pod} is in a crash loop`;
}

/** Such as `1 of 3 pods current, rollout stalled`. */
export function describeProgress(status: WorkloadStatus): string {
  const { rollout, state, reason } = status;
  const { current, total } = podCounts(status);
  const isOwed = state === 'pending' || state === 'waiting' || state === 'missing';
  // While a roll is owed, "complete" would be about the rollout before it.
  const showsRollout = rollout && !(isOwed && rollout.phase === 'complete');
  const detail = describeRollout(status);
  return [
    `${current} of ${total} pods current`,
    status.reloaded && (current < total ? 'reloading' : 'reloaded'),
    showsRollout && `rollout ${rollout.phase}${detail ? `: ${detail}` : ''}`,
    isOwed && `${state}: ${reason ?? ''}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** Such as `stale: web-0, web-1; next step: wait for the rollout to finish`. */
export function describeStalePods(status: WorkloadStatus): string | undefined {
  const { stale } = podCounts(status);
  if (stale === 0) return undefined;
  const names = listSome(stalePodsOf(status).map((pod) => pod.name));
  return `stale: ${names || String(stale)}; next step: ${remedyFor(status) ?? ''}`;
}

export function describePinWarnings(status: WorkloadStatus): string[] {
  const [unpinned, stuckPod] = [unpinnedPodsOf(status), stuckPodOf(status)];
  return [
    ...(unpinned.length > 0 ? [`not pinned, so on the live config: ${listSome(unpinned)}`] : []),
    ...(stuckPod
      ? [`it is stuck until you run: kubectl -n ${status.namespace} delete pod ${stuckPod}`]
      : []),
  ];
}

export const STATUS_HEADINGS = ['STATE', 'PODS', 'STALE', 'ROLLOUT', 'REASON'];

/** One row under `STATUS_HEADINGS`. */
export function statusCells(status: WorkloadStatus): string[] {
  const { total, stale } = podCounts(status);
  const reasons = [
    status.reason,
    describeRollout(status),
    describeStalePods(status),
    ...describePinWarnings(status),
  ];
  return [
    status.state,
    String(total),
    String(stale),
    status.rollout?.phase ?? '-',
    reasons.filter(Boolean).join('; '),
  ];
}
