import { MAX_ENTRIES } from '../base/annotations.js';
import { isAnnotationName } from '../base/names.js';
import type { Scope } from '../sources/dependency.js';
import { isKeyPattern } from '../sources/lists.js';
import { isSourceId, type SourceId } from '../sources/source.js';

const VERSION = 1;

export const WAIT_REASONS = [
  'missing',
  'hold',
  'window',
  'min-interval',
  'flap',
  'queue',
  'halted',
] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

/** A roll that is owed and deferred. Times are Unix seconds. */
export interface Waiting {
  reason: WaitReason;
  since: number;
  /** The sources that had changed when the wait began. */
  sources: SourceId[];
  until?: number;
  /** When halted: the workload whose rollout failed, and a digest of the config that is held. */
  by?: string;
  change?: string;
  /** When a person last lifted a halt. */
  released?: number;
  /** The roll is owed to `--adopt restart` rather than to a change. */
  adopt?: true;
}

/** A source's digest, with the scope under which it was taken. */
export interface Entry extends Scope {
  digest: string;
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
  cause: SourceId[];
  waiting?: Waiting;
}

export function emptyRecord(keyId: string): WorkloadRecord {
  return { keyId, entries: new Map(), missing: [], rolls: [], cause: [] };
}

export function formatRecord(record: WorkloadRecord): string {
  const list = <T>(items: T[]) => (items.length > 0 ? items : undefined);
  const entries = [...record.entries].sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify({
    v: VERSION,
    key: record.keyId,
    annotation: record.annotation,
    sources: Object.fromEntries(entries.map(([id, entry]) => [id, formatEntry(entry)])),
    missing: list(record.missing),
    rolls: list(record.rolls),
    cause: list(record.cause),
    waiting: record.waiting && orderedWaiting(record.waiting),
  });
}

function formatEntry({ digest, extra, ignored, matched }: Entry): string {
  const scope = [...extra.map((key) => `+${key}`), ...ignored.map((key) => `-${key}`)];
  return [digest, ...scope, ...(matched ? ['~'] : [])].join(' ');
}

function orderedWaiting(waiting: Waiting): Waiting {
  const { reason, since, sources, until, by, change, released, adopt } = waiting;
  return { reason, since, sources, until, by, change, released, adopt };
}

/** Undefined if the text is not a record of a known version. Unknown fields are skipped. */
export function parseRecord(text: string | undefined): WorkloadRecord | undefined {
  if (text === undefined) return undefined;
  try {
    const json = object(JSON.parse(text));
    if (json.v !== VERSION) return undefined;
    const sources = Object.entries(object(json.sources));
    return {
      keyId: string(json.key, (id) => /^[0-9a-f]{12}$/.test(id)),
      annotation: optional(json.annotation, (name) => string(name, isAnnotationName)),
      entries: new Map(sources.map(([id, entry]) => [sourceId(id), parseEntry(entry)])),
      missing: array(json.missing ?? [], sourceId),
      rolls: array(json.rolls ?? [], time),
      cause: array(json.cause ?? [], sourceId),
      waiting: optional(json.waiting, parseWaiting),
    };
  } catch {
    return undefined;
  }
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

function parseWaiting(value: unknown): Waiting {
  const json = object(value);
  const word = (field: unknown) => string(field, (text) => /^[!-~]{1,128}$/.test(text));
  const reason = WAIT_REASONS.find((known) => known === json.reason);
  expect(reason !== undefined);
  return {
    reason,
    since: time(json.since),
    sources: array(json.sources, sourceId),
    until: optional(json.until, time),
    by: optional(json.by, word),
    change: optional(json.change, word),
    released: optional(json.released, time),
    adopt: json.adopt === true || undefined,
  };
}

function expect(condition: boolean): asserts condition {
  if (!condition) throw new SyntaxError('not a record');
}

function object(value: unknown): Record<string, unknown> {
  expect(typeof value === 'object' && value !== null && !Array.isArray(value));
  return value as Record<string, unknown>;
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

const sourceId = (value: unknown) => string(value, isSourceId) as SourceId;
const optional = <T>(value: unknown, parse: (value: unknown) => T) =>
  value === undefined ? undefined : parse(value);
