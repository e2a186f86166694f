import * as v from 'valibot';
import { Time } from '../base/format.js';
import { isAnnotationName } from '../base/names.js';
import type { Progress } from '../kinds/progress.js';
import { WAIT_REASONS, type Waiting } from '../pacing/deferral.js';
import { withProgress, type Rollout } from '../pacing/rollout.js';
import { PinsFormat } from '../pinning/pins.js';
import type { Scope } from '../sources/dependency.js';
import { isKeyPattern } from '../sources/lists.js';
import { isSourceId, type SourceId } from '../sources/source.js';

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
  detail: dispensable(v.picklist(['pause-period', 'unstable'])),
});

const Format = v.looseObject({
  v: v.literal(1),
  key: text(/^[0-9a-f]{12}$/),
  /** Where the stamp is, if not under its default name. */
  annotation: v.optional(text(isAnnotationName)),
  sources: v.record(v.string(), v.unknown()),
  missing: v.nullish(Words, []),
  /** When recent rolls for config happened, oldest first. */
  rolls: v.nullish(v.array(Time), []),
  /** The sources behind the last roll. Empty once someone else has changed the pod template. */
  cause: v.nullish(Words, []),
  waiting: v.optional(v.looseObject({})),
  /** What the record was made for: the namespace, and a digest of the pod template. */
  namespace: dispensable(Word),
  template: dispensable(Word),
  /** A digest of the config that the workload last ran healthily, if that isn't the recorded one. */
  good: dispensable(Word),
  /** A revision whose stamp is not the one that its config would get today, as after adoption. */
  earlier: dispensable(v.object({ template: Word, config: Word, stamp: v.optional(Word) })),
  rollout: dispensable(
    v.object({ at: Time, sources: Words, ended: v.optional(v.picklist(['complete', 'idle'])) }),
  ),
  /** The pins that a rollback puts back: the last with which its pods were healthy. */
  back: dispensable(PinsFormat),
  /** When config was last taken back. An undo that is newer has passed while the webhook was down. */
  undone: dispensable(Time),
  /** For SecretProviderClasses: when its pods began to start, and how many rolls in a row came quickly. */
  rotation: dispensable(v.object({ since: Time, quick: v.optional(Time) })),
  /** Read only where they are needed, by `notesOf`. */
  notes: v.optional(v.unknown()),
});
type Stored = v.InferOutput<typeof Format>;

/** A source's digest, with the scope under which it was taken. */
export interface Entry extends Scope {
  digest: string;
}

/** The value of the `confighash.dev/sources` annotation. docs/reference/how-it-works.md gives its format. */
export interface WorkloadRecord
  extends
    Pick<Stored, 'rolls' | 'cause'>,
    Partial<
      Pick<
        Stored,
        | 'annotation'
        | 'namespace'
        | 'template'
        | 'good'
        | 'earlier'
        | 'rollout'
        | 'back'
        | 'undone'
        | 'rotation'
        | 'notes'
      >
    > {
  keyId: string;
  entries: Map<SourceId, Entry>;
  missing: SourceId[];
  waiting?: Waiting;
  /** What a newer release wrote. It is written back as it is. */
  unknown: { fields?: object; sources?: object; missing?: string[]; waiting?: object };
}

export function emptyRecord(keyId: string): WorkloadRecord {
  return { keyId, entries: new Map(), missing: [], rolls: [], cause: [], unknown: {} };
}

/** The last rollout for config. Older releases, and rolls outside waves, note only time and cause. */
export function rolloutOf(
  record: WorkloadRecord | undefined,
  progress: Progress,
): Rollout | undefined {
  if (record?.rollout) return withProgress(record.rollout, progress);
  const at = record?.rolls.at(-1);
  if (at === undefined || !record?.cause.length) return undefined;
  return withProgress(
    { at, sources: record.cause, ended: progress.frozen ? 'idle' : undefined },
    progress,
  );
}

const WAITING_ORDER = Object.fromEntries(
  Object.keys(WaitingFormat.entries).map((name) => [name, undefined]),
);

export function formatRecord(record: WorkloadRecord): string {
  const { keyId, annotation, waiting, namespace, template, good, earlier, rollout, unknown } =
    record;
  const list = <T>(items: T[]) => (items.length > 0 ? items : undefined);
  const entries = [...record.entries].sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify({
    v: 1,
    key: keyId,
    annotation,
    sources: {
      ...Object.fromEntries(entries.map(([id, entry]) => [id, formatEntry(entry)])),
      ...unknown.sources,
    },
    missing: list([...record.missing, ...(unknown.missing ?? [])]),
    rolls: list(record.rolls),
    cause: list(record.cause),
    waiting: waiting ? { ...WAITING_ORDER, ...waiting } : unknown.waiting,
    ...{
      namespace,
      template,
      good,
      earlier,
      rollout,
      back: record.back,
      undone: record.undone,
      rotation: record.rotation,
      notes: record.notes,
    },
    ...unknown.fields,
  });
}

function formatEntry({ digest, extra, ignored, matched }: Entry): string {
  const scope = [...extra.map((key) => `+${key}`), ...ignored.map((key) => `-${key}`)];
  return [digest, ...scope, ...(matched ? ['~'] : [])].join(' ');
}

/** Undefined if the text is not a record of a known version. */
export function parseRecord(json: string | undefined): WorkloadRecord | undefined {
  if (json === undefined) return undefined;
  try {
    const stored = v.parse(Format, JSON.parse(json));
    const {
      sources,
      missing,
      annotation,
      rolls,
      cause,
      namespace,
      template,
      good,
      earlier,
      rollout,
    } = stored;
    const known = Object.keys(sources).filter(isSourceId);
    const waitingJson = unknownIn(stored.waiting ?? {}, () => false);
    // A wait for a reason, or only for sources, that this release doesn't know is kept as it is.
    const waiting = v.is(WaitingFormat, waitingJson) ? waitingJson : undefined;
    const unknown = {
      fields: unknownIn(stored, (name) => Object.hasOwn(Format.entries, name)),
      sources: unknownIn(sources, isSourceId),
      missing: missing.filter((id) => !isSourceId(id)),
      waiting: waiting ? undefined : waitingJson,
    };
    return {
      ...{
        annotation,
        rolls,
        cause,
        waiting,
        namespace,
        template,
        good,
        earlier,
        rollout,
        unknown,
      },
      keyId: stored.key,
      back: stored.back,
      undone: stored.undone,
      rotation: stored.rotation,
      notes: stored.notes,
      entries: new Map(known.map((id) => [id, parseEntry(sources[id])])),
      missing: missing.filter(isSourceId),
    };
  } catch {
    return undefined;
  }
}

function unknownIn(object: object, isKnown: (name: string) => boolean): object | undefined {
  const rest = Object.fromEntries(Object.entries(object).filter(([name]) => !isKnown(name)));
  // The round trip throws now for a value that nests too deeply to be written back.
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
  return { digest, extra: keys('+'), ignored: keys('-'), matched: scope.includes('~') };
}
