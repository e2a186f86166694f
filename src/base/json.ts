export type Json = null | boolean | number | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json;
}

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The value at a path. Skips inherited properties, since `__proto__` is a legal ConfigMap key. */
export function at(value: unknown, ...path: readonly string[]): Json | undefined {
  let found = value;
  for (const key of path) {
    found = isObject(found) && Object.hasOwn(found, key) ? found[key] : undefined;
  }
  return found as Json | undefined;
}

/** Copies an object and sets the value at a path, creating parents. `undefined` removes it. */
export function withValue(
  object: Json | undefined,
  [key = '', ...rest]: readonly string[],
  value: Json | undefined,
): JsonObject {
  if (value === undefined && isObject(object) && at(object, key, ...rest) === undefined)
    return object;
  const entries = new Map(entriesOf(object));
  if (rest.length === 0 && value === undefined) entries.delete(key);
  else if (rest.length === 0) entries.set(key, value ?? null);
  else if (value !== undefined || isObject(entries.get(key))) {
    entries.set(key, withValue(entries.get(key), rest, value));
  }
  return Object.fromEntries(entries);
}

/** Undefined if the text is not JSON. The parser's error is dropped, since it quotes its input. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

/** The entries of an object. Any other value has none. */
export const entriesOf = (value: unknown) => (isObject(value) ? Object.entries(value) : []);
