import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../base/group.js';
import { at, isObject, type Json, type JsonObject } from '../base/json.js';
import { ADDED_ENTRIES, meansUnset, successorOf, unpublishedDefault } from './built-ins.js';
import { fieldStep, itemStep, keyOf, type FieldSet } from './fields.js';
import { canonical } from './manifest-hash.js';
import type { Ownership } from './ownership.js';
import { sameScalar } from './scalars.js';
import type { Schema } from './schema.js';

export interface Difference {
  /**
   * `removed`: the field was applied before, and is no longer declared. `surplus`: an undeclared
   * built-in field with no known default is set inside an atomic value.
   */
  kind: 'changed' | 'removed' | 'surplus';
  path: string;
  /** The `managedFields` path that shows who made the change. Undefined for an absence or an order. */
  owned: readonly string[] | undefined;
  /** Set if a declared field is absent: its `managedFields` path, and whether it is feature-gated. */
  absent?: { steps: readonly string[]; isGated: boolean };
  /** The field is absent, and the manifest has it as a null in a map. */
  isNull?: boolean;
  /** For a deprecated alias: the field that overrides it, and whether the manifest sets that. */
  successor?: { steps: readonly string[]; isDeclared: boolean };
}

/** The current position in the walk over the declared and the live object. */
interface Cursor {
  path: string;
  steps: readonly string[];
  schema: Schema;
  /** Inside an atomic value, which an apply replaces whole. `steps` stops at that value. */
  atomic: boolean;
  inMap?: boolean;
  claimed: FieldSet;
  others: FieldSet;
  /** `claimed` includes server defaults, so it doesn't prove that a built-in field was declared. */
  includesDefaults: boolean;
}

/** What a forced server-side apply of `declared` would change in `live`. */
export function findDifferences(
  declared: JsonObject,
  live: JsonObject,
  schema: Schema,
  { claimed, others, includesDefaults }: Pick<Ownership, 'claimed' | 'others' | 'includesDefaults'>,
): Difference[] {
  const root = { path: '', steps: [], schema, atomic: false, claimed, others, includesDefaults };
  return compareObjects(declared, live, root);
}

export const fieldPath = (parent: string, name: string) =>
  /^[\w-]+$/.test(name) ? `${parent}${parent && '.'}${name}` : `${parent}[${JSON.stringify(name)}]`;

function enter(cursor: Cursor, step: string, path: string, schema: Schema, inMap = false): Cursor {
  if (cursor.atomic) return { ...cursor, path, schema, inMap };
  const [claimed, others] = [cursor.claimed.below(step), cursor.others.below(step)];
  return {
    ...cursor,
    path,
    schema,
    inMap,
    steps: [...cursor.steps, step],
    claimed,
    others,
  };
}

const asAtomic = (cursor: Cursor): Cursor => ({ ...cursor, atomic: true });

const changed = ({ path, steps }: Cursor, kind: Difference['kind'] = 'changed'): Difference[] => [
  { kind, path, owned: steps },
];

const unowned = ({ path }: Cursor): Difference[] => [{ kind: 'changed', path, owned: undefined }];

/** Whether an apply merges this value field by field, rather than replacing it whole. */
const isGranular = (value: Json, schema: Schema) =>
  Array.isArray(value) ? schema.listKeys !== undefined : isObject(value) && !schema.isAtomic;

const emptyLike = (value: Json): Json => (Array.isArray(value) ? [] : {});

const isEmpty = (value: Json) => typeof value === 'object' && Object.keys(value ?? {}).length === 0;

/** Go drops an empty list or map, but not an empty struct. */
const isDropped = (value: Json, schema: Schema) =>
  schema.builtIn &&
  isEmpty(value) &&
  (Array.isArray(value) ? schema.type !== 'JSON' : schema.isMap);

function compareValues(declared: Json, live: Json | undefined, cursor: Cursor): Difference[] {
  const { schema } = cursor;
  if (live == null) {
    if (declared === null || isDropped(declared, schema)) return [];
    // Report each missing entry of a map or keyed list, which is more useful than the parent's
    // path.
    const hasEntries = isGranular(declared, schema) && !schema.isStruct && !isEmpty(declared);
    const entries = hasEntries ? compareValues(declared, emptyLike(declared), cursor) : [];
    if (entries.length > 0) return entries;
    // An empty list or map is also owned yet absent, so that is no sign of a feature gate.
    const absent = {
      steps: cursor.steps,
      isGated: schema.isGated && !isDropped(emptyLike(declared), schema),
    };
    return cursor.atomic
      ? changed(cursor)
      : [{ kind: 'changed', path: cursor.path, owned: undefined, absent }];
  }
  if (isObject(declared) && isObject(live)) {
    return compareObjects(declared, live, schema.isAtomic ? asAtomic(cursor) : cursor);
  }
  if (Array.isArray(declared) && Array.isArray(live)) {
    const keys = cursor.atomic ? undefined : schema.listKeys;
    return keys
      ? compareKeyed(declared, live, keys, cursor)
      : compareInOrder(declared, live, cursor);
  }
  return sameScalar(declared, live, schema, cursor.inMap ?? false) ? [] : changed(cursor);
}

function compareObjects(declared: JsonObject, live: JsonObject, cursor: Cursor): Difference[] {
  const parent = cursor.schema;
  return [...new Set([...Object.keys(declared), ...Object.keys(live)])].flatMap((name) => {
    const [wanted, actual] = [at(declared, name), at(live, name)];
    if (isDeepStrictEqual(wanted, actual)) return [];
    if (wanted === undefined && !cursor.atomic && !cursor.claimed.below(fieldStep(name)).exists)
      return [];
    const isNamed = parent.names(name);
    const schema = parent.field(name);
    const here = enter(cursor, fieldStep(name), fieldPath(cursor.path, name), schema, !isNamed);
    if (wanted === null && parent.builtIn && parent.isMap) return compareNull(actual, here);
    if (wanted != null && !meansUnset(parent, name, wanted) && !isDropped(wanted, schema)) {
      const successor = successorField(cursor, name, declared);
      return compareValues(wanted, actual, here).map((each) => ({
        ...each,
        ...(successor && { successor }),
      }));
    }
    if (actual == null) return [];
    const fallback =
      unpublishedDefault(parent, live, name) ?? (isNamed ? schema.default : undefined);
    const field = { live: actual, fallback, isNamed, builtIn: parent.builtIn };
    if (wanted !== undefined || cursor.atomic) return cleared(field, here, wanted === undefined);
    if (cursor.includesDefaults && ADDED_ENTRIES.includes(name)) return [];
    return isDefault(field, here) ? [] : removal(actual, here, isNamed, parent.builtIn);
  });
}

/** A server-side apply stores a null in a map as a zero, and a client-side one drops it. */
function compareNull(live: Json | undefined, cursor: Cursor): Difference[] {
  const differences = compareValues(cursor.schema.type === 'Quantity' ? '0' : '', live, cursor);
  return differences.map((each) => ({ ...each, isNull: live === undefined }));
}

function successorField({ schema, steps, atomic }: Cursor, name: string, declared: JsonObject) {
  const successor = atomic ? undefined : successorOf(schema, name);
  if (!successor) return undefined;
  return { steps: [...steps, fieldStep(successor)], isDeclared: Boolean(declared[successor]) };
}

/** A live field that the manifest leaves unset. */
interface UnsetField {
  live: Json;
  fallback: Json | undefined;
  isNamed: boolean;
  builtIn: boolean;
}

function isDefault({ live, fallback, isNamed }: UnsetField, cursor: Cursor): boolean {
  if (isNamed && isDropped(live, cursor.schema)) return true;
  return fallback !== undefined && compareValues(fallback, live, asAtomic(cursor)).length === 0;
}

/** An apply resets a field that is declared empty, or is left out of an atomic value. */
function cleared(field: UnsetField, cursor: Cursor, isLeftOut: boolean): Difference[] {
  const { live, fallback, isNamed, builtIn } = field;
  if (!cursor.atomic && isGranular(live, cursor.schema)) {
    return compareValues(emptyLike(live), live, cursor);
  }
  if (isDefault(field, cursor)) return [];
  if (isObject(fallback)) return compareValues(fallback, live, asAtomic(cursor));
  const isUnknown = isLeftOut && isNamed && builtIn && fallback === undefined;
  return changed(cursor, isUnknown ? 'surplus' : 'changed');
}

/** An apply removes fields that it owned and no longer declares, unless another manager owns them. */
function removal(live: Json, cursor: Cursor, isNamed: boolean, builtIn: boolean): Difference[] {
  // A struct field stays if another manager owns any part of it. A map entry must itself be owned.
  const isOwnedByOthers = isNamed ? cursor.others.exists : cursor.others.isMember;
  if (!isNamed && !isOwnedByOthers) return changed(cursor, 'removed');
  const { schema } = cursor;
  const granular = isGranular(live, schema);
  const parts = granular ? compareValues(emptyLike(live), live, cursor) : [];
  if (parts.length > 0 || isOwnedByOthers || (cursor.includesDefaults && builtIn)) return parts;
  // Entries that nobody owns came from admission, which would add them again.
  return granular && !schema.isStruct && !isEmpty(live) ? [] : changed(cursor, 'removed');
}

function compareInOrder(declared: Json[], live: Json[], cursor: Cursor): Difference[] {
  if (declared.length !== live.length) return changed(cursor);
  const { path, schema } = cursor;
  return declared.flatMap((item, index) => {
    if (isDeepStrictEqual(item, live[index])) return [];
    const here = enter(asAtomic(cursor), '', `${path}[${index}]`, schema.items);
    return compareValues(item ?? schema.items.default ?? null, live[index], here);
  });
}

function compareKeyed(
  declared: Json[],
  live: Json[],
  keys: string[],
  cursor: Cursor,
): Difference[] {
  const { items } = cursor.schema;
  const cursorAt = (item: Json, step: string) => {
    const fields = keyOf(item, keys, items).map(([key, value]) => `${key}=${label(value)}`);
    const id = keys.length === 0 ? `=${label(item)}` : fields.join(',');
    return enter(cursor, step, `${cursor.path}[${id}]`, items);
  };
  // A client-side apply can store two items with the same key. Match those in order.
  const indexed = live.map((item, index) => ({ item, index }));
  const unmatched = groupBy(indexed, ({ item }) => itemStep(item, keys, items));
  const order: number[] = [];
  const differences = declared.flatMap((item) => {
    const step = itemStep(item, keys, items);
    const match = unmatched.get(step)?.shift();
    if (!match) return unowned(cursorAt(item, step));
    order.push(match.index);
    return isDeepStrictEqual(item, match.item)
      ? []
      : compareValues(item, match.item, cursorAt(item, step));
  });
  const removed = [...unmatched].flatMap(([step, rest]) =>
    cursor.claimed.below(step).exists
      ? rest.flatMap(({ item }) => removal(item, cursorAt(item, step), false, items.builtIn))
      : [],
  );
  const isReordered = order.some((index, i) => index < (order[i - 1] ?? 0));
  return [...(isReordered ? unowned(cursor) : []), ...differences, ...removed];
}

const label = (value: Json) =>
  typeof value === 'string' && /^[\w./-]+$/.test(value) ? value : canonical(value);
