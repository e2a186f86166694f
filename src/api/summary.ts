import { revisionStartOf } from '../rollout/record.js';
import type { Listings } from '../sources/selection.js';
import { addressOf, type SourceId } from '../sources/source.js';
import { currentStamp } from '../stamping/config.js';
import type { EnabledNamespace, Readings } from '../stamping/facts.js';
import { evaluate } from '../stamping/rule.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { podCounts } from '../status/pods.js';
import { workloadStatus, type StatusInput } from '../status/workload.js';
import type { ComputedItem } from './collection.js';
import type { WorkloadHash } from './schemas.js';

type Summary = Omit<ComputedItem, 'uses'>;

interface Inputs extends Omit<Readings, 'namespace'> {
  listings: Listings;
  /** Undefined if its namespace is not enabled. */
  enabled: EnabledNamespace | undefined;
}

/** What the API says of a stored workload, by the rule that the webhook follows. */
export function summarize(update: WorkloadUpdate, inputs: Inputs): Summary {
  const { key, sources, listings, enabled, now } = inputs;
  const { incoming, selection, record } = update;
  const namespace = enabled ?? { annotations: {}, enabledAt: 0 };
  const evaluation = evaluate(update, { key, sources, namespace, now });
  const { facts, decision } = evaluation;
  const recorded = record?.keyId === key.id ? record.entries : undefined;

  function stateOf(id: SourceId): WorkloadHash['sources'][number]['state'] {
    if (decision.missing.includes(id)) return 'missing';
    if (decision.changed.includes(id) && recorded?.has(id)) return 'changed';
    if (decision.refused?.sources[id] !== undefined) return 'changed';
    if (!sources.has(id) || 'reason' in selection.dependency(id, sources.get(id))) return 'ignored';
    return recorded?.has(id) ? 'current' : 'unrecorded';
  }

  const excluded = enabled ? undefined : 'its namespace is not enabled';
  return summaryOf({ update, evaluation, excluded }, now, {
    configHash: currentStamp(update, facts),
    sources: selection.mentioned(listings).map((id) => {
      const { kind, namespace, name } = addressOf(id, incoming.namespace);
      const elsewhere = namespace === incoming.namespace ? undefined : namespace;
      return { kind, namespace: elsewhere, name, state: stateOf(id) };
    }),
    keyId: key.id,
  });
}

/** Joins a workload's status with what is known of its sources. */
export function summaryOf(
  input: StatusInput,
  now: number,
  { configHash, sources, keyId }: Pick<WorkloadHash, 'configHash' | 'sources' | 'keyId'>,
): Summary {
  const status = workloadStatus(input, now);
  const { namespace, name, state, rollout } = status;
  const pods = status.watched && podCounts(status);
  // The server lists no pods, so it can't see one that started in an uncertain interval. There is
  // none if the present revision began after those intervals.
  const startedAt = revisionStartOf(input.update.record).at;
  const verified =
    pods !== undefined && status.uncertainIntervals.every(([, to]) => to < startedAt);
  return {
    item: {
      namespace,
      name,
      configHash,
      state,
      pods,
      rollout: rollout.phase,
      verified,
      sources,
      keyId,
    },
    expiresAt: rollout.phase === 'rolling' ? rollout.deadline : undefined,
  };
}
