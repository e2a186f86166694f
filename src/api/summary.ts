import { standingOf } from '../reporting/standing.js';
import type { HashKey } from '../sources/key.js';
import type { Listings } from '../sources/selection.js';
import { addressOf, type SourceId, type Sources } from '../sources/source.js';
import { decide } from '../stamping/rule.js';
import { currentStamp, type EnabledNamespace } from '../stamping/survey.js';
import type { Write } from '../stamping/write.js';
import type { WorkloadHash } from './schemas.js';

interface World {
  key: HashKey;
  sources: Sources;
  listings: Listings;
  /** Undefined if its namespace is not enabled. */
  enabled: EnabledNamespace | undefined;
  now: number;
}

/** What the API tells of a stored workload, by the rule that the webhook follows. */
export function summarize(write: Write, world: World): WorkloadHash {
  const { key, sources, listings, enabled, now } = world;
  const { incoming, selection, record } = write;
  const facts = { key, sources, namespace: enabled ?? { annotations: {}, enabledAt: 0 }, now };
  const decision = decide(write, { ...facts, intent: { type: 'apply' } });
  const recorded = record?.keyId === key.id ? record.entries : undefined;

  function stateOf(id: SourceId): WorkloadHash['sources'][number]['state'] {
    if (decision.missing.includes(id)) return 'missing';
    if (decision.changed.includes(id) && recorded?.has(id)) return 'changed';
    if (!sources.has(id) || 'reason' in selection.dependency(id, sources.get(id))) return 'ignored';
    return recorded?.has(id) ? 'current' : 'unrecorded';
  }

  return {
    namespace: incoming.namespace,
    name: incoming.name,
    configHash: currentStamp(write, facts),
    state: enabled ? standingOf(write, decision, key.id).state : 'left-out',
    sources: selection.mentioned(listings).map((id) => {
      const { kind, namespace, name } = addressOf(id, incoming.namespace);
      const elsewhere = namespace === incoming.namespace ? undefined : namespace;
      return { kind, namespace: elsewhere, name, state: stateOf(id) };
    }),
    keyId: key.id,
  };
}
