// The record is the annotation `confighash.dev/sources`, such as {"v":1,"key":"3f2a9c0d51be",
// "sources":{"secret/db":"07c5d9e1a3b86f20"}}. It says which config a workload's pods were given.
// docs/reference/how-it-works.md lists its fields.
import * as v from 'valibot';
import { Time } from '../../base/format.js';
import { isAnnotationName } from '../../base/names.js';
import { WAIT_REASONS, type Waiting } from '../../pacing/deferral.js';
import { Reason } from '../../pacing/urgency.js';
import { PinsFormat } from '../../pinning/pins.js';
import type { Scope } from '../../sources/dependency.js';
import { isKeyPattern } from '../../sources/lists.js';
import { isSourceId, type SourceId } from '../../sources/source.js';
import { HistoryFormat, storedHistory, type RecordHistory } from './history.js';

const text = (isValid: RegExp | ((text: string) => boolean)) =>
  v.pipe(v.string(), isValid instanceof RegExp ? v.regex(isValid) : v.check(isValid));
const Word = text(/^[!-~]{1,600}$/);
const Words = v.array(Word);
/** For a field that may be lost without harm: a bad value doesn't spoil the record. */
const dispensable = <T extends v.GenericSchema>(schema: T) =>
  v.fallback(v.optional(schema), undefined);

const WaitingFormat = v.looseObject({
  reason: v.picklist(WAIT_REASONS),
  since: Time,
  sources: v.pipe(
    Words,
    v.check((ids) => ids.length === 0 || ids.some(isSourceId)),
  ),
  until: v.optional(Time),
  by: v.optional(Word),
  change: v.optional(Word),
  released: v.optional(Time),
  adopt: dispensable(v.literal(true)),
  detail: dispensable(v.picklist(['pause-period', 'unstable', 'unreadable'])),
  kept: v.optional(v.record(text(isSourceId), Word)),
  from: dispensable(Word),
  after: dispensable(Word),
  urgent: dispensable(
    v.object({
      reason: Reason,
      sources: v.record(text(isSourceId), Word),
      allAtOnce: v.optional(v.literal(true)),
    }),
  ),
});

/** The fields that are the same in memory as in the annotation. */
const PlainFields = v.object({
  /** What the record was made for: the namespace, and a digest of the pod template. */
  namespace: dispensable(Word),
  template: dispensable(Word),
  /** A digest of the config that the workload last ran healthily, if that isn't the recorded one. */
  good: dispensable(Word),
  /**
   * A revision whose stamp is not the one that its config would get today, as after adoption. For an
   * Argo Rollout that restarts it is the stable one, with the sources that have `changed` since.
   */
  earlier: dispensable(
    v.object({ template: Word, config: Word, stamp: v.optional(Word), changed: v.optional(Words) }),
  ),
  rollout: dispensable(
    v.object({ at: Time, sources: Words, ended: v.optional(v.picklist(['complete', 'idle'])) }),
  ),
  /** The pins that a rollback puts back: the last proven ones before the present. */
  back: dispensable(PinsFormat),
  /** When config was last taken back. An undo that is newer has passed while the webhook was down. */
  undone: dispensable(Time),
  /** For SecretProviderClasses: when its pods began to start, and how many rolls in a row came quickly. */
  rotation: dispensable(v.object({ since: Time, quick: v.optional(Time) })),
  proven: dispensable(v.object({ stamp: Word, template: Word, revision: Word })),
  unproven: dispensable(
    v.object({ stamp: Word, sources: Words, retried: v.optional(v.literal(true)) }),
  ),
  failed: dispensable(v.object({ stamp: Word, revision: Word, at: Time, pod: v.optional(Word) })),
  /** Pins for the proven config of a workload whose pods are not pinned yet, to go back to. */
  baseline: dispensable(PinsFormat),
  /** The reason that was given to `confighash roll`, if that brought the present revision. */
  urgent: dispensable(Reason),
});
const PLAIN_FIELDS = Object.keys(PlainFields.entries) as (keyof typeof PlainFields.entries)[];

const Format = v.object({
  v: v.literal(1),
  key: text(/^[0-9a-f]{12}$/),
  annotation: v.optional(text(isAnnotationName)),
  sources: v.record(v.string(), v.unknown()),
  missing: v.nullish(Words, []),
  rolls: v.nullish(v.array(Time), []),
  cause: v.nullish(Words, []),
  waiting: v.optional(v.looseObject({})),
  ...PlainFields.entries,
  notes: dispensable(HistoryFormat),
});

/** A source's digest, with the scope under which it was taken. */
export interface Entry extends Scope {
  digest: string;
}

export interface WorkloadRecord extends Partial<v.InferOutput<typeof PlainFields>> {
  keyId: string;
  /** Where the stamp is, if not under its default name. */
  annotation?: string;
  entries: Map<SourceId, Entry>;
  missing: SourceId[];
  /** When recent rolls for config happened, oldest first. */
  rolls: number[];
  /** The sources behind the last roll. Empty once someone else has changed the pod template. */
  cause: string[];
  waiting?: Waiting;
  history?: RecordHistory;
  /** What a newer release wrote. It is written back as it is. */
  unknown: { fields?: object; sources?: object; missing?: string[]; waiting?: object };
}

export function emptyRecord(keyId: string): WorkloadRecord {
  return { keyId, entries: new Map(), missing: [], rolls: [], cause: [], unknown: {} };
}

/** Equal records must give equal text, so the fields of a wait are always written in this order. */
const WAITING_ORDER = Object.fromEntries(
  Object.keys(WaitingFormat.entries).map((name) => [name, undefined]),
);

export function formatRecord(record: WorkloadRecord): string {
  const { waiting, history, unknown } = record;
  const list = <T>(items: T[]) => (items.length > 0 ? items : undefined);
  const entries = [...record.entries].sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify({
    v: 1,
    key: record.keyId,
    annotation: record.annotation,
    sources: {
      ...Object.fromEntries(entries.map(([id, entry]) => [id, formatEntry(entry)])),
      ...unknown.sources,
    },
    missing: list([...record.missing, ...(unknown.missing ?? [])]),
    rolls: list(record.rolls),
    cause: list(record.cause),
    waiting: waiting ? { ...WAITING_ORDER, ...waiting } : unknown.waiting,
    ...Object.fromEntries(PLAIN_FIELDS.map((name) => [name, record[name]])),
    notes: history && storedHistory(history),
    ...unknown.fields,
  });
}

function formatEntry({ digest, extra, ignored, matched, reloaded }: Entry): string {
  const scope = [...extra.map((key) => `+${key}`), ...ignored.map((key) => `-${key}`)];
  return [digest, ...scope, ...(matched ? ['~'] : []), ...(reloaded ? ['^'] : [])].join(' ');
}

/** Undefined if the text is not a record of a known version. */
export function parseRecord(json: string | undefined): WorkloadRecord | undefined {
  if (json === undefined) return undefined;
  try {
    const raw = JSON.parse(json) as object;
    const { key, sources, missing, waiting, notes, ...plain } = v.parse(Format, raw);
    const known = Object.keys(sources).filter(isSourceId);
    const waitingJson = unknownIn(waiting ?? {}, () => false);
    // A wait for a reason, or only for sources, that this release doesn't know is kept as it is.
    const isWaitKnown = v.is(WaitingFormat, waitingJson);
    return {
      ...plain,
      keyId: key,
      entries: new Map(known.map((id) => [id, parseEntry(sources[id])])),
      missing: missing.filter(isSourceId),
      waiting: isWaitKnown ? waitingJson : undefined,
      history: notes,
      unknown: {
        fields: unknownIn(raw, (name) => Object.hasOwn(Format.entries, name)),
        sources: unknownIn(sources, isSourceId),
        missing: missing.filter((id) => !isSourceId(id)),
        waiting: isWaitKnown ? undefined : waitingJson,
      },
    };
  } catch {
    return undefined;
  }
}

function unknownIn(object: object, isKnown: (name: string) => boolean): object | undefined {
  const rest = Object.fromEntries(Object.entries(object).filter(([name]) => !isKnown(name)));
  // A value that nests too deeply to be written back throws here, and not in the middle of a write.
  return Object.keys(rest).length > 0 ? (JSON.parse(JSON.stringify(rest)) as object) : undefined;
}

const EntryFormat = text(/^[0-9a-f]{16}(?: [^ ]*){0,513}$/);
const KeyPatterns = v.array(text(isKeyPattern));

function parseEntry(value: unknown): Entry {
  const [digest = '', ...scope] = v.parse(EntryFormat, value).split(' ');
  const keys = (sign: string) =>
    v.parse(
      KeyPatterns,
      scope.flatMap((word) => (word.startsWith(sign) ? word.slice(1) : [])),
    );
  const entry = { digest, extra: keys('+'), ignored: keys('-'), matched: scope.includes('~') };
  return scope.includes('^') ? { ...entry, reloaded: true } : entry;
}
