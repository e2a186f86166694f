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
import { stampFor, survey, trustedRecord, type Facts } from './survey.js';
import { Write } from './write.js';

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

export const blankRecord = ({ record }: Write, { key }: Facts): WorkloadRecord => ({
  ...emptyRecord(key.id),
  unknown: { fields: record?.unknown.fields },
});

export function caseOf(write: Write, live: Facts, wishes: PinWishes): Case {
  const { stored } = write;
  const known = trustedRecord(write, live);
  const rollout = stored && rolloutOf(known, stored.progress);
  const isHealthy = rollout?.ended === 'complete' || stored?.progress.state === 'complete';
  const hasRun =
    isHealthy ||
    (stored !== undefined && stored.progress.state !== 'empty' && hasCompleted(stored.progress));
  const course = courseOf(write, live, wishes, hasRun);
  const facts = course.sources === live.sources ? live : { ...live, sources: course.sources };
  return {
    write,
    facts,
    course,
    current: survey(write, facts),
    before: withSnapshots(known ?? blankRecord(write, live), write, live),
    isKnown: known !== undefined,
    unfinished: rollout?.ended ? undefined : rollout,
    isHealthy,
    hasRun,
  };
}

/** The record for pods that start now: nothing is owed any more. */
export function renewed(
  { write, facts, current, before, isHealthy }: Case,
  changed: SourceId[] = [],
): WorkloadRecord {
  const good = isHealthy && before.entries.size > 0 ? stampFor(facts.key, before) : before.good;
  return {
    ...emptyRecord(facts.key.id),
    entries: current.entries,
    rolls: before.rolls,
    rotation: rotationRecord(write, facts, changed),
    good: good === current.config ? undefined : good,
    unknown: { ...before.unknown, waiting: undefined },
  };
}
