import { unixTime } from '../base/duration.js';
import { at } from '../base/json.js';
import type { ObjectMeta } from '../base/objects.js';
import { valueFields, type SourceKind } from './kinds.js';

/** A field manager that has set values of a source, such as `helm` or `kubectl-edit`. */
export interface Writer {
  manager: string;
  /** When the manager last wrote to the source, in Unix seconds. Its keys may be older. */
  at: number;
  /** The keys that the manager owns. Undefined if there are too many to cache. */
  keys: string[] | undefined;
}

const MAX_KEYS = 100;

/** The managers that own a source's values, according to `managedFields`. Newest first. */
export function writersOf(kind: SourceKind, metadata: ObjectMeta | undefined): Writer[] {
  const writers = (metadata?.managedFields ?? []).flatMap(({ manager = '', time, fieldsV1 }) => {
    const keys = valueFields(kind)
      .flatMap(([field]) => Object.keys(at(fieldsV1, `f:${field}`) ?? {}))
      .flatMap((name) => (name.startsWith('f:') ? name.slice(2) : []));
    if (keys.length === 0) return [];
    return { manager, at: unixTime(time), keys: keys.length > MAX_KEYS ? undefined : keys };
  });
  return writers.sort((a, b) => b.at - a.at);
}

/** The last writer of each of these keys, newest first. Undefined if any key has no owner. */
export function writersOfKeys(writers: readonly Writer[], keys: readonly string[]) {
  const last = keys.map((key) => writers.find((each) => each.keys?.includes(key) ?? true));
  if (keys.length === 0 || last.includes(undefined)) return undefined;
  return writers.filter((each) => last.includes(each));
}
