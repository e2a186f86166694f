import { isDeepStrictEqual } from 'node:util';
import { DUE, PINS, RECORD } from '../base/names.js';
import { hasCompleted } from '../kinds/progress.js';
import { hasTemplateRoom } from '../kinds/workload.js';
import { readPacing, type Pacing } from '../pacing/annotations.js';
import { deferral, seconds, withRoll, type OwedRoll } from '../pacing/deferral.js';
import type { Intent } from '../pacing/intent.js';
import { withProgress, type Rollout } from '../pacing/rollout.js';
import { readPinWishes, type PinWishes } from '../pinning/annotations.js';
import { formatPins } from '../pinning/pins.js';
import { formatRefusal } from '../pinning/refusal.js';
import type { SourceId } from '../sources/source.js';
import { asksForRestart, formatDue } from './action.js';
import { advice } from './advice.js';
import { changesSince } from './changes.js';
import { courseOf, type Course } from './course.js';
import {
  carryForward,
  fits,
  GRACE_BYTES,
  leftOut,
  withoutRoom,
  type Decision,
} from './decision.js';
import { notesFor, type Setting } from './notes.js';
import { newPins, pinRecord, stampOnReturn, withSnapshots } from './pinned.js';
import { emptyRecord, rolloutOf, type WorkloadRecord } from './record.js';
import { rotationRecord, unstableUntil } from './rotation.js';
import { serialize } from './serialize.js';
import {
  compareEntries,
  secondStamp,
  stampFor,
  survey,
  templateDigest,
  trustedRecord,
  type Facts,
} from './survey.js';
import type { Write } from './write.js';

/** What the steps of one decision share. */
interface Case extends Setting {
  isKnown: boolean;
  /** The stored workload's rollout for config, if that has not ended. */
  unfinished: Rollout | undefined;
  /** Whether its pods have come up with the recorded config. */
  isHealthy: boolean;
  /** The same, or they once did. */
  hasRun: boolean;
  course: Course;
}

type Draft = Pick<Decision, 'outcome' | 'stamps' | 'changed' | 'waiting' | 'isFix' | 'due'> & {
  record: WorkloadRecord;
};

/** The stamping rule. The webhook, the controller and the commands all decide by it. */
export function decide(write: Write, live: Facts): Decision {
  const { stored, incoming, settings } = write;
  if (incoming.deleting) return carryForward(write);
  if (write.selection.leftOut) {
    const record = serialize(write, live, blankRecord(write, live), write.stampsOn(stored));
    return { ...leftOut(write), record };
  }
  const warnings: string[] = [];
  const warn = (message: string) => warnings.push(message);
  const pacing = readPacing(incoming, live.namespace.annotations, settings, warn);
  const wishes = readPinWishes(incoming.annotations, live.namespace.annotations, settings, warn);
  const found = caseOf(write, live, wishes);
  const { facts, current, course, isKnown } = found;
  const refused = course.refusal && { ...course.refusal, isLost: course.isLost };
  const isReturn = course.target !== undefined && course.target !== write.pins;
  const draft = draftFor(found, isReturn, pacing);
  if (!draft || course.isLost) return { ...carryForward(write), refused };

  const isRoll =
    draft.outcome === 'rolled' || !isDeepStrictEqual(draft.stamps, write.stampsOn(stored));
  const isNew = write.startsPods || isRoll || isReturn;
  const pins = isNew ? pinsFor(found, draft, wishes.pin) : write.pins;
  const { missing, config } = current;
  const after = {
    ...draft.record,
    missing,
    ...pinRecord(write, facts, course, pins, found.hasRun),
  };
  const isRebound = write.startsPods || !isKnown || found.before.entries !== write.record?.entries;
  const notes = () => notesFor(found, after, isRoll, isReturn);
  const record = serialize(write, facts, after, draft.stamps, { isRebound, notes });
  const refusal = course.refusal && formatRefusal(course.refusal);
  if (!fits(write, record, refusal, isKnown ? GRACE_BYTES : 0)) return withoutRoom(write);
  warnings.push(...write.warnings, ...advice(write, current, course, draft));
  return {
    ...draft,
    ...{ record, refusal, refused, missing, config, lacking: current.lacking },
    pins: isNew ? pins && formatPins(pins) : stored?.templateAnnotations[PINS],
    warnings: [...new Set(warnings)],
  };
}

function draftFor(found: Case, isReturn: boolean, pacing: Pacing): Draft | undefined {
  if (isReturn) return goBack(found);
  return found.write.startsPods ? deploy(found) : compare(found, pacing);
}

const blankRecord = ({ record }: Write, { key }: Facts): WorkloadRecord => ({
  ...emptyRecord(key.id),
  unknown: { fields: record?.unknown.fields },
});

function caseOf(write: Write, live: Facts, wishes: PinWishes): Case {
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

function pinsFor({ write, facts, current, course }: Case, { stamps }: Draft, isWanted: boolean) {
  const [stamp] = Object.values(stamps);
  const { incoming } = write;
  if (write.action ?? asksForRestart(incoming, write.settings)) return undefined;
  // An undo to a revision from before pinning reuses that revision as it is.
  const isAsSent =
    isDeepStrictEqual(stamps, write.stampsOn(incoming)) && !(PINS in incoming.templateAnnotations);
  if (facts.intent.type === 'undo' && isAsSent) return undefined;
  const pins = newPins(
    write,
    facts,
    current,
    course,
    stamp,
    isWanted || course.target !== undefined,
  );
  return pins && hasTemplateRoom(incoming, formatPins(pins).length) ? pins : undefined;
}

/** An undo or a rollback. It waits for no turn and no window, since it ends a risk. */
function goBack(found: Case): Draft {
  const { write, facts, course, before, unfinished } = found;
  // The older pods still run with a source that is missing now, so it counts as it was.
  const lost = [...before.entries].filter(([id]) => found.current.missing.includes(id));
  const entries = new Map([...found.current.entries, ...lost]);
  const current = {
    ...found.current,
    entries,
    config: stampFor(facts.key, { ...found.current, entries }),
  };
  const stamp = course.target ? stampOnReturn(facts, current, course.target) : current.config;
  // The revision's stamp may be under an earlier name.
  const from = write.stampsOn(facts.intent.type === 'undo' ? write.incoming : write.stored);
  const [name = write.settings.annotation] =
    stamp === course.target?.stamp ? Object.keys(from) : [];
  const record = { ...renewed({ ...found, current }), earlier: before.earlier };
  // It is still the canary for whatever does not go back, such as a Secret.
  const sources = unfinished?.sources.filter((id) => course.kept[id] === undefined) ?? [];
  if (sources.length > 0 && write.settings.maxConcurrentRollouts > 0)
    record.rollout = { at: seconds(facts.now), sources };
  return { outcome: 'rolled-back', stamps: { [name]: stamp }, changed: [], record };
}

/** The record for pods that start now: nothing is owed any more. */
function renewed(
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

/** Pods start anyway, so they get the current stamp. */
function deploy(found: Case): Draft {
  const { write, facts, current, unfinished } = found;
  const record = { ...renewed(found), earlier: earlierRevision(found) };
  // A canary that is restarted or redeployed in mid-rollout is still the canary.
  if (unfinished && write.settings.maxConcurrentRollouts > 0) {
    record.rollout = { at: seconds(facts.now), sources: unfinished.sources };
  }
  const draft = (outcome: Draft['outcome'], stamp: string | undefined): Draft => ({
    outcome,
    stamps: stamp === undefined ? {} : { [write.settings.annotation]: stamp },
    changed: [],
    record,
  });
  if (write.action) {
    // A CronJob's deploy starts nothing, so a change that comes with it is still owed its Job.
    const isOwed =
      write.action === 'run' && changesSince(write, facts, current, found.before).size > 0;
    return {
      ...draft('kept', undefined),
      stamps: write.stampsOn(write.stored),
      due: isOwed ? formatDue(facts.key, current.config, facts.now) : undefined,
    };
  }
  if (returnsTo(record.earlier, found)) return draft('kept', record.earlier?.stamp);
  if (current.watched.length > 0) return draft('stamped', current.config);
  return { ...draft('kept', undefined), stamps: write.stampsOn(write.stored) };
}

/**
 * A deploy gives the current stamp to a workload that had none, or one under an old key. Noting the
 * revision that it leaves lets a later write go back to that ReplicaSet and not make a copy of it.
 */
function earlierRevision({ write, facts: { key }, current, before, isKnown }: Case) {
  const { stored } = write;
  if (!stored || write.action) return undefined;
  const [stamp] = Object.values(write.stampsOn(stored));
  const config = isKnown || stored.references.length === 0 ? stampFor(key, before) : current.config;
  return stamp === config
    ? before.earlier
    : { template: templateDigest(key, write, stored), config, stamp };
}

/** Its pods may still run, so going back to it needs the config to be as it was. */
function returnsTo(earlier: WorkloadRecord['earlier'], { write, facts, current }: Case): boolean {
  if (earlier?.config !== current.config) return false;
  // An undo can also reach the revisions before it, which have no stamp either.
  const isUnstamped = !earlier.stamp && Object.keys(write.stampsOn(write.incoming)).length === 0;
  if (facts.intent.type === 'undo' && isUnstamped) return true;
  return earlier.template === templateDigest(facts.key, write, write.incoming);
}

/**
 * The pod template is as stored, so only a change to a recorded source may touch the stamp.
 * Undefined if the stored annotations must stay as they are.
 */
function compare(found: Case, pacing: Pacing): Draft | undefined {
  const { write, facts, current, before, isKnown } = found;
  const { settings, stored = write.incoming } = write;
  const stamps = write.stampsOn(stored);
  const isStored = Object.values(stamps).includes(current.config);
  const adopt =
    settings.adopt === 'restart' && (!isKnown || before.waiting?.adopt === true) && !isStored;
  const { entries, differing } = compareEntries(write, facts, current, before);
  const changed = adopt ? current.watched : differing;
  const record = {
    ...before,
    entries,
    rollout: before.rollout && withProgress(before.rollout, stored.progress),
  };
  if (changed.length === 0) {
    return { outcome: 'kept', stamps, changed, record: { ...record, waiting: undefined } };
  }

  const intent = effectiveIntent(write, facts.intent);
  const owed: OwedRoll = {
    waiting: before.waiting,
    rolls: before.rolls,
    sources: changed,
    config: current.config,
    missing: current.missing.length > 0,
    adopt,
    isFix: !found.isHealthy && before.good === current.config,
    isIdle: isIdle(found),
    unstableUntil: unstableUntil(write, facts, changed),
  };
  const waiting = deferral(owed, { pacing, settings, intent, now: facts.now });
  if (waiting) {
    return {
      outcome: 'deferred',
      stamps,
      changed,
      waiting,
      isFix: owed.isFix,
      record: { ...record, waiting },
    };
  }
  if (['apply', 'go', 'release'].includes(intent.type)) return roll(found, owed, isStored);
  // Recording a workload would call off the roll that `--adopt restart` owes it.
  return isKnown ? { outcome: 'kept', stamps, changed, record } : undefined;
}

/** Whether a roll would replace no pod by itself, and so could prove nothing in a wave. */
function isIdle({ write: { stored, incoming }, unfinished }: Case): boolean {
  if (unfinished && stored?.progress.stuckPod !== undefined) return true;
  // The incoming object's status is whatever the client sent, so the stored one must agree.
  return [stored ?? incoming, incoming].every(
    ({ progress }) => progress.state === 'empty' || (progress.frozen && !unfinished),
  );
}

/** When an older leader writes a record directly it says `go`, even if it means the roll to wait. */
function effectiveIntent(write: Write, intent: Intent): Intent {
  const { stored, incoming } = write;
  const editsRecordAlone =
    incoming.annotations[RECORD] !== stored?.annotations[RECORD] &&
    incoming.annotations[DUE] === stored?.annotations[DUE] &&
    isDeepStrictEqual(write.stampsOn(incoming), write.stampsOn(stored));
  return intent.type === 'go' && editsRecordAlone ? { type: 'wait' } : intent;
}

function roll(found: Case, { sources, config, isIdle }: OwedRoll, isStored: boolean): Draft {
  const {
    write: { settings },
    facts: { key, now },
    before,
    unfinished,
  } = found;
  const record = {
    ...renewed(found, sources),
    rolls: withRoll(before.rolls, settings, now),
    cause: sources,
  };
  if (settings.maxConcurrentRollouts > 0) {
    const tried = [...new Set([...(unfinished?.sources ?? []), ...sources])];
    record.rollout = { at: seconds(now), sources: tried, ended: isIdle ? 'idle' : undefined };
  }
  if (found.write.action) {
    const stamps = found.write.stampsOn(found.write.stored);
    return {
      outcome: 'rolled',
      stamps,
      changed: sources,
      record,
      due: formatDue(key, config, now),
    };
  }
  // A stamp that was kept through a change of scope can equal the current one, and yet pods must roll.
  const stamp = isStored ? secondStamp(key, config) : config;
  return { outcome: 'rolled', stamps: { [settings.annotation]: stamp }, changed: sources, record };
}
