import { workloadRow } from '../kinds/table.js';
import { commandFor } from '../kinds/workload-ref.js';
import type { Workload } from '../kinds/workload.js';
import { podCounts, stalePodsOf, unknownSourceOf } from '../status/pods.js';
import type { PodStatus, WorkloadStatus } from '../status/workload.js';

/** The next step towards replacing a workload's stale pods. Undefined if it has none. */
export function remedyFor(status: WorkloadStatus): string | undefined {
  if (podCounts(status).stale === 0) return undefined;
  const unknown = unknownSourceOf(status);
  if (unknown) return `unknown, since ${unknown} is absent or may not be read`;

  const { namespace, state, owed, refused, update, rollout } = status;
  const stale = stalePodsOf(status);
  const unblock = update && unblocking(update.incoming, stale);
  const andUnblock = (first: string) => (unblock ? `${first}, then ${unblock}` : first);
  if (owed.length > 0) {
    if (state === 'missing') return 'create the missing config';
    if (owed.some((id) => refused?.includes(id)))
      return andUnblock('change the refused config, or run confighash release');
    if (status.halted) return andUnblock('fix the config that failed, or run confighash release');
    return andUnblock(`wait for the ${state === 'waiting' ? 'deferred ' : ''}roll to start`);
  }
  if (stale.length > 0 && stale.every(({ terminating }) => terminating))
    return 'wait for them to terminate';
  if (stale.length > 0 && stale.every(({ awaitsFiles }) => awaitsFiles))
    return 'wait up to two minutes for the kubelets to refresh their files';
  if (!update || !rollout) return `wait for them to end, or run ${deletion(namespace, stale)}`;

  const { stuckPod, awaitsPromotion } = update.incoming.progress;
  const promote = awaitsPromotion && commandFor(update.incoming, 'resume');
  return {
    rolling: promote ?? andUnblock('wait for the rollout to finish'),
    failed: `fix the failed rollout${stuckPod ? `, then kubectl -n ${namespace} delete pod ${stuckPod}` : ''}`,
    stalled: unblock ?? '',
    complete: andUnblock(commandFor(update.incoming, 'restart') ?? deletion(namespace, stale)),
  }[rollout.phase];
}

/** What to do so that a paused, `OnDelete` or partitioned workload replaces more pods. */
export function unblocking(
  workload: Workload,
  stale: readonly PodStatus[] = [],
): string | undefined {
  const { kind, namespace, progress } = workload;
  return (
    progress.heldBy &&
    {
      pause: commandFor(workload, 'resume') ?? 'unpause it',
      OnDelete: `${deletion(namespace, stale)} (its strategy is OnDelete)`,
      partition: workloadRow(kind).setting
        ? 'lower its partition'
        : 'lower spec.updateStrategy.rollingUpdate.partition',
    }[progress.heldBy]
  );
}

/** Names only one pod, since deleting them all at once would be an outage. */
function deletion(namespace: string, pods: readonly PodStatus[]): string {
  const [first, next] = pods.filter(({ terminating }) => !terminating);
  return `kubectl -n ${namespace} delete pod ${first?.name ?? 'NAME'}${next ? ', and so on' : ''}`;
}
