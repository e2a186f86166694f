// A maker is a resource from which an operator makes a Secret, such as a Certificate.
import { at, type Json } from '../base/json.js';
import type { KubeObject } from '../base/objects.js';
import type { SourceKind } from '../sources/kinds.js';

/** What a maker's manifest tells of the source that is made from it. */
export interface Made {
  kind: SourceKind;
  name: string;
  /** Set if that is not the maker's own. */
  namespace?: string;
  /** The keys that the manifest names. A key's value may change when its entry here does. */
  keys: ReadonlyMap<string, Json>;
  /** The operator may write other keys too. */
  hasUnknownKeys: boolean;
  /** Keys that others have written stay in the source. */
  isShared: boolean;
  /** The source is deleted with its maker, or when that names another. */
  isOwned: boolean;
  /** Matches the paths, as `diff` prints them, whose change does not affect every value. */
  inert: RegExp;
}

/** Whether the operator has written the source for the maker as it is now. */
export interface Sync {
  isSynced: boolean;
  /** The reason of the condition that says no. Never its message, which could quote a value. */
  reason?: string;
  /** Why `isSynced` does not show that the latest change has arrived. */
  caveat?: string;
}

export interface MakerRow {
  group: string;
  kind: string;
  resource: string;
  shortNames: readonly string[];
  /** Undefined if it makes no ConfigMap or Secret. */
  makes(object: KubeObject): Made | undefined;
  sync(object: KubeObject): Sync;
}

/** A field that is a string and not empty. Manifests are not validated, so any field may be anything. */
export function textAt(value: unknown, ...path: string[]): string | undefined {
  const found = at(value, ...path);
  return typeof found === 'string' && found !== '' ? found : undefined;
}

export function listAt(value: unknown, ...path: string[]): Json[] {
  const found = at(value, ...path);
  return Array.isArray(found) ? found : [];
}

export const conditionOf = (object: KubeObject, type: string) =>
  listAt(object, 'status', 'conditions').find((each) => at(each, 'type') === type);

/** Synced if the condition is true, and `isCurrent` says that the status is about this generation. */
export function syncBy(condition: Json | undefined, isCurrent: boolean): Sync {
  const status = at(condition, 'status');
  if (status === 'False')
    return { isSynced: false, reason: textAt(condition, 'reason') ?? 'Failed' };
  return { isSynced: status === 'True' && isCurrent };
}

/** A Secret that belongs to its maker alone, and of whose keys nothing is known. */
export const madeSecret = (name: string | undefined, rest: Partial<Made> = {}): Made | undefined =>
  name === undefined
    ? undefined
    : {
        kind: 'secret',
        name,
        keys: new Map(),
        hasUnknownKeys: true,
        isShared: false,
        isOwned: true,
        inert: /^metadata\b/,
        ...rest,
      };
