import { RECORD } from '../../base/names.js';
import { refusedIds } from '../../pinning/refusal.js';
import { changedKeys, digestDependency } from '../../sources/dependency.js';
import type { HashKey } from '../../sources/key.js';
import type { SourceId, Sources } from '../../sources/source.js';
import { formatRecord, type Entry } from '../../stamping/record/record.js';
import { evaluate } from '../../stamping/rule.js';
import type { Decision } from '../../stamping/decision.js';
import type { Readings } from '../../stamping/facts.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import { rollEndsAbort } from '../../reporting/argo-rollouts.js';
import { describeRefusal, describeWaiting } from '../../reporting/waiting.js';

export interface Preview {
  /** `cancel`: a roll is owed now, and would no longer be. */
  effect: 'roll' | 'wait' | 'cancel';
  reason?: string;
  sources: { id: SourceId; keys: string[] }[];
  /** Only pinned sources change, so running pods see nothing of it before their roll. */
  pinned?: true;
  /** The roll would bring back the aborted pod template of an Argo Rollout. */
  endsAbort?: boolean;
  /** Its `order`, unless that is 0. */
  order?: number;
}

/** Waves delay a roll without changing whether it comes. */
function effectOf({ outcome, waiting }: Decision): Preview['effect'] {
  if (outcome === 'rolled' || waiting?.reason === 'queue') return 'roll';
  return waiting ? 'wait' : 'cancel';
}

/** What would become of a stored workload if some of its sources, and its namespace's policies, were replaced. */
export function preview(
  stored: WorkloadUpdate,
  readings: Readings,
  replaced: Sources,
  namespace = readings.namespace,
): Preview | undefined {
  const before = evaluate(stored.under(readings.namespace), readings).decision;
  const update = stored.under(namespace);
  const { decision: after, facts } = evaluate(update, {
    ...readings,
    namespace,
    sources: new Map([...readings.sources, ...replaced]),
  });
  const sources = update.recordedDependencies().flatMap((dependency) => {
    const { id } = dependency;
    const [old = null, source] = [readings.sources.get(id), replaced.get(id)];
    if (source === undefined) return [];
    const keys = changedKeys(dependency, old, source);
    const isOwed = before.changed.includes(id) || after.changed.includes(id);
    return isOwed && (keys.length > 0 || !old !== !source) ? [{ id, keys }] : [];
  });
  const refused = refusedIds(after.refused).filter((id) => replaced.has(id));
  if (after.refused && refused.length > 0 && sources.length === 0) {
    const reason = describeRefusal(update.incoming, after.refused);
    return { effect: 'wait', reason, sources: refused.map((id) => ({ id, keys: [] })) };
  }
  if (sources.length === 0 && effectOf(before) === effectOf(after)) return undefined;
  // Only a policy has changed what becomes of a roll that is owed already.
  if (replaced.size === 0) sources.push(...before.changed.map((id) => ({ id, keys: [] })));
  const pinned =
    (update.pins && sources.every(({ id }) => update.pins?.sources[id] !== undefined)) || undefined;
  const effect = effectOf(after);
  if (effect === 'cancel') return { effect, sources };
  const reason = effect === 'wait' ? after.waiting && describeWaiting(after.waiting) : undefined;
  const order = facts.policy.order.value || undefined;
  return { effect, reason, sources, pinned, order, endsAbort: rollEndsAbort(update) };
}

/**
 * For callers without the key: the same workload, with a record of just these sources under another
 * key. It trusts the record that nothing is owed but what it says is waiting.
 */
export function rekeyed(update: WorkloadUpdate, key: HashKey, sources: Sources): WorkloadUpdate {
  const { record, incoming, settings } = update;
  if (!record) return update;
  const entries = new Map<SourceId, Entry>();
  for (const dependency of update.recordedDependencies()) {
    const source = sources.get(dependency.id);
    if (source === undefined) continue;
    const isOwed = record.waiting?.sources.includes(dependency.id);
    const digest = isOwed
      ? undefined
      : digestDependency(key, incoming.namespace, dependency, source);
    entries.set(dependency.id, { ...dependency, digest: digest ?? dependency.digest });
  }
  const text = formatRecord({
    ...record,
    keyId: key.id,
    entries,
    template: undefined,
    history: undefined,
  });
  const workload = { ...incoming, annotations: { ...incoming.annotations, [RECORD]: text } };
  return WorkloadUpdate.unchanged(workload, settings);
}
