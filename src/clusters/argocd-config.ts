// When Argo CD invalidates a cluster's cache, it decodes the Secret's `config` into Go structs and
// writes those back. Both spellings must hash alike, so this does the same.
import { isBase64 } from '../drift/scalars.js';
import { canonical, ConfigError, Literal, type Fields, type Value } from './value.js';

export const TLS = 'tlsClientConfig';

/** Gives a field's value as Go writes it back, or null if Go leaves the field out. */
type Rewrite = (value: Value) => Value;

const asIs: Rewrite = (value) => value;

const plain: Rewrite = (value) =>
  ['""', 'false', '[]', '{}'].includes(canonical(value)) ? null : value;

/** A list or map of strings, in which Go reads a null as "". */
const strings: Rewrite = (value) => {
  if (Array.isArray(value)) return plain(value.map((item) => item ?? ''));
  if (!(value instanceof Map)) return plain(value);
  return plain(new Map([...value].map(([name, item]) => [name, item ?? ''])));
};

/** Go reads base64 that has line breaks, and writes it on one line. */
const bytes: Rewrite = (value) =>
  plain(
    typeof value === 'string' && isBase64(value)
      ? Buffer.from(value, 'base64').toString('base64')
      : value,
  );

/** Go matches field names in any case. An unknown field is kept, since a later Argo CD may read it. */
function struct(rewrites: Record<string, Rewrite>) {
  const known = new Map(Object.entries(rewrites).map((each) => [each[0].toLowerCase(), each]));
  return (value: Value): Value => {
    if (!(value instanceof Map)) return value;
    const result: Fields = new Map();
    for (const [written, member] of value) {
      const [name, rewrite] = known.get(written.toLowerCase()) ?? [written, asIs];
      if (result.has(name)) throw new ConfigError('the config has the same key twice');
      result.set(name, rewrite(member));
    }
    for (const name of Object.keys(rewrites)) if (result.get(name) === null) result.delete(name);
    return result;
  };
}

const clusterConfig = struct({
  username: plain,
  password: plain,
  bearerToken: plain,
  disableCompression: plain,
  proxyUrl: plain,
  [TLS]: (value) => tlsClientConfig(plain(value)),
  awsAuthConfig: struct({ clusterName: plain, roleARN: plain, profile: plain }),
  execProviderConfig: struct({
    command: plain,
    args: strings,
    env: strings,
    apiVersion: plain,
    installHint: plain,
    provideClusterInfo: plain,
    config: asIs,
  }),
});

const tlsClientConfig = struct({
  insecure: plain,
  serverName: plain,
  certData: bytes,
  keyData: bytes,
  caData: bytes,
});

export function asArgoWritesIt(written: Fields): Fields {
  const config = clusterConfig(written) as Fields;
  // `insecure` is the one field that is written even if it is empty.
  const tls = config.get(TLS) ?? new Map<string, Value>();
  if (tls instanceof Map && !tls.has('insecure')) tls.set('insecure', new Literal('false'));
  return config.set(TLS, tls);
}
