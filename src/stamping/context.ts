import type { Workload } from '../kinds/workload.js';
import { outcomeIn } from '../pacing/intent.js';
import { waveRolloutOf } from '../pacing/wave-rollout.js';
import { unrecordedOutcome } from '../rollout/outcome.js';
import { keepsProof, proofOf, withOutcome } from '../rollout/proof.js';
import type { Proof, WaveRollout } from '../rollout/record.js';
import { rolloutStatus, type RolloutStatus } from '../rollout/status.js';
import type { SourceId } from '../sources/source.js';
import { currentConfigOf, stampFor, type CurrentConfig } from './config.js';
import type { Decision } from './decision.js';
import { effectiveSourcesOf, type EffectiveSources } from './effective-sources.js';
import type { Facts } from './facts.js';
import { correctedBySnapshots } from './pinned-sources.js';
import { emptyRecord, type WorkloadRecord } from './record/record.js';
import { rotationRecord } from './rotation.js';
import { trustedRecord } from './trusted-record.js';
import type { WorkloadUpdate } from './update.js';

/** What the steps of one decision share. No step changes it. */
export interface DecisionContext {
  update: WorkloadUpdate;
  live: Facts;
  /** The same facts, with the effective sources. */
  facts: Facts;
  effective: EffectiveSources;
  /** The config that the pods are to run. */
  current: CurrentConfig;
  /** The config that they were given: the stored record, or an empty one if `isRecorded` is false. */
  before: WorkloadRecord;
  isRecorded: boolean;
  /** The write takes the workload back to earlier pins. */
  isReturn: boolean;
  /** How the stored workload's rollout is doing. Undefined for a create. */
  rollout: RolloutStatus | undefined;
  /** How far its config has been tried, as of now. */
  proof: Proof;
  /** Its last rollout for config, as a wave counts it. */
  waveRollout: WaveRollout | undefined;
  /** The stored workload's pods have come up with the recorded config. */
  hasRun: boolean;
}

/** The stamp that a step has chosen, and the record to go with it. */
export type Draft = Pick<
  Decision,
  'outcome' | 'stamps' | 'changed' | 'waiting' | 'isFix' | 'due'
> & { record: WorkloadRecord };

export const blankRecord = ({ record }: WorkloadUpdate, { key }: Facts): WorkloadRecord => ({
  ...emptyRecord(key.id),
  unknown: { fields: record?.unknown.fields },
});

export function contextOf(update: WorkloadUpdate, live: Facts): DecisionContext {
  const { stored } = update;
  const trusted = trustedRecord(update, live);
  // A canary stays the canary under a new key.
  const recorded = trusted ?? { ...blankRecord(update, live), rollout: update.record?.rollout };
  const { rollout, proof = {} } = stored ? storedRollout(stored, update, live) : {};
  const waveRollout = stored && rollout && waveRolloutOf(stored, recorded, rollout);
  const hasRun = waveRollout?.ended === 'complete' || rollout?.reason === 'Available';
  const effective = effectiveSourcesOf(update, live, proof);
  const facts = effective.sources === live.sources ? live : { ...live, sources: effective.sources };
  return {
    update,
    live,
    facts,
    proof,
    effective,
    current: currentConfigOf(update, facts),
    before: correctedBySnapshots(recorded, update, live),
    isRecorded: trusted !== undefined,
    isReturn: effective.target !== undefined && effective.target !== update.pins,
    rollout,
    waveRollout,
    hasRun,
  };
}

/** How the stored workload's rollout is doing, going by its status and by what the leader reports. */
function storedRollout(
  stored: Workload,
  { record }: WorkloadUpdate,
  { intent, policy, now }: Facts,
) {
  const reported = withOutcome(stored, record, outcomeIn(intent), now);
  const rollout = rolloutStatus(stored, reported, policy, now);
  if (!keepsProof(stored, policy)) return { rollout, proof: undefined };
  const seen = withOutcome(
    stored,
    reported,
    unrecordedOutcome(stored, reported, rollout),
    rollout.since * 1000,
  );
  return { rollout, proof: proofOf(stored, seen) };
}

/** The stored workload's rollout for config, if that has not ended. */
export const unfinishedRollout = ({ waveRollout }: DecisionContext) =>
  waveRollout?.ended ? undefined : waveRollout;

/** The record for pods that start now, to which nothing is owed any more. */
export function recordForNewPods(
  { update, facts, current, before, hasRun }: DecisionContext,
  changed: SourceId[] = [],
): WorkloadRecord {
  const good = hasRun && before.entries.size > 0 ? stampFor(facts.key, before) : before.good;
  return {
    ...emptyRecord(facts.key.id),
    entries: current.entries,
    rolls: before.rolls,
    rotation: rotationRecord(update, facts, changed),
    good: good === current.config ? undefined : good,
    unknown: { ...before.unknown, waiting: undefined },
  };
}
