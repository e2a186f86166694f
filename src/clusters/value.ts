/** A parsed config. Maps hold users' keys, of which `__proto__` is one. */
export type Value = null | string | Literal | Value[] | Fields;
export type Fields = Map<string, Value>;

/** A number, boolean or tagged scalar, as written: a double can't tell all numbers apart. */
export class Literal {
  constructor(readonly text: string) {}
}

/** Why a config can't be read. The message is fixed text, because any of the input may be secret. */
export class Unreadable extends Error {}

/** JSON with sorted keys and no spaces. Released hashes depend on it. */
export function canonical(value: Value): string {
  if (value instanceof Literal) return value.text;
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  const member = (key: string) => `${JSON.stringify(key)}:${canonical(value.get(key) ?? null)}`;
  return `{${[...value.keys()].sort().map(member).join(',')}}`;
}

/** What a format makes of one cluster's config. */
export interface Reading {
  /** As written, so it may hold a password. */
  server: Value;
  config: Value;
  connection: Value;
  credentials: Value;
  scope: Value;
}
