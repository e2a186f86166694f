import { isDeepStrictEqual } from 'node:util';
import { DUE, PINS, RECORD } from '../base/names.js';
import { hasTemplateRoom } from '../kinds/workload.js';
import { readPacing, type Pacing } from '../pacing/annotations.js';
import { deferral, seconds, withRoll, type OwedRoll } from '../pacing/deferral.js';
import type { Intent } from '../pacing/intent.js';
import { withProgress } from '../pacing/rollout.js';
import { readPinWishes } from '../pinning/annotations.js';
import { formatPins } from '../pinning/pins.js';
import { formatRefusal } from '../pinning/refusal.js';
import { asksForRestart, formatDue } from './action.js';
import { advice } from './advice.js';
import { blankRecord, caseOf, renewed, type Case, type Draft } from './case.js';
import {
  carryForward,
  fits,
  GRACE_BYTES,
  leftOut,
  withoutRoom,
  type Decision,
} from './decision.js';
import { notesFor } from './notes.js';
import { newPins, pinRecord } from './pinned.js';
import { deploy, goBack } from './revision.js';
import { unstableUntil } from './rotation.js';
import { serialize } from './serialize.js';
import { compareEntries, secondStamp, type Facts } from './config.js';
import type { WorkloadUpdate } from './update.js';

/** The stamping rule. The webhook, the controller and the commands all decide by it. */
export function decide(update: WorkloadUpdate, live: Facts): Decision {
  const { stored, incoming, settings } = update;
  if (incoming.deleting) return carryForward(update);
  if (update.selection.leftOut) {
    const record = serialize(update, live, blankRecord(update, live), update.stampsOn(stored));
    return { ...leftOut(update), record };
  }
  const warnings: string[] = [];
  const warn = (message: string) => warnings.push(message);
  const pacing = readPacing(incoming, live.namespace.annotations, settings, warn);
  const wishes = readPinWishes(incoming.annotations, live.namespace.annotations, settings, warn);
  const found = caseOf(update, live, wishes);
  const { facts, current, course, isKnown } = found;
  const refused = course.refusal && { ...course.refusal, isLost: course.isLost };
  const isReturn = course.target !== undefined && course.target !== update.pins;
  const draft = draftFor(found, isReturn, pacing);
  if (!draft || course.isLost) return { ...carryForward(update), refused };

  const isRoll =
    draft.outcome === 'rolled' || !isDeepStrictEqual(draft.stamps, update.stampsOn(stored));
  const isNew = update.startsPods || isRoll || isReturn;
  const pins = isNew ? pinsFor(found, draft, wishes.pin) : update.pins;
  const { missing, config } = current;
  const after = {
    ...draft.record,
    missing,
    ...pinRecord(update, facts, course, pins, found.hasRun),
  };
  const isRebound =
    update.startsPods || !isKnown || found.before.entries !== update.record?.entries;
  const notes = () => notesFor(found, after, isRoll, isReturn);
  const record = serialize(update, facts, after, draft.stamps, { isRebound, notes });
  const refusal = course.refusal && formatRefusal(course.refusal);
  if (!fits(update, record, refusal, isKnown ? GRACE_BYTES : 0)) return withoutRoom(update);
  warnings.push(...update.warnings, ...advice(update, current, course, draft));
  return {
    ...draft,
    ...{ record, refusal, refused, missing, config, lacking: current.lacking },
    pins: isNew ? pins && formatPins(pins) : stored?.templateAnnotations[PINS],
    warnings: [...new Set(warnings)],
  };
}

function draftFor(found: Case, isReturn: boolean, pacing: Pacing): Draft | undefined {
  if (isReturn) return goBack(found);
  return found.update.startsPods ? deploy(found) : compare(found, pacing);
}

function pinsFor({ update, facts, current, course }: Case, { stamps }: Draft, isWanted: boolean) {
  const [stamp] = Object.values(stamps);
  const { incoming } = update;
  if (update.action ?? asksForRestart(incoming, update.settings)) return undefined;
  // An undo to a revision from before pinning reuses that revision as it is.
  const isAsSent =
    isDeepStrictEqual(stamps, update.stampsOn(incoming)) && !(PINS in incoming.templateAnnotations);
  if (facts.intent.type === 'undo' && isAsSent) return undefined;
  const pins = newPins(
    update,
    facts,
    current,
    course,
    stamp,
    isWanted || course.target !== undefined,
  );
  return pins && hasTemplateRoom(incoming, formatPins(pins).length) ? pins : undefined;
}

/**
 * The pod template is as stored, so only a change to a recorded source may touch the stamp.
 * Undefined if the stored annotations must stay as they are.
 */
function compare(found: Case, pacing: Pacing): Draft | undefined {
  const { update, facts, current, before, isKnown } = found;
  const { settings, stored = update.incoming } = update;
  const stamps = update.stampsOn(stored);
  const isStored = Object.values(stamps).includes(current.config);
  const adopt =
    settings.adopt === 'restart' && (!isKnown || before.waiting?.adopt === true) && !isStored;
  const { entries, differing } = compareEntries(update, facts, current, before);
  const changed = adopt ? current.watched : differing;
  const record = {
    ...before,
    entries,
    rollout: before.rollout && withProgress(before.rollout, stored.progress),
  };
  if (changed.length === 0) {
    return { outcome: 'kept', stamps, changed, record: { ...record, waiting: undefined } };
  }

  const intent = effectiveIntent(update, facts.intent);
  const owed: OwedRoll = {
    waiting: before.waiting,
    rolls: before.rolls,
    sources: changed,
    config: current.config,
    missing: current.missing.length > 0,
    adopt,
    isFix: !found.isHealthy && before.good === current.config,
    isIdle: isIdle(found),
    unstableUntil: unstableUntil(update, facts, changed),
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
function isIdle({ update: { stored, incoming }, unfinished }: Case): boolean {
  if (unfinished && stored?.progress.stuckPod !== undefined) return true;
  // The incoming object's status is whatever the client sent, so the stored one must agree.
  return [stored ?? incoming, incoming].every(
    ({ progress }) => progress.state === 'empty' || (progress.frozen && !unfinished),
  );
}

/** When an older leader writes a record directly it says `go`, even if it means the roll to wait. */
function effectiveIntent(update: WorkloadUpdate, intent: Intent): Intent {
  const { stored, incoming } = update;
  const editsRecordAlone =
    incoming.annotations[RECORD] !== stored?.annotations[RECORD] &&
    incoming.annotations[DUE] === stored?.annotations[DUE] &&
    isDeepStrictEqual(update.stampsOn(incoming), update.stampsOn(stored));
  return intent.type === 'go' && editsRecordAlone ? { type: 'wait' } : intent;
}

function roll(found: Case, { sources, config, isIdle }: OwedRoll, isStored: boolean): Draft {
  const {
    update: { settings },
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
  if (found.update.action) {
    const stamps = found.update.stampsOn(found.update.stored);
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
