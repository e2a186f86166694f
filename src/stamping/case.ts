import { hasCompleted } from '../kinds/progress.js';
import type { Rollout } from '../pacing/rollout.js';
import type { PinWishes } from '../pinning/annotations.js';
import type { SourceId } from '../sources/source.js';
import { courseOf, type Course } from './course.js';
import type { Decision } from './decision.js';
import type { Setting } from './notes.js';
import { withSnapshots } from './pinned.js';
import { emptyRecord, rolloutOf, type WorkloadRecord } from './record.js';
import { rotationRecord } from './rotation.js';
import { stampFor, currentConfigOf, trustedRecord, type Facts } from './config.js';
import { WorkloadUpdate } from './update.js';

/** What the steps of one decision share. */
export interface Case extends Setting {
  isKnown: boolean;
  /** The stored workload's rollout for config, if that has not ended. */
  unfinished: Rollout | undefined;
  /** Whether its pods have come up with the recorded config. */
  isHealthy: boolean;
  /** The same, or they once did. */
  hasRun: boolean;
  course: Course;
}

export type Draft = Pick<
  Decision,
  'outcome' | 'stamps' | 'changed' | 'waiting' | 'isFix' | 'due'
> & {
  record: WorkloadRecord;
};

export const blankRecord = ({ record }: WorkloadUpdate, { key }: Facts): WorkloadRecord => ({
  ...emptyRecord(key.id),
  unknown: { fields: record?.unknown.fields },
});

export function caseOf(update: WorkloadUpdate, live: Facts, wishes: PinWishes): Case {
  const { stored } = update;
  const known = trustedRecord(update, live);
  const rollout = stored && rolloutOf(known, stored.progress);
  const isHealthy = rollout?.ended === 'complete' || stored?.progress.state === 'complete';
  const hasRun =
    isHealthy ||
    (stored !== undefined && stored.progress.state !== 'empty' && hasCompleted(stored.progress));
  const course = courseOf(update, live, wishes, hasRun);
  const facts = course.sources === live.sources ? live : { ...live, sources: course.sources };
  return {
    update,
    facts,
    course,
    current: currentConfigOf(update, facts),
    before: withSnapshots(known ?? blankRecord(update, live), update, live),
    isKnown: known !== undefined,
    unfinished: rollout?.ended ? undefined : rollout,
    isHealthy,
    hasRun,
  };
}

/** The record for pods that start now: nothing is owed any more. */
export function renewed(
  { update, facts, current, before, isHealthy }: Case,
  changed: SourceId[] = [],
): WorkloadRecord {
  const good = isHealthy && before.entries.size > 0 ? stampFor(facts.key, before) : before.good;
  return {
    ...emptyRecord(facts.key.id),
    entries: current.entries,
    rolls: before.rolls,
    rotation: rotationRecord(update, facts, changed),
    good: good === current.config ? undefined : good,
    unknown: { ...before.unknown, waiting: undefined },
  };
}
