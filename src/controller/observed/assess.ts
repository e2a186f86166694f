// Asks the rule about a stored workload, with the sources as the leader has cached them.
import { intentFor, type Intent } from '../../pacing/intent.js';
import { refusedIds } from '../../pinning/refusal.js';
import { pinnedView } from '../../pinning/snapshot.js';
import { stateOf, type WorkloadState } from '../../status/state.js';
import type { PodHealth } from '../../rollout/pod-health.js';
import type { Outcome } from '../../rollout/proof.js';
import type { RolloutStatus } from '../../rollout/status.js';
import {
  changedKeys,
  digestDependency,
  namedKeys,
  watchesEveryKey,
} from '../../sources/dependency.js';
import type { HashKey } from '../../sources/key.js';
import { covers } from '../../sources/large.js';
import type { Listings } from '../../sources/selection.js';
import { addressKey, sourceKey, type Source } from '../../sources/source.js';
import { overLimit, type Decision } from '../../stamping/decision.js';
import { gatherFacts, type Readings } from '../../stamping/facts.js';
import { needsEdit } from '../../stamping/patch.js';
import { decide, type Evaluation } from '../../stamping/rule.js';
import {
  TooManySources,
  type RecordedDependency,
  type WorkloadUpdate,
} from '../../stamping/update.js';
import { isStaleByStamp } from '../../status/staleness.js';
import { workloadStatus } from '../../status/workload.js';
import { type Consumer, type SourceCache } from './sources.js';

/** The keys of a source that differ from what a workload's pods were given. */
export interface Difference {
  keys: string[];
  /** If false, the source changed before this leader saw it, and `keys` has all that may differ. */
  exact: boolean;
  /** The content was taken back, so no roll is owed for it. */
  isRefused: boolean;
  /** A halt keeps the content out, and a snapshot stands in for it. */
  isHalted: boolean;
  /** An urgent roll for another source leaves it out. */
  isSpared: boolean;
}

/** The part of the rule's answer that the leader keeps for each workload. */
export interface Assessment extends Pick<
  Decision,
  'outcome' | 'config' | 'waiting' | 'isFix' | 'limit' | 'refused' | 'halted'
> {
  state: WorkloadState;
  needsWrite: boolean;
  /** By `sourceKey`, the sources that have changed or are missing. Undefined if there are none. */
  differences?: Map<string, Difference>;
}

/** Nearly every workload is up to date, so they all share this object. */
const CURRENT: Assessment = { outcome: 'kept', state: 'current', needsWrite: false };

export const leftOutFor = (limit: string): Assessment => ({
  outcome: 'left-out',
  state: 'left-out',
  needsWrite: false,
  limit,
});

/** Subscribes the workload to its sources. Undefined while one of them has yet to be read. */
export function evaluateCached<C extends Consumer>(
  cache: SourceCache<C>,
  consumer: C,
  update: WorkloadUpdate,
  readings: Omit<Readings, 'key' | 'sources'>,
): Evaluation | undefined {
  const workload = update.incoming;
  const listings: Listings = {};
  const collections = update.listedKinds.map((kind) => {
    const collection = addressKey({ kind, namespace: workload.namespace, name: '' });
    listings[kind] = cache.names(collection);
    return collection;
  });
  const found = update.sourcesOrExcess(listings);
  const ids = found instanceof TooManySources ? [] : found;
  if (!cache.subscribe(consumer, [...collections, ...ids.map((id) => sourceKey(id, workload))]))
    return undefined;

  const sources = new Map(ids.map((id) => [id, cache.source(sourceKey(id, workload)) ?? null]));
  const uncovered = [...sources].flatMap(([id, source]) =>
    update.dependenciesOn(id).flatMap((each) => (covers(source, each) ? [] : { id, each })),
  );
  for (const { id, each } of uncovered) cache.readFor(sourceKey(id, workload), each);
  if (uncovered.length > 0) return undefined;

  const facts = gatherFacts(update, { ...readings, key: cache.key, sources });
  const decision =
    found instanceof TooManySources ? overLimit(update, found.message) : decide(update, facts);
  return { update, facts, decision };
}

export function assessmentOf(
  evaluation: Evaluation,
  previousSources: Consumer['previousSources'],
): Assessment {
  const { update, facts, decision } = evaluation;
  const { outcome, config, waiting, isFix, limit, refused, halted } = decision;
  const state = stateOf({ update, facts, decision });
  const needsWrite = limit === undefined && needsEdit(update, decision);
  if (state === 'current' && !needsWrite) return CURRENT;
  const differences = differencesOf(evaluation, previousSources);
  return {
    outcome,
    config,
    waiting,
    isFix,
    limit,
    refused,
    halted,
    state,
    needsWrite,
    differences,
  };
}

/** The write that takes a failed rollout back, if the rule would honour it. */
export function dueRollback({ update, facts }: Evaluation, rollout: RolloutStatus) {
  if (rollout.config !== 'failed' || !update.pins) return undefined;
  const intent: Intent = { type: 'rollback', config: update.pins.stamp };
  return decide(update, { ...facts, intent }).outcome === 'rolled-back' ? intent : undefined;
}

/** The write that records what the leader has seen of a workload's pods, if the record lacks that. */
export function dueProof(
  evaluation: Evaluation,
  outcome: Outcome | undefined,
  pods: PodHealth[] | undefined,
) {
  const { update, facts, decision } = evaluation;
  const isChecked = decision.wantsBaseline && pods && hasNoStalePod(evaluation, pods);
  const baseline: Intent | undefined = isChecked
    ? { type: 'baseline', config: decision.config }
    : undefined;
  const intent = outcome ? intentFor(outcome) : baseline;
  return intent && needsEdit(update, decide(update, { ...facts, intent })) ? intent : undefined;
}

/** A pod that missed its pins reads the live ConfigMaps. Where those differ, its crash says nothing of the pins. */
export function onPinnedConfig(pods: PodHealth[], evaluation: Evaluation | undefined): PodHealth[] {
  const pinned = pods.filter((pod) => pod.pinned !== null);
  if (!evaluation) return pinned;
  const { update, decision } = evaluation;
  const differing = [...decision.changed, ...refusedIds(decision.refused)];
  return differing.some((id) => update.pins?.sources[id] !== undefined) ? pinned : pods;
}

function hasNoStalePod(evaluation: Evaluation, pods: PodHealth[]): boolean {
  const { update, facts } = evaluation;
  const status = workloadStatus({ update, namespace: facts.namespace, evaluation }, facts.now);
  return pods.length > 0 && !pods.some((pod) => isStaleByStamp(status, pod));
}

function differencesOf(
  { update, facts, decision }: Evaluation,
  previousSources: Consumer['previousSources'],
) {
  const refused = refusedIds(decision.refused);
  const ids = [...decision.changed, ...decision.missing, ...refused];
  if (ids.length === 0) return undefined;
  const workload = update.incoming;
  const recorded = new Map(update.recordedDependencies().map((each) => [each.id, each]));
  return new Map(
    ids.map((id): [string, Difference] => {
      const key = sourceKey(id, workload);
      const snapshot = pinnedView(facts.sources, update.pins, id);
      const old = snapshot === undefined ? previousSources?.get(key) : snapshot;
      const source = facts.sources.get(id) ?? null;
      const keys = differingKeys(facts.key, workload.namespace, recorded.get(id), old, source);
      return [
        key,
        {
          ...keys,
          isRefused: refused.includes(id),
          isHalted: decision.halted?.sources.includes(id) ?? false,
          isSpared: decision.spared?.includes(id) ?? false,
        },
      ];
    }),
  );
}

function differingKeys(
  key: HashKey,
  namespace: string,
  recorded: RecordedDependency | undefined,
  old: Source | null | undefined,
  source: Source | null,
): Pick<Difference, 'keys' | 'exact'> {
  // Under `--adopt restart` nothing is on record, and every key is in doubt.
  if (!recorded) return { keys: [...(source?.values.keys() ?? []), '*'], exact: false };
  const keys = keysBetween(key, namespace, recorded, old, source);
  if (keys) return { keys: keys.length > 0 ? keys : ['*'], exact: true };
  const all = watchesEveryKey(recorded)
    ? [...changedKeys(recorded, null, source), '*']
    : namedKeys(recorded);
  return { keys: all, exact: all.length === 1 };
}

/** The keys that differ from the record. Undefined unless `old` is the version that the record describes. */
export function keysBetween(
  key: HashKey,
  namespace: string,
  recorded: RecordedDependency,
  old: Source | null | undefined,
  source: Source | null,
): string[] | undefined {
  if (watchesEveryKey(recorded) && (old?.narrowed ?? source?.narrowed)) return undefined;
  if (old === undefined || (old && !covers(old, recorded))) return undefined;
  const isRecorded = digestDependency(key, namespace, recorded, old) === recorded.digest;
  return isRecorded ? changedKeys(recorded, old, source) : undefined;
}
