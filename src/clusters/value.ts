/** A parsed config. It uses Maps rather than objects, since a user's key may be `__proto__`. */
export type Value = null | string | Literal | Value[] | Fields;
export type Fields = Map<string, Value>;

/** A number, boolean or tagged scalar, kept as text because a double would round large numbers. */
export class Literal {
  constructor(readonly text: string) {}
}

/** Why a config can't be read. The message is fixed text, because any of the input may be secret. */
export class ConfigError extends Error {}

/** JSON with sorted keys and no spaces. Released hashes depend on it. */
export function canonical(value: Value): string {
  if (value instanceof Literal) return value.text;
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  const member = (key: string) => `${JSON.stringify(key)}:${canonical(value.get(key) ?? null)}`;
  return `{${[...value.keys()].sort().map(member).join(',')}}`;
}

/** The parts of an Argo CD config or a kubeconfig that are hashed separately. */
export interface ClusterParts {
  /** The URL as written, which may contain a password. */
  server: Value;
  config: Value;
  connection: Value;
  credentials: Value;
  scope: Value;
}
