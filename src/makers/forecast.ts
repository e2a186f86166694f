// What a change to a maker would do to its Secret. No manifest has the new values, so a key that may
// change gets a digest that no value has.
import { isDeepStrictEqual } from 'node:util';
import type { Source } from '../sources/source.js';
import type { Made } from './maker.js';

/** A maker's part in one source, as it is and as it would be. Undefined where it has none. */
export interface MakerChange {
  /** Such as `externalsecret/db`. */
  maker: string;
  before: Made | undefined;
  after: Made | undefined;
  /** The paths in which the maker's manifest differs from the live object. */
  paths: readonly string[];
}

const [ASSUMED, NEW] = ['assumed', 'new'];
/** Stands for the keys of a source of which none is known. */
const ANY_KEY = '*';

const withValues = (
  source: Source | null,
  values: Iterable<readonly [string, string]>,
): Source => ({
  ...(source ?? { version: '', immutable: false, writtenAt: 0, annotations: {}, binary: [] }),
  values: new Map(values),
});

/** A source that may not be read. It is taken to have the keys that a reader names, unless its maker rules that out. */
export function assumedSource({ before }: MakerChange, named: readonly string[]): Source {
  const others =
    !before || before.hasUnknownKeys ? [...named, ANY_KEY] : before.isShared ? named : [];
  return withValues(
    null,
    [...(before?.keys.keys() ?? []), ...others].map((key) => [key, ASSUMED]),
  );
}

const changesEveryKey = ({ before, after, paths }: MakerChange) =>
  !before || paths.some((path) => !after?.inert.test(path));

function mayChange(change: MakerChange, key: string): boolean {
  const [old, next] = [change.before?.keys, change.after?.keys];
  if (changesEveryKey(change) || old?.has(key) !== next?.has(key)) return true;
  return change.paths.length > 0 && !isDeepStrictEqual(old?.get(key), next?.get(key));
}

/** Whether the source may become another. */
export function affectsSource(change: MakerChange): boolean {
  const { before, after } = change;
  if (!after) return before?.isOwned === true;
  const keys = [ANY_KEY, ...(before?.keys.keys() ?? []), ...after.keys.keys()];
  return keys.some((key) => mayChange(change, key));
}

/**
 * A source before and after its operator has synced, for a reader that names these keys. Null is
 * absent. A key that can only be assumed is in both, so that it counts as no change.
 */
export function forecast(change: MakerChange, source: Source | null, named: readonly string[]) {
  const { before: old, after: made } = change;
  if (!made) return { before: source, after: old?.isOwned ? null : source };
  const present = source?.values ?? new Map<string, string>();
  const unknown = [...(present.size > 0 ? present.keys() : [ANY_KEY]), ...named];
  const written = [...made.keys.keys(), ...(made.hasUnknownKeys ? unknown : [])].map(
    (key) => [key, mayChange(change, key) ? NEW : (present.get(key) ?? ASSUMED)] as const,
  );
  const assumed = written.filter(([, digest]) => digest === ASSUMED);
  const before = assumed.length > 0 ? withValues(source, [...present, ...assumed]) : source;
  if (!affectsSource(change)) return { before, after: before };
  const kept = [...present].filter(([key]) => made.isShared && !old?.keys.has(key));
  return { before, after: withValues(source, [...kept, ...written]) };
}
