import { waveRolloutOf } from '../pacing/wave-rollout.js';
import type { WaveRollout } from '../rollout/record.js';
import { rolloutStatus, type RolloutStatus } from '../rollout/status.js';
import type { SourceId } from '../sources/source.js';
import { currentConfigOf, stampFor, trustedRecord, type CurrentConfig } from './config.js';
import type { Decision } from './decision.js';
import { effectiveSourcesOf, type EffectiveSources } from './effective-sources.js';
import type { Facts } from './facts.js';
import { correctedBySnapshots } from './pinned-sources.js';
import { emptyRecord, type WorkloadRecord } from './record/record.js';
import { rotationRecord } from './rotation.js';
import type { WorkloadUpdate } from './update.js';

/** What the steps of one decision share. No step changes it. */
export interface DecisionContext {
  update: WorkloadUpdate;
  /** Its `sources` are the effective ones. */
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
  /** The same rollout as a wave counts it, if it was for config. */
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
  const rollout = stored && rolloutStatus(stored, update.record, live.policy, live.now);
  const waveRollout = rollout && waveRolloutOf(stored, trusted, rollout);
  const hasRun = waveRollout?.ended === 'complete' || rollout?.reason === 'Available';
  const effective = effectiveSourcesOf(update, live, hasRun);
  const facts = effective.sources === live.sources ? live : { ...live, sources: effective.sources };
  return {
    update,
    facts,
    effective,
    current: currentConfigOf(update, facts),
    before: correctedBySnapshots(trusted ?? blankRecord(update, live), update, live),
    isRecorded: trusted !== undefined,
    isReturn: effective.target !== undefined && effective.target !== update.pins,
    rollout,
    waveRollout,
    hasRun,
  };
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
