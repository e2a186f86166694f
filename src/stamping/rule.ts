import { RECORD, STAMP } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import { deferral, describeWaiting, readPacing, withRoll } from '../pacing/deferral.js';
import type { Signal } from '../pacing/intent.js';
import { digestDependency, isMissing, type Dependency } from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import type { SourceId, Sources } from '../sources/source.js';
import {
  emptyRecord,
  formatRecord,
  type Entry,
  type Waiting,
  type WorkloadRecord,
} from './record.js';
import type { Write } from './write.js';

/** The world at the time of a write. */
export interface Facts {
  key: HashKey;
  /** Every source in `Write.sourcesToRead`. */
  sources: Sources;
  namespaceAnnotations: Strings;
  signal: Signal;
  /** Milliseconds since the epoch. */
  now: number;
}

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
  warnings: string[];
}

/** The watched sources as they are now. */
interface Current {
  dependencies: Dependency[];
  entries: Map<SourceId, Entry>;
  missing: SourceId[];
  stamp: string;
}

/** The stored stamp and record, unchanged: the answer whenever the sources can't be known. */
export function carryForward(write: Write, ...warnings: string[]): Decision {
  return {
    outcome: 'kept',
    stamps: write.stampsOn(write.stored),
    record: write.incoming.room > 0 ? write.stored?.annotations[RECORD] : undefined,
    changed: [],
    missing: [],
    warnings: [...write.warnings, ...warnings],
  };
}

/** The stamping rule. The webhook, the controller and the commands all decide by it. */
export function decide(write: Write, facts: Facts): Decision {
  if (write.incoming.deleting) return carryForward(write);
  if (write.selection.leftOut) {
    const record = serialize(write, emptyRecord(facts.key.id), write.stampsOn(write.stored));
    return { ...carryForward(write), outcome: 'left-out', record };
  }
  const current = survey(write, facts);
  const known = write.record?.keyId === facts.key.id ? write.record : undefined;
  const warnings: string[] = [];
  const { record, ...decision } = write.startsPods
    ? restamp(write, facts, current, known, warnings)
    : compare(write, facts, current, known, warnings);
  const text = serialize(write, { ...record, missing: current.missing }, decision.stamps);
  if (text !== undefined && text.length > write.incoming.room) {
    const warning = 'the annotations leave no room for the record, so config is not watched';
    return { ...carryForward(write, warning), outcome: 'left-out', record: undefined };
  }
  warnings.push(...write.warnings, ...advice(write, current, decision.outcome));
  if (record.waiting) warnings.push(`roll deferred: ${describeWaiting(record.waiting)}`);
  const { missing } = current;
  const distinct = [...new Set(warnings)];
  return { ...decision, record: text, missing, waiting: record.waiting, warnings: distinct };
}

/** The stamp that pods starting now would get. Undefined if nothing is watched. */
export function currentStamp(write: Write, facts: Pick<Facts, 'key' | 'sources'>) {
  const { dependencies, stamp } = survey(write, facts);
  return dependencies.length > 0 ? stamp : undefined;
}

type Draft = Pick<Decision, 'outcome' | 'stamps' | 'changed'> & { record: WorkloadRecord };

function survey(write: Write, { key, sources }: Pick<Facts, 'key' | 'sources'>): Current {
  const current: Current = { dependencies: [], entries: new Map(), missing: [], stamp: '' };
  const fields: string[] = [];
  for (const id of [...sources.keys()].sort()) {
    const source = sources.get(id) ?? null;
    const dependency = write.selection.dependency(id, source);
    if ('reason' in dependency) continue;
    const digest = digestDependency(key, write.incoming.namespace, dependency, source);
    const missing = isMissing(dependency, source);
    current.dependencies.push(dependency);
    if (missing) current.missing.push(id);
    if (digest !== undefined) current.entries.set(id, { ...dependency, digest });
    if (digest !== undefined || missing) fields.push(id, digest ?? 'missing');
  }
  return { ...current, stamp: makeStamp(key, fields) };
}

// It starts with a letter so that no YAML parser takes it for a number.
const makeStamp = (key: HashKey, fields: string[]) =>
  `h${key.digest('stamp', fields).slice(0, 23)}`;

function pacingFor(write: Write, facts: Facts, warnings: string[]) {
  const { settings, incoming } = write;
  const warn = (message: string) => warnings.push(message);
  const pacing = readPacing(incoming.annotations, facts.namespaceAnnotations, settings, warn);
  return { pacing, settings, signal: facts.signal, now: facts.now };
}

/** Pods start anyway, so they get the current stamp and nothing is owed any more. */
function restamp(
  write: Write,
  facts: Facts,
  current: Current,
  known: WorkloadRecord | undefined,
  warnings: string[],
): Draft {
  pacingFor(write, facts, warnings);
  const watched = current.dependencies.length > 0;
  return {
    outcome: watched ? 'stamped' : 'kept',
    stamps: watched ? { [write.settings.annotation]: current.stamp } : write.stampsOn(write.stored),
    changed: [],
    record: { ...emptyRecord(facts.key.id), entries: current.entries, rolls: known?.rolls ?? [] },
  };
}

/** The pod template is as stored, so only a change to a recorded source may touch the stamp. */
function compare(
  write: Write,
  facts: Facts,
  current: Current,
  known: WorkloadRecord | undefined,
  warnings: string[],
): Draft {
  const context = pacingFor(write, facts, warnings);
  const before = known ?? emptyRecord(facts.key.id);
  const stamps = write.stampsOn(write.stored);
  const isStored = Object.values(stamps).includes(current.stamp);
  const adopt =
    write.settings.adopt === 'restart' && (!known || before.waiting?.adopt === true) && !isStored;
  const { entries, differing } = compareEntries(write, facts, current, known !== undefined);
  const changed = adopt ? current.dependencies.map(({ id }) => id) : differing;
  if (changed.length === 0) {
    return { outcome: 'kept', stamps, changed, record: { ...before, entries, waiting: undefined } };
  }

  const missing = current.missing.length > 0;
  const owed = { record: before, sources: changed, change: current.stamp, missing, adopt };
  const waiting = deferral(owed, context);
  if (waiting) {
    return { outcome: 'deferred', stamps, changed, record: { ...before, entries, waiting } };
  }
  // A stamp that was kept through a change of scope can equal the current one, and yet pods must roll.
  const stamp = isStored ? makeStamp(facts.key, [current.stamp]) : current.stamp;
  return {
    outcome: 'rolled',
    stamps: { [write.settings.annotation]: stamp },
    changed,
    record: {
      ...emptyRecord(facts.key.id),
      entries: current.entries,
      rolls: withRoll(before.rolls, write.settings, facts.now),
      cause: changed,
    },
  };
}

/** Finds the changed sources, and the entries to record for as long as pods don't roll. */
function compareEntries(write: Write, { key, sources }: Facts, current: Current, known: boolean) {
  const entries = new Map(current.entries);
  const differing: SourceId[] = [];
  const { namespace } = write.incoming;
  for (const recorded of known ? write.recordedDependencies() : []) {
    const { id } = recorded;
    const source = sources.get(id) ?? null;
    const digest = digestDependency(key, namespace, recorded, source);
    if (digest === recorded.digest) {
      if (current.missing.includes(id)) entries.set(id, recorded);
    } else if (digest !== undefined) {
      const wasAbsent = digestDependency(key, namespace, recorded, null) === recorded.digest;
      // An object that arrives already marked as ignored was never watched.
      if (wasAbsent && write.selection.marker(id, source) !== undefined) continue;
      differing.push(id);
      entries.set(id, recorded);
    } else if (write.selection.awaits(id)) {
      // Deleted: it keeps its digest, to be compared when it is back.
      entries.set(id, recorded);
    }
  }
  return { entries, differing: differing.sort() };
}

function serialize(write: Write, record: WorkloadRecord, stamps: Strings): string | undefined {
  const annotation = write.stampNames.find((name) => name !== STAMP && name in stamps);
  const { entries, missing, rolls } = record;
  const empty = entries.size + missing.length + rolls.length === 0 && annotation === undefined;
  return empty ? undefined : formatRecord({ ...record, annotation });
}

function advice(write: Write, current: Current, outcome: Decision['outcome']): string[] {
  const { stored, incoming } = write;
  const warnings = current.missing.map(
    (id) => `${id} or a key that it needs is missing; new pods cannot start`,
  );
  if (incoming.onDelete && current.dependencies.length > 0 && outcome !== 'kept') {
    warnings.push('the update strategy is OnDelete: pods keep their config until you delete them');
  }
  // `rollout undo` sends an older stamp, or a record and no stamp. `replace` sends neither.
  const [had] = Object.values(write.stampsOn(stored));
  const [sent] = Object.values(write.stampsOn(incoming));
  const isOld = sent === undefined ? RECORD in incoming.annotations : sent !== current.stamp;
  if (had !== undefined && sent !== had && isOld) {
    warnings.push(
      'an old stamp was sent, but config is not rolled back; restore the config itself',
    );
  }
  return warnings;
}
