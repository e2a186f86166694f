import { unixTime } from '../base/duration.js';
import { at } from '../base/json.js';
import type { ObjectMeta } from '../base/objects.js';
import { valueFields, type SourceKind } from './kinds.js';

/** A field manager that has set values of a source, such as `helm` or `kubectl-edit`. */
export interface Writer {
  manager: string;
  /** When it last wrote to the source, in Unix seconds. Its values are no newer than that. */
  at: number;
  /** The keys that it set. Undefined if they are too many to keep. */
  keys: string[] | undefined;
}

const MAX_KEYS = 100;

/** Who set a source's values, latest first. The metadata alone tells that. */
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

/** The last writer of each of these keys, latest first. Undefined if one of the keys has none. */
export function writersOfKeys(writers: readonly Writer[], keys: readonly string[]) {
  const last = keys.map((key) => writers.find((each) => each.keys?.includes(key) ?? true));
  if (keys.length === 0 || last.includes(undefined)) return undefined;
  return writers.filter((each) => last.includes(each));
}
