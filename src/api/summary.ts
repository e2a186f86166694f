import { countPods } from '../reporting/arrival.js';
import { startOf } from '../reporting/rollout.js';
import { standingOf, type Inspection } from '../reporting/standing.js';
import { verdictOf } from '../reporting/verdict.js';
import type { HashKey } from '../sources/key.js';
import type { Listings } from '../sources/selection.js';
import { addressOf, type SourceId, type Sources } from '../sources/source.js';
import { decide } from '../stamping/rule.js';
import { currentStamp, type EnabledNamespace } from '../stamping/config.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { WorkloadHash } from './schemas.js';

interface World {
  key: HashKey;
  sources: Sources;
  listings: Listings;
  /** Undefined if its namespace is not enabled. */
  enabled: EnabledNamespace | undefined;
  now: number;
}

export const LEFT_OUT = { state: 'left-out' } as const;

/** The server lists no pods, so it can't vouch for those that only their age would show to be stale. */
export function arrivalOf(inspection: Inspection, now: number) {
  const { state, watched, estimate, rollout, unsure } = verdictOf(inspection, now);
  const { incoming, record } = inspection.update;
  const pods = watched && countPods(incoming.progress.total, estimate);
  // A revision that began after a span has no pod from it, unless it was a return to an earlier one.
  const { at } = startOf(record);
  return {
    state,
    pods,
    rollout,
    verified: pods !== undefined && unsure.every(([, to]) => to < at),
  };
}

/** What the API tells of a stored workload, by the rule that the webhook follows. */
export function summarize(update: WorkloadUpdate, world: World): WorkloadHash {
  const { key, sources, listings, enabled, now } = world;
  const { incoming, selection, record } = update;
  const facts = { key, sources, namespace: enabled ?? { annotations: {}, enabledAt: 0 }, now };
  const asApply = { ...facts, intent: { type: 'apply' } } as const;
  const decision = decide(update, asApply);
  const standing = enabled ? standingOf(update, decision, key.id) : LEFT_OUT;
  const recorded = record?.keyId === key.id ? record.entries : undefined;

  function stateOf(id: SourceId): WorkloadHash['sources'][number]['state'] {
    if (decision.missing.includes(id)) return 'missing';
    if (decision.changed.includes(id) && recorded?.has(id)) return 'changed';
    if (decision.refused?.sources[id] !== undefined) return 'changed';
    if (!sources.has(id) || 'reason' in selection.dependency(id, sources.get(id))) return 'ignored';
    return recorded?.has(id) ? 'current' : 'unrecorded';
  }

  return {
    namespace: incoming.namespace,
    name: incoming.name,
    configHash: currentStamp(update, facts),
    ...arrivalOf({ update, standing, namespace: enabled, live: { facts: asApply, decision } }, now),
    sources: selection.mentioned(listings).map((id) => {
      const { kind, namespace, name } = addressOf(id, incoming.namespace);
      const elsewhere = namespace === incoming.namespace ? undefined : namespace;
      return { kind, namespace: elsewhere, name, state: stateOf(id) };
    }),
    keyId: key.id,
  };
}
