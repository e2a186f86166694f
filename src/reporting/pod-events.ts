// The Events about single pods and snapshots. Each says whether the workload is safe, what is wrong,
// and last what to run.
import { nameOf } from '../kinds/names.js';
import type { WorkloadAddress } from '../kinds/workload.js';
import { warning, type Report } from './events.js';

/** Why a pod must be replaced, as the end of a sentence about it. */
const TROUBLES = {
  stale: 'which had the old config',
  stuck: 'which never became ready and held up the rollout',
  'rolled-back': 'which is not ready, and is on config that was rolled back',
  unpinned: 'which is not ready, and started on the live ConfigMaps in place of their snapshots',
  'snapshot-lost': 'which is not ready, and whose snapshot of a ConfigMap has been deleted',
};

export type PodTrouble = keyof typeof TROUBLES;

const deletion = ({ namespace }: WorkloadAddress, pod: string) =>
  `kubectl delete pod ${pod} -n ${namespace}`;

export const podEvicted = (pod: string, trouble: PodTrouble): Report => ({
  type: 'Normal',
  reason: 'PodEvicted',
  message: `Evicted ${pod}, ${TROUBLES[trouble]}`,
});

export const evictionFailed = (pod: string, cause: string) =>
  warning('EvictionFailed', `Cannot evict ${pod}: ${cause} (it is tried again)`);

export const podStuck = (workload: WorkloadAddress, pod: string, trouble: PodTrouble) =>
  warning(
    'PodStuck',
    `A pod is down, and nothing will replace it: ${pod}, ${TROUBLES[trouble]}. Its replacement would get other config. If it stays down, run: ${deletion(workload, pod)}`,
  );

/** For a StatefulSet whose pods confighash does not list. */
export const somePodStuck = ({ namespace }: WorkloadAddress) =>
  warning(
    'PodStuck',
    `A pod is down, and a StatefulSet replaces no pod while one is not ready, so none has the new pod template. Delete the pod that is not ready. To find it, run: kubectl get pods -n ${namespace}`,
  );

export const podStranded = (workload: WorkloadAddress, pod: string) =>
  warning(
    'PodStuck',
    `A pod is down: ${pod}, ${TROUBLES['snapshot-lost']}. A new pod would start on the live ConfigMap, whose content has failed. Fix that ConfigMap first, and then run: ${deletion(workload, pod)}`,
  );

export const podUnpinned = (workload: WorkloadAddress, pod: string) =>
  warning(
    'PodUnpinned',
    `${pod} is not protected from bad config: it reads the live ConfigMaps, because confighash was down or a snapshot was absent when it started. Once "confighash doctor" passes, run: ${deletion(workload, pod)}`,
  );

export const snapshotFailed = (cause: string) =>
  warning(
    'SnapshotFailed',
    `New pods are not protected from bad config: they read the live ConfigMaps, because a snapshot cannot be written (${cause}). To see what to fix, run: confighash doctor`,
  );

export function snapshotLost(workload: WorkloadAddress, ids: string[], isLiveBad: boolean): Report {
  const names = ids.join(', ');
  const fix = isLiveBad ? `Fix ${names}, whose content has failed` : 'Let the workload roll';
  return warning(
    'SnapshotLost',
    `The running pods are at risk: their snapshot of ${names} is gone, so a container that restarts cannot start, and a new pod reads the live ConfigMap. ${fix}. To see what waits, run: confighash why ${nameOf(workload)} -n ${workload.namespace}`,
  );
}
