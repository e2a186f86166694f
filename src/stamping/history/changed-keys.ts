// Which keys of a source changed, and who changed them. The record names no key: it keeps a short
// fingerprint of each key with its value. A key whose fingerprint is not among them has changed.
import {
  digestDependency,
  namedKeys,
  visibleValues,
  watchesEveryKey,
  type Dependency,
} from '../../sources/dependency.js';
import type { HashKey } from '../../sources/key.js';
import { covers } from '../../sources/large.js';
import type { Source, SourceId } from '../../sources/source.js';
import { writersOfKeys } from '../../sources/writers.js';
import type { DecisionContext } from '../context.js';
import { versionForLog, type Change, type RecordHistory } from '../record/history.js';
import type { WorkloadRecord } from '../record/record.js';
import { WorkloadUpdate } from '../update.js';

const FINGERPRINT_LENGTH = 3;
/** A record has room for this many keys' fingerprints, and a few more for each source. */
const MAX_FINGERPRINTS = 100;
const EXTRA_PER_SOURCE = 4;
export const MAX_NAMED = 10;

/** A source's fingerprints go under the start of its digest, which is shorter than its id. */
const labelOf = (digest: string) => digest.slice(0, 6);

/** Where a single key is watched, it needs no fingerprint. */
function onlyKey(dependency: Dependency): string | undefined {
  const [only, another] = watchesEveryKey(dependency) ? [] : namedKeys(dependency);
  return another === undefined ? only : undefined;
}

/** A fingerprint for each watched key, by key. Undefined if there are too many. */
function fingerprintsOf(key: HashKey, dependency: Dependency, source: Source | null) {
  const isWhole = watchesEveryKey(dependency);
  if (isWhole && source?.narrowed) return undefined;
  const values = visibleValues(dependency, source);
  const names = isWhole ? [...values.keys()] : namedKeys(dependency);
  if (names.length > MAX_FINGERPRINTS) return undefined;
  const fingerprint = (name: string) => {
    // A value's digest is keyed, and covers the name of its key.
    const digest = values.get(name) ?? key.digest('absent', [dependency.id, name]);
    return Buffer.from(digest.slice(0, 6), 'hex')
      .toString('base64url')
      .slice(0, FINGERPRINT_LENGTH);
  };
  return new Map(names.map((name) => [name, fingerprint(name)]));
}

/** The fingerprints that go with a record's digests. */
export function keyFingerprintsFor(
  { update, facts: { key, sources }, current, before }: DecisionContext,
  after: WorkloadRecord,
): RecordHistory['keyFingerprints'] {
  const old = before.history?.keyFingerprints ?? {};
  const all: [string, string][] = [];
  let room = (MAX_FINGERPRINTS + EXTRA_PER_SOURCE * after.entries.size) * FINGERPRINT_LENGTH;
  for (const [id, { digest }] of after.entries) {
    const source = sources.get(id) ?? null;
    const fresh = () => {
      const dependency = update.selection.dependency(id, source);
      if ('reason' in dependency || current.entries.get(id)?.digest !== digest) return undefined;
      const fingerprints = onlyKey(dependency)
        ? undefined
        : fingerprintsOf(key, dependency, source);
      return fingerprints && [...fingerprints.values()].sort().join('');
    };
    const fingerprints = old[labelOf(digest)] ?? fresh();
    if (fingerprints === undefined || fingerprints.length > room) continue;
    room -= fingerprints.length;
    all.push([labelOf(digest), fingerprints]);
  }
  return all.length > 0 ? Object.fromEntries(all) : undefined;
}

/** The recorded sources whose values have changed. Reading other keys of one is no such change. */
export function changesSince(context: DecisionContext): Map<SourceId, Change> {
  const { update, current, before } = context;
  const { key, sources } = context.facts;
  const fingerprints = before.history?.keyFingerprints ?? {};
  const { stored, settings } = update;
  const suspects = [...before.entries]
    .filter(([id, { digest }]) => sources.has(id) && current.entries.get(id)?.digest !== digest)
    .map(([id]) => id);
  if (!stored || suspects.length === 0) return new Map();
  const changes = new Map<SourceId, Change>();
  for (const recorded of WorkloadUpdate.unchanged(stored, settings).recordedDependencies()) {
    const { id, digest } = recorded;
    const source = sources.get(id) ?? null;
    if (!suspects.includes(id) || !covers(source, recorded)) continue;
    if ((digestDependency(key, stored.namespace, recorded, source) ?? digest) === digest) continue;
    const found = keysChanged(key, recorded, source, fingerprints[labelOf(digest)]);
    changes.set(id, { ...describeWrite(found, source), ...versionForLog(settings, source) });
  }
  return changes;
}

function keysChanged(key: HashKey, recorded: Dependency, source: Source | null, old?: string) {
  const only = onlyKey(recorded);
  if (only) return { keys: [only], removed: false };
  const fingerprints = fingerprintsOf(key, recorded, source);
  if (old === undefined || !fingerprints) return undefined;
  const had = new Set(old.match(new RegExp(`.{${FINGERPRINT_LENGTH}}`, 'g')));
  const keys = [...fingerprints]
    .filter(([, fingerprint]) => !had.has(fingerprint))
    .map(([name]) => name);
  return { keys, removed: fingerprints.size < had.size };
}

/** When some keys of a source were set, and by whom. `found` is undefined if the keys are not known. */
export function describeWrite(
  found: ReturnType<typeof keysChanged>,
  source: Source | null,
): Change {
  const all = source?.origin?.writers ?? [];
  const set = found?.keys.filter((name) => source?.values.has(name));
  // Removing a key leaves no trace of who did it.
  const writers = set ? writersOfKeys(all, set) : all.slice(0, 1);
  const { keys = [], removed = false } = found ?? {};
  return {
    at: writers?.[0]?.at,
    by: writers?.length
      ? [...new Set(writers.map(({ manager }) => manager))].slice(0, 3)
      : undefined,
    keys: keys.length > 0 ? keys.slice(0, MAX_NAMED) : undefined,
    more: removed || keys.length > MAX_NAMED || undefined,
  };
}
