/** Sets of fields, in the notation of `managedFields`: `f:name`, `k:{"name":"app"}`, `v:"item"`. */
import { at, isObject, type Json, type JsonObject } from '../base/json.js';
import { canonical } from './manifest-hash.js';
import type { Schema } from './schema.js';

export const fieldStep = (name: string) => `f:${name}`;

/** The fields that identify an item of a keyed list, with their defaults. */
export function keyOf(item: Json, keys: readonly string[], items: Schema): [string, Json][] {
  return keys.flatMap((key): [string, Json][] => {
    const given = at(item, key);
    const value = (given === '' && items.builtIn ? undefined : given) ?? items.field(key).default;
    return value === undefined ? [] : [[key, value]];
  });
}

export const itemStep = (item: Json, keys: readonly string[], items: Schema) =>
  keys.length === 0
    ? `v:${canonical(item)}`
    : `k:${canonical(Object.fromEntries(keyOf(item, keys, items)))}`;

/** The union of several `fieldsV1` trees, without copying them. */
export class FieldSet {
  constructor(private readonly trees: readonly Json[]) {}

  /** The set contains this field, or a field below it. */
  get exists(): boolean {
    return this.trees.length > 0;
  }

  /** The set contains this field itself. */
  get isMember(): boolean {
    return this.trees.some((tree) => at(tree, '.') ?? Object.keys(tree ?? {}).length === 0);
  }

  below(step: string): FieldSet {
    if (!this.exists) return this;
    return new FieldSet(
      this.trees.flatMap((tree) => at(tree, step) ?? findEscaped(tree, step) ?? []),
    );
  }

  has(steps: readonly string[]): boolean {
    return steps.reduce<FieldSet>((fields, step) => fields.below(step), this).exists;
  }
}

/** Finds a list item whose key Go spelt differently: it escapes `<`, `>` and `&` in JSON. */
function findEscaped(tree: Json, step: string): Json | undefined {
  if (!/^[kv]:.*[<>&\\\u2028\u2029]/.test(step) || !isObject(tree)) return undefined;
  const isSame = (other: string) =>
    other.startsWith(step.slice(0, 2)) &&
    canonical(JSON.parse(other.slice(2)) as Json) === step.slice(2);
  return Object.entries(tree).find(([other]) => isSame(other))?.[1];
}

/** The `fieldsV1` tree of the fields that applying a value would own. */
export function declaredFields(value: Json, schema: Schema): JsonObject {
  const tree: JsonObject = { '.': {} };
  if (isObject(value) && !schema.isAtomic) {
    for (const [name, member] of Object.entries(value)) {
      if (member !== null) tree[fieldStep(name)] = declaredFields(member, schema.field(name));
    }
  }
  const keys = Array.isArray(value) && schema.listKeys;
  if (keys) {
    const { items } = schema;
    for (const item of value) tree[itemStep(item, keys, items)] = declaredFields(item, items);
  }
  return tree;
}
