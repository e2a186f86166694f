/** Sets of fields, in the notation of `managedFields`: `f:name`, `k:{"name":"app"}`, `v:"item"`. */
import { at, isObject, type Json } from './json.js';
import { canonical } from './manifest-hash.js';
import type { Schema } from './schema.js';

/** A tree of steps. A node is itself in the set if it has the step `.`. */
export type Fields = Map<string, Fields>;

export const SELF = '.';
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

function child(fields: Fields, step: string): Fields {
  const found = fields.get(step) ?? new Map<string, Fields>();
  fields.set(step, found);
  return found;
}

/** Adds a `fieldsV1` value to a set. */
export function addManaged(fields: Fields, fieldsV1: Json | undefined): Fields {
  for (const [step, below] of isObject(fieldsV1) ? Object.entries(fieldsV1) : []) {
    // Go escapes some characters that JSON.stringify doesn't.
    const respelt = /^[kv]:.*\\/.test(step)
      ? step.slice(0, 2) + canonical(JSON.parse(step.slice(2)) as Json)
      : step;
    const node = addManaged(child(fields, respelt), below);
    if (step !== SELF && Object.keys(below ?? {}).length === 0) child(node, SELF);
  }
  return fields;
}

/** Adds the fields that applying a value would claim. */
export function addDeclared(fields: Fields, value: Json, schema: Schema): Fields {
  child(fields, SELF);
  if (isObject(value) && !schema.isAtomic) {
    for (const [name, member] of Object.entries(value)) {
      if (member !== null) addDeclared(child(fields, fieldStep(name)), member, schema.field(name));
    }
  }
  const keys = schema.listKeys;
  if (Array.isArray(value) && keys) {
    const { items } = schema;
    for (const item of value) addDeclared(child(fields, itemStep(item, keys, items)), item, items);
  }
  return fields;
}

export const reaches = (fields: Fields, steps: readonly string[]) =>
  steps.reduce<Fields | undefined>((node, step) => node?.get(step), fields) !== undefined;
