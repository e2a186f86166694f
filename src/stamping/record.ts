import { MAX_ENTRIES } from '../base/annotations.js';
import { isObject } from '../base/json.js';
import { isAnnotationName } from '../base/names.js';
import type { Progress } from '../kinds/progress.js';
import { WAIT_REASONS, type Waiting } from '../pacing/deferral.js';
import { withProgress, type Rollout } from '../pacing/rollout.js';
import type { Scope } from '../sources/dependency.js';
import { isKeyPattern } from '../sources/lists.js';
import { isSourceId, type SourceId } from '../sources/source.js';

const VERSION = 1;

/** A source's digest, with the scope under which it was taken. */
export interface Entry extends Scope {
  digest: string;
}

/** A revision whose stamp is not the one that its config would get today, as after adoption. */
export interface Earlier {
  /** Digests of its pod template and of the config that it ran. */
  template: string;
  config: string;
  stamp?: string;
}

/** The value of the `confighash.dev/sources` annotation. docs/how-it-works.md gives its format. */
export interface WorkloadRecord {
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
  /** What the record was made for: the namespace, and a digest of the pod template. */
  namespace?: string;
  template?: string;
  /** A digest of the config that the workload last ran healthily, if that isn't the recorded one. */
  good?: string;
  earlier?: Earlier;
  rollout?: Rollout;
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

export function formatRecord(record: WorkloadRecord): string {
  const { keyId, annotation, waiting, namespace, template, good, earlier, rollout, unknown } =
    record;
  const list = <T>(items: T[]) => (items.length > 0 ? items : undefined);
  const entries = [...record.entries].sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify({
    v: VERSION,
    key: keyId,
    annotation,
    sources: {
      ...Object.fromEntries(entries.map(([id, entry]) => [id, formatEntry(entry)])),
      ...unknown.sources,
    },
    missing: list([...record.missing, ...(unknown.missing ?? [])]),
    rolls: list(record.rolls),
    cause: list(record.cause),
    waiting: waiting ? orderedWaiting(waiting) : unknown.waiting,
    ...{ namespace, template, good, earlier, rollout },
    ...unknown.fields,
  });
}

function formatEntry({ digest, extra, ignored, matched }: Entry): string {
  const scope = [...extra.map((key) => `+${key}`), ...ignored.map((key) => `-${key}`)];
  return [digest, ...scope, ...(matched ? ['~'] : [])].join(' ');
}

function orderedWaiting(waiting: Waiting): object {
  const { reason, since, sources, until, by, change, released, adopt, unknown } = waiting;
  return { reason, since, sources, until, by, change, released, adopt, ...unknown };
}

/** Undefined if the text is not a record of a known version. */
export function parseRecord(text: string | undefined): WorkloadRecord | undefined {
  return attempt(text, () => {
    const { v, key, annotation, sources, missing, rolls, cause, waiting, ...rest } = object(
      JSON.parse(text ?? ''),
    );
    const { namespace, template, good, earlier, rollout, ...fields } = rest;
    expect(v === VERSION);
    const entries = Object.entries(object(sources));
    const absent = array(missing ?? [], word);
    const known = optional(waiting, parseWaiting);
    const unknown = {
      fields: unlessEmpty(fields),
      sources: unlessEmpty(Object.fromEntries(entries.filter(([id]) => !isSourceId(id)))),
      missing: absent.filter((id) => !isSourceId(id)),
      waiting: known ? undefined : optional(waiting, object),
    };
    return {
      keyId: string(key, (id) => /^[0-9a-f]{12}$/.test(id)),
      annotation: optional(annotation, (name) => string(name, isAnnotationName)),
      entries: new Map(
        entries.flatMap(([id, entry]) =>
          isSourceId(id) ? [[id, parseEntry(entry)] as const] : [],
        ),
      ),
      missing: absent.filter(isSourceId),
      rolls: array(rolls ?? [], time),
      cause: array(cause ?? [], word),
      waiting: known,
      // These may be lost without harm, so a bad one doesn't spoil the record.
      namespace: attempt(namespace, word),
      template: attempt(template, word),
      good: attempt(good, word),
      earlier: attempt(earlier, parseEarlier),
      rollout: attempt(rollout, parseRollout),
      unknown,
    };
  });
}

function parseEntry(value: unknown): Entry {
  const [digest, ...scope] = string(value).split(' ');
  expect(scope.length <= 2 * MAX_ENTRIES + 1);
  const keys = (sign: string) =>
    scope.filter((word) => word.startsWith(sign)).map((w) => string(w.slice(1), isKeyPattern));
  return {
    digest: string(digest, (text) => /^[0-9a-f]{16}$/.test(text)),
    extra: keys('+'),
    ignored: keys('-'),
    matched: scope.includes('~'),
  };
}

/** Undefined if it waits for a reason, or only for sources, that this release doesn't know. */
function parseWaiting(value: unknown): Waiting | undefined {
  const { reason, since, sources, until, by, change, released, adopt, ...unknown } = object(value);
  const known = WAIT_REASONS.find((each) => each === reason);
  if (!known) return undefined;
  const ids = array(sources, word);
  if (ids.length > 0 && !ids.some(isSourceId)) return undefined;
  return {
    reason: known,
    since: time(since),
    sources: ids,
    until: optional(until, time),
    by: optional(by, word),
    change: optional(change, word),
    released: optional(released, time),
    adopt: adopt === true || undefined,
    unknown: unlessEmpty(unknown),
  };
}

function parseEarlier(value: unknown): Earlier {
  const { template, config, stamp } = object(value);
  return { template: word(template), config: word(config), stamp: optional(stamp, word) };
}

function parseRollout(value: unknown): Rollout {
  const { at, sources, ended } = object(value);
  expect(ended === undefined || ended === 'complete' || ended === 'idle');
  return { at: time(at), sources: array(sources, word), ended };
}

function attempt<T>(value: unknown, parse: (value: unknown) => T): T | undefined {
  try {
    return optional(value, parse);
  } catch {
    return undefined;
  }
}

/** It also throws for a value that nests too deeply to be written back. */
const unlessEmpty = (fields: object) => (JSON.stringify(fields) === '{}' ? undefined : fields);

function expect(condition: boolean): asserts condition {
  if (!condition) throw new SyntaxError('not a record');
}

function object(value: unknown): Record<string, unknown> {
  expect(isObject(value));
  return value;
}

function array<T>(value: unknown, item: (value: unknown) => T): T[] {
  expect(Array.isArray(value));
  return value.map(item);
}

function string(value: unknown, valid: (text: string) => boolean = () => true): string {
  expect(typeof value === 'string' && valid(value));
  return value;
}

function time(value: unknown): number {
  expect(typeof value === 'number' && Number.isInteger(value) && value >= 0 && value < 2 ** 36);
  return value;
}

const word = (value: unknown) => string(value, (text) => /^[!-~]{1,600}$/.test(text));
const optional = <T>(value: unknown, parse: (value: unknown) => T) =>
  value === undefined ? undefined : parse(value);
