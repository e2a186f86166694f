import { isDeepStrictEqual } from 'node:util';
import { RECORD } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import { readPacing, type Pacing } from '../pacing/annotations.js';
import { deferral, seconds, withRoll, type OwedRoll, type Waiting } from '../pacing/deferral.js';
import type { Intent } from '../pacing/intent.js';
import { withProgress, type Rollout } from '../pacing/rollout.js';
import type { SourceId } from '../sources/source.js';
import { notesFor, type Setting } from './notes.js';
import { emptyRecord, rolloutOf, type WorkloadRecord } from './record.js';
import { serialize } from './serialize.js';
import {
  compareEntries,
  secondStamp,
  stampFor,
  survey,
  templateDigest,
  trustedRecord,
  type Facts,
  type Survey,
} from './survey.js';
import type { Write } from './write.js';

/** What the workload must carry when it is stored. */
export interface Decision {
  /** `stamped`: pods start anyway. `rolled`: config alone restarts them. */
  outcome: 'stamped' | 'rolled' | 'deferred' | 'kept' | 'left-out';
  /** By annotation name. A name in `Write.stampNames` that is not here must be absent. */
  stamps: Strings;
  record: string | undefined;
  /** Recorded sources that have changed. */
  changed: SourceId[];
  missing: SourceId[];
  waiting?: Waiting;
  /** The stamp that the config gives now. Undefined if it was not read. */
  config?: string;
  /** The roll brings back the config that the workload last ran healthily. */
  isFix?: boolean;
  /** The limit that it is past, if that is why it is left out. */
  limit?: string;
  warnings: string[];
}

/** How far a record that is already there may outgrow its room, which leaves twice that unused. */
const GRACE_BYTES = 512;

/** The answer for a workload that is past a limit. What is owed stays on record if it can. */
export const overLimit = (write: Write, limit: string): Decision => ({
  ...carryForward(write, `${limit}, so config is not watched`),
  outcome: 'left-out',
  limit,
});

/** The stored stamp and record, unchanged: the answer whenever the sources can't be known. */
export function carryForward(write: Write, ...warnings: string[]): Decision {
  const { stored, incoming, startsPods } = write;
  const record = stored?.annotations[RECORD];
  // Putting back what doesn't fit would make the API server refuse the write.
  return {
    outcome: 'kept',
    stamps: write.stampsOn(startsPods && incoming.room <= 0 ? incoming : stored),
    record: (record?.length ?? 0) <= incoming.room + GRACE_BYTES ? record : undefined,
    changed: [],
    missing: [],
    warnings: [...write.warnings, ...warnings],
  };
}

/** What the steps of one decision share. */
interface Case extends Setting {
  isKnown: boolean;
  /** The stored workload's rollout for config, if that has not ended. */
  unfinished: Rollout | undefined;
  /** Whether its pods have come up with the recorded config. */
  isHealthy: boolean;
}

type Draft = Omit<Decision, 'record' | 'missing' | 'warnings'> & { record: WorkloadRecord };

/** The stamping rule. The webhook, the controller and the commands all decide by it. */
export function decide(write: Write, facts: Facts): Decision {
  const { stored, incoming, settings } = write;
  if (incoming.deleting) return carryForward(write);
  const blank = { ...emptyRecord(facts.key.id), unknown: { fields: write.record?.unknown.fields } };
  if (write.selection.leftOut) {
    const record = serialize(write, facts, blank, write.stampsOn(stored));
    return { ...carryForward(write), outcome: 'left-out', record };
  }
  const current = survey(write, facts);
  const known = trustedRecord(write, facts);
  const rollout = stored && rolloutOf(known, stored.progress);
  const found: Case = {
    write,
    facts,
    current,
    before: known ?? blank,
    isKnown: known !== undefined,
    unfinished: rollout?.ended ? undefined : rollout,
    isHealthy: rollout?.ended === 'complete' || stored?.progress.state === 'complete',
  };
  const warnings: string[] = [];
  const warn = (message: string) => warnings.push(message);
  const pacing = readPacing(incoming.annotations, facts.namespace.annotations, settings, warn);
  const draft = write.startsPods ? deploy(found) : compare(found, pacing);
  if (!draft) return carryForward(write);

  const { missing, config } = current;
  const isRebound = write.startsPods || known !== write.record;
  const after = { ...draft.record, missing };
  const notes = () =>
    notesFor(found, after, !isDeepStrictEqual(draft.stamps, write.stampsOn(stored)));
  const record = serialize(write, facts, after, draft.stamps, { isRebound, notes });
  if (record !== undefined && record.length > incoming.room + (known ? GRACE_BYTES : 0)) {
    const decision = overLimit(write, 'the annotations leave no room for the record');
    return write.startsPods ? { ...decision, record: undefined } : decision;
  }
  warnings.push(...write.warnings, ...advice(write, current, draft));
  return { ...draft, record, missing, config, warnings: [...new Set(warnings)] };
}

/** The record for pods that start now: nothing is owed any more. */
function renewed({ facts, current, before, isHealthy }: Case): WorkloadRecord {
  const good = isHealthy && before.entries.size > 0 ? stampFor(facts.key, before) : before.good;
  return {
    ...emptyRecord(facts.key.id),
    entries: current.entries,
    rolls: before.rolls,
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
  if (!stored) return undefined;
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
    ...renewed(found),
    rolls: withRoll(before.rolls, settings, now),
    cause: sources,
  };
  if (settings.maxConcurrentRollouts > 0) {
    const tried = [...new Set([...(unfinished?.sources ?? []), ...sources])];
    record.rollout = { at: seconds(now), sources: tried, ended: isIdle ? 'idle' : undefined };
  }
  // A stamp that was kept through a change of scope can equal the current one, and yet pods must roll.
  const stamp = isStored ? secondStamp(key, config) : config;
  return { outcome: 'rolled', stamps: { [settings.annotation]: stamp }, changed: sources, record };
}

function advice(write: Write, current: Survey, { outcome, stamps }: Draft): string[] {
  const { stored, incoming } = write;
  const warnings = current.missing.map(
    (id) => `${id} or a key that it needs is missing; new pods cannot start`,
  );
  if (incoming.onDelete && current.watched.length > 0 && outcome !== 'kept') {
    warnings.push('the update strategy is OnDelete: pods keep their config until you delete them');
  }
  // `rollout undo` sends an older stamp, or a record and no stamp. `replace` sends neither.
  const [had] = Object.values(write.stampsOn(stored));
  const [sent] = Object.values(write.stampsOn(incoming));
  const isOld = sent === undefined ? RECORD in incoming.annotations : sent !== current.config;
  if (had !== undefined && sent !== had && sent !== Object.values(stamps)[0] && isOld) {
    warnings.push(
      'an old stamp was sent, but config is not rolled back; restore the config itself',
    );
  }
  return warnings;
}
