// Which keys of a source changed, and who changed them. The record keeps no key's name: only a print
// of each key with its value. A key whose print is not among the old ones has changed or is new.
import {
  digestDependency,
  namedKeys,
  visibleValues,
  watchesEveryKey,
  type Dependency,
} from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import { covers } from '../sources/large.js';
import type { Source, SourceId } from '../sources/source.js';
import { writersOfKeys } from '../sources/writers.js';
import type { Change, Notes } from './notes-format.js';
import type { WorkloadRecord } from './record.js';
import type { Facts, CurrentConfig } from './config.js';
import { WorkloadUpdate } from './update.js';

const PRINT_LENGTH = 3;
/** A record has room for this many keys' prints, and a few more for each source. */
const MAX_PRINTS = 100;
const PRINTS_A_SOURCE = 4;
export const MAX_NAMED = 10;

/** A source's prints go under the start of its digest, which is shorter than its id. */
const labelOf = (digest: string) => digest.slice(0, 6);

/** Where a single key is watched, it needs no print. */
function onlyKey(dependency: Dependency): string | undefined {
  const [only, another] = watchesEveryKey(dependency) ? [] : namedKeys(dependency);
  return another === undefined ? only : undefined;
}

/** A print for each watched key, by key. Undefined if there are too many. */
function printsOf(key: HashKey, dependency: Dependency, source: Source | null) {
  const isWhole = watchesEveryKey(dependency);
  if (isWhole && source?.narrowed) return undefined;
  const values = visibleValues(dependency, source);
  const names = isWhole ? [...values.keys()] : namedKeys(dependency);
  if (names.length > MAX_PRINTS) return undefined;
  const print = (name: string) => {
    // A value's digest is keyed, and covers the name of its key.
    const digest = values.get(name) ?? key.digest('absent', [dependency.id, name]);
    return Buffer.from(digest.slice(0, 6), 'hex').toString('base64url').slice(0, PRINT_LENGTH);
  };
  return new Map(names.map((name) => [name, print(name)]));
}

/** The prints that go with a record's digests. */
export function printsFor(
  update: WorkloadUpdate,
  { key, sources }: Facts,
  current: CurrentConfig,
  after: WorkloadRecord,
  old: Notes['prints'] = {},
): Notes['prints'] {
  const all: [string, string][] = [];
  let room = (MAX_PRINTS + PRINTS_A_SOURCE * after.entries.size) * PRINT_LENGTH;
  for (const [id, { digest }] of after.entries) {
    const source = sources.get(id) ?? null;
    const fresh = () => {
      const dependency = update.selection.dependency(id, source);
      if ('reason' in dependency || current.entries.get(id)?.digest !== digest) return undefined;
      const prints = onlyKey(dependency) ? undefined : printsOf(key, dependency, source);
      return prints && [...prints.values()].sort().join('');
    };
    const prints = old[labelOf(digest)] ?? fresh();
    if (prints === undefined || prints.length > room) continue;
    room -= prints.length;
    all.push([labelOf(digest), prints]);
  }
  return all.length > 0 ? Object.fromEntries(all) : undefined;
}

/** The recorded sources whose values have changed. Reading other keys of one is no such change. */
export function changesSince(
  update: WorkloadUpdate,
  { key, sources }: Facts,
  current: CurrentConfig,
  before: WorkloadRecord,
  prints: Notes['prints'] = {},
): Map<SourceId, Change> {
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
    changes.set(
      id,
      describeChange(keysChanged(key, recorded, source, prints[labelOf(digest)]), source),
    );
  }
  return changes;
}

function keysChanged(key: HashKey, recorded: Dependency, source: Source | null, old?: string) {
  const only = onlyKey(recorded);
  if (only) return { keys: [only], removed: false };
  const prints = printsOf(key, recorded, source);
  if (old === undefined || !prints) return undefined;
  const had = new Set(old.match(new RegExp(`.{${PRINT_LENGTH}}`, 'g')));
  const keys = [...prints].filter(([, print]) => !had.has(print)).map(([name]) => name);
  return { keys, removed: prints.size < had.size };
}

function describeChange(found: ReturnType<typeof keysChanged>, source: Source | null): Change {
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
