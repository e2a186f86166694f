// Where a queued workload stands among those of its namespace. The records tell that, so a team needs
// no further right. Namespaces take turns at free slots, so there is no one queue for the cluster.
import { nameOf } from '../kinds/names.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { waveRolloutOf } from '../pacing/wave-rollout.js';
import { byPlace, healthOf } from '../pacing/queue.js';
import { NOTHING_INHERITED } from '../policy/config-policy.js';
import { resolvePolicy } from '../policy/resolve.js';
import { rolloutStatus } from '../rollout/status.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { Inspector } from './inspector.js';

export interface QueuePlace {
  /** From 1, among the workloads of its namespace that are queued for one of the same sources. */
  place: number;
  length: number;
  /** A workload of a lower order, or else the rollouts of its namespace that are under way. */
  waitsFor: string[];
}

/** Undefined unless its record says that it is queued, and the namespace's workloads may be listed. */
export async function queuePlaceOf(
  inspector: Inspector,
  update: WorkloadUpdate,
): Promise<QueuePlace | undefined> {
  const [own, waiting] = [update.incoming, update.record?.waiting];
  if (waiting?.reason !== 'queue') return undefined;
  const all = await inspector.workloads(own.namespace).catch(unlessForbidden);
  const inherited = (await inspector.namespace(own.namespace)).enabled ?? NOTHING_INHERITED;
  const isShared = (ids: string[]) => ids.some((id) => waiting.sources.includes(id));
  const queued = [];
  const rolling = [];
  for (const { incoming, record, settings } of all ?? []) {
    const policy = resolvePolicy(incoming, inherited, settings);
    const status = rolloutStatus(incoming, record, policy, Date.now());
    const rollout = waveRolloutOf(incoming, record, status);
    const isUnfinished = rollout !== undefined && !rollout.ended;
    if (record?.waiting?.reason === 'queue' && isShared(record.waiting.sources))
      queued.push({
        id: `${incoming.kind}/${incoming.name}`,
        order: policy.order.value,
        waiting: record.waiting,
        ...healthOf(incoming, isUnfinished),
      });
    if (isUnfinished && status.phase !== 'failed' && incoming.uid !== own.uid)
      rolling.push({ name: nameOf(incoming), isSameChange: isShared(rollout.sources) });
  }
  const place = queued.sort(byPlace).findIndex(({ id }) => id === `${own.kind}/${own.name}`) + 1;
  if (place === 0) return undefined;
  const sameChange = rolling.filter(({ isSameChange }) => isSameChange);
  const ahead = (sameChange.length > 0 ? sameChange : rolling).map(({ name }) => name);
  return { place, length: queued.length, waitsFor: waiting.after ? [waiting.after] : ahead };
}
