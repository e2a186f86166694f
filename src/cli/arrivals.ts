import { listSome, type Arrival } from '../reporting/arrival.js';

export const ARRIVAL_HEADINGS = ['STATE', 'PODS', 'STALE', 'ROLLOUT', 'REASON'];

/** Such as `stale: web-0, web-1; replaced by: the rollout under way`. */
export const describeStale = ({ pods, stalePods, remedy = '' }: Arrival) =>
  pods.stale > 0
    ? `stale: ${listSome(stalePods) || String(pods.stale)}; replaced by: ${remedy}`
    : undefined;

export const describePinTrouble = ({ namespace, unpinnedPods = [], stuckPod }: Arrival) => [
  ...(unpinnedPods.length > 0
    ? [`not pinned, so on the live config: ${listSome(unpinnedPods)}`]
    : []),
  ...(stuckPod
    ? [`it is stuck until you run: kubectl -n ${namespace} delete pod ${stuckPod}`]
    : []),
];

export const arrivalCells = (arrival: Arrival) => [
  arrival.state,
  String(arrival.pods.total),
  String(arrival.pods.stale),
  arrival.rollout ?? '-',
  [arrival.reason, describeStale(arrival), ...describePinTrouble(arrival)]
    .filter(Boolean)
    .join('; '),
];

export const NO_PODS_NOTE = "note: going by the workloads' status, since pods may not be listed\n";
