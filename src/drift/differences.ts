import { isDeepStrictEqual } from 'node:util';
import { at, isObject, type Json, type JsonObject } from '../base/json.js';
import { ADDED_ENTRIES, meansUnset, overrulerOf, unpublishedDefault } from './built-ins.js';
import { fieldStep, itemStep, keyOf, type Fields } from './fields.js';
import { canonical } from './manifest-hash.js';
import type { Ownership } from './ownership.js';
import { sameScalar } from './scalars.js';
import type { Schema } from './schema.js';

export interface Difference {
  /**
   * `removed`: it was applied, and is no longer declared. `surplus`: a built-in field with no known
   * default is set in a value that an apply replaces whole, and is not declared.
   */
  kind: 'changed' | 'removed' | 'surplus';
  path: string;
  /** The field whose manager caused it. Undefined for an absent field or an order, which nobody owns. */
  owned: readonly string[] | undefined;
  /** Set for a declared field that is absent: where it would be owned, and whether it has a feature gate. */
  absent?: { steps: readonly string[]; isGated: boolean };
  /** It is absent, and declared as null in a map. */
  isNull?: boolean;
  /** The field beside it whose value the server puts in its place, and whether the manifest has that. */
  overruledBy?: { steps: readonly string[]; isDeclared: boolean };
}

/** A position in the two objects. */
interface Place {
  path: string;
  steps: readonly string[];
  schema: Schema;
  /** Inside a value that an apply replaces whole. `steps` stops at that value. */
  whole: boolean;
  inMap?: boolean;
  claimed: Fields;
  held: Fields;
  /** `claimed` can't be trusted for named fields of built-in types. */
  includesDefaults: boolean;
}

/** What a forced server-side apply of `declared` would change in `live`. */
export function findDifferences(
  declared: JsonObject,
  live: JsonObject,
  schema: Schema,
  { claimed, held, includesDefaults }: Pick<Ownership, 'claimed' | 'held' | 'includesDefaults'>,
): Difference[] {
  const root = { path: '', steps: [], schema, whole: false, claimed, held, includesDefaults };
  return compareObjects(declared, live, root);
}

export const fieldPath = (parent: string, name: string) =>
  /^[\w-]+$/.test(name) ? `${parent}${parent && '.'}${name}` : `${parent}[${JSON.stringify(name)}]`;

function enter(place: Place, step: string, path: string, schema: Schema, inMap = false): Place {
  if (place.whole) return { ...place, path, schema, inMap };
  const [claimed, held] = [place.claimed.below(step), place.held.below(step)];
  return { ...place, path, schema, inMap, steps: [...place.steps, step], claimed, held };
}

const replacing = (place: Place): Place => ({ ...place, whole: true });

const changed = ({ path, steps }: Place, kind: Difference['kind'] = 'changed'): Difference[] => [
  { kind, path, owned: steps },
];

const unowned = ({ path }: Place): Difference[] => [{ kind: 'changed', path, owned: undefined }];

/** Whether an apply merges this value field by field, as against replacing it whole. */
const isGranular = (value: Json, schema: Schema) =>
  Array.isArray(value) ? schema.listKeys !== undefined : isObject(value) && !schema.isAtomic;

const emptyLike = (value: Json): Json => (Array.isArray(value) ? [] : {});

const isEmpty = (value: Json) => typeof value === 'object' && Object.keys(value ?? {}).length === 0;

/** Go drops an empty list or map, but not an empty struct. */
const isDropped = (value: Json, schema: Schema) =>
  schema.builtIn &&
  isEmpty(value) &&
  (Array.isArray(value) ? schema.type !== 'JSON' : schema.isMap);

function compareValues(declared: Json, live: Json | undefined, place: Place): Difference[] {
  const { schema } = place;
  if (live == null) {
    if (declared === null || isDropped(declared, schema)) return [];
    // Report each entry of a map or a keyed list, which says more than the path of the whole.
    const hasEntries = isGranular(declared, schema) && !schema.isStruct && !isEmpty(declared);
    const entries = hasEntries ? compareValues(declared, emptyLike(declared), place) : [];
    if (entries.length > 0) return entries;
    // A list or a map that was applied empty is owned and absent too.
    const absent = {
      steps: place.steps,
      isGated: schema.isGated && !isDropped(emptyLike(declared), schema),
    };
    return place.whole
      ? changed(place)
      : [{ kind: 'changed', path: place.path, owned: undefined, absent }];
  }
  if (isObject(declared) && isObject(live)) {
    return compareObjects(declared, live, schema.isAtomic ? replacing(place) : place);
  }
  if (Array.isArray(declared) && Array.isArray(live)) {
    const keys = place.whole ? undefined : schema.listKeys;
    return keys ? compareKeyed(declared, live, keys, place) : compareInOrder(declared, live, place);
  }
  return sameScalar(declared, live, schema, place.inMap ?? false) ? [] : changed(place);
}

function compareObjects(declared: JsonObject, live: JsonObject, place: Place): Difference[] {
  const parent = place.schema;
  return [...new Set([...Object.keys(declared), ...Object.keys(live)])].flatMap((name) => {
    const [wanted, actual] = [at(declared, name), at(live, name)];
    if (isDeepStrictEqual(wanted, actual)) return [];
    if (wanted === undefined && !place.whole && !place.claimed.below(fieldStep(name)).exists)
      return [];
    const isNamed = parent.names(name);
    const schema = parent.field(name);
    const here = enter(place, fieldStep(name), fieldPath(place.path, name), schema, !isNamed);
    if (wanted === null && parent.builtIn && parent.isMap) return compareNull(actual, here);
    if (wanted != null && !meansUnset(parent, name, wanted) && !isDropped(wanted, schema)) {
      return compareValues(wanted, actual, here).map((each) => ({
        ...each,
        ...overruling(place, name, declared),
      }));
    }
    if (actual == null) return [];
    const fallback =
      unpublishedDefault(parent, live, name) ?? (isNamed ? schema.default : undefined);
    const field = { live: actual, fallback, isNamed, builtIn: parent.builtIn };
    if (wanted !== undefined || place.whole) return cleared(field, here, wanted === undefined);
    if (place.includesDefaults && ADDED_ENTRIES.includes(name)) return [];
    return isDefault(field, here) ? [] : removal(actual, here, isNamed, parent.builtIn);
  });
}

/** A server-side apply stores a null in a map as a zero, and a client-side one drops it. */
function compareNull(live: Json | undefined, place: Place): Difference[] {
  const differences = compareValues(place.schema.type === 'Quantity' ? '0' : '', live, place);
  return differences.map((each) => ({ ...each, isNull: live === undefined }));
}

function overruling(
  { schema, steps, whole }: Place,
  name: string,
  declared: JsonObject,
): Partial<Difference> {
  const winner = whole ? undefined : overrulerOf(schema, name);
  return winner
    ? {
        overruledBy: {
          steps: [...steps, fieldStep(winner)],
          isDeclared: Boolean(declared[winner]),
        },
      }
    : {};
}

/** A live field to which the manifest gives no value. */
interface UnsetField {
  live: Json;
  fallback: Json | undefined;
  isNamed: boolean;
  builtIn: boolean;
}

function isDefault({ live, fallback, isNamed }: UnsetField, place: Place): boolean {
  if (isNamed && isDropped(live, place.schema)) return true;
  return fallback !== undefined && compareValues(fallback, live, replacing(place)).length === 0;
}

/** An apply resets a field that is declared empty, or is left out of a value that it replaces. */
function cleared(field: UnsetField, place: Place, isLeftOut: boolean): Difference[] {
  const { live, fallback, isNamed, builtIn } = field;
  if (!place.whole && isGranular(live, place.schema)) {
    return compareValues(emptyLike(live), live, place);
  }
  if (isDefault(field, place)) return [];
  if (isObject(fallback)) return compareValues(fallback, live, replacing(place));
  const isUnknown = isLeftOut && isNamed && builtIn && fallback === undefined;
  return changed(place, isUnknown ? 'surplus' : 'changed');
}

/** An apply removes what its manager claimed and no longer declares, unless another holds it. */
function removal(live: Json, place: Place, isNamed: boolean, builtIn: boolean): Difference[] {
  // A named field stays if another manager owns any part of it; an entry only if it owns the entry.
  const isHeld = isNamed ? place.held.exists : place.held.isMember;
  if (!isNamed && !isHeld) return changed(place, 'removed');
  const { schema } = place;
  const granular = isGranular(live, schema);
  const parts = granular ? compareValues(emptyLike(live), live, place) : [];
  if (parts.length > 0 || isHeld || (place.includesDefaults && builtIn)) return parts;
  // Entries that nobody owns came from admission, which would add them again.
  return granular && !schema.isStruct && !isEmpty(live) ? [] : changed(place, 'removed');
}

function compareInOrder(declared: Json[], live: Json[], place: Place): Difference[] {
  if (declared.length !== live.length) return changed(place);
  const { path, schema } = place;
  return declared.flatMap((item, index) => {
    if (isDeepStrictEqual(item, live[index])) return [];
    const here = enter(replacing(place), '', `${path}[${index}]`, schema.items);
    return compareValues(item ?? schema.items.default ?? null, live[index], here);
  });
}

function compareKeyed(declared: Json[], live: Json[], keys: string[], place: Place): Difference[] {
  const { items } = place.schema;
  const placeOf = (item: Json, step: string) => {
    const fields = keyOf(item, keys, items).map(([key, value]) => `${key}=${label(value)}`);
    const id = keys.length === 0 ? `=${label(item)}` : fields.join(',');
    return enter(place, step, `${place.path}[${id}]`, items);
  };
  // A client-side apply can store two items with one key. They pair up in order.
  const unmatched = new Map<string, { item: Json; index: number }[]>();
  live.forEach((item, index) => {
    const step = itemStep(item, keys, items);
    unmatched.set(step, [...(unmatched.get(step) ?? []), { item, index }]);
  });
  const order: number[] = [];
  const differences = declared.flatMap((item) => {
    const step = itemStep(item, keys, items);
    const match = unmatched.get(step)?.shift();
    if (!match) return unowned(placeOf(item, step));
    order.push(match.index);
    return isDeepStrictEqual(item, match.item)
      ? []
      : compareValues(item, match.item, placeOf(item, step));
  });
  const removed = [...unmatched].flatMap(([step, rest]) =>
    place.claimed.below(step).exists
      ? rest.flatMap(({ item }) => removal(item, placeOf(item, step), false, items.builtIn))
      : [],
  );
  const isReordered = order.some((index, i) => index < (order[i - 1] ?? 0));
  return [...(isReordered ? unowned(place) : []), ...differences, ...removed];
}

const label = (value: Json) =>
  typeof value === 'string' && /^[\w./-]+$/.test(value) ? value : canonical(value);
