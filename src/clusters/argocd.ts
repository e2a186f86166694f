import type { DocumentReader } from './document.js';
import {
  canonical,
  Literal,
  ConfigError,
  type Fields,
  type ClusterParts,
  type Value,
} from './value.js';

const CREDENTIALS = ['username', 'password', 'bearerToken', 'awsAuthConfig', 'execProviderConfig'];
const TLS = 'tlsClientConfig';
const TLS_CREDENTIALS = ['certData', 'keyData'];

/** The keys of the Secret that Argo CD reads. */
export const ARGOCD_KEYS = [
  'clusterResources',
  'config',
  'name',
  'namespaces',
  'project',
  'server',
  'shard',
];

/** Reads a cluster Secret as Argo CD does. `bytesOf` gives no bytes for an absent key. */
export function readArgoCd(bytesOf: (key: string) => Buffer, reader: DocumentReader): ClusterParts {
  // Decode as Latin-1: UTF-8 would turn different invalid bytes into the same text.
  const text = (key: string) => bytesOf(key).toString('latin1');
  const bytes = bytesOf('config');
  const written = (bytes.length > 0 ? reader.json(bytes) : null) ?? new Map<string, Value>();
  if (!(written instanceof Map)) throw new ConfigError('the config is not a JSON object');
  const config = asArgoWritesIt(written);

  const server = withoutTrailingSlashes(text('server'));
  const [credentials, rest] = split(config, CREDENTIALS);
  const tls = rest.get(TLS) ?? new Map<string, Value>();
  if (!(tls instanceof Map)) throw new ConfigError(`the config's ${TLS} is not an object`);
  const [tlsCredentials, tlsRest] = split(tls, TLS_CREDENTIALS);
  rest.delete(TLS);

  const namespaces = text('namespaces')
    .split(',')
    .map((name) => name.trim());
  return {
    server,
    config: [server, text('name'), config],
    // An unknown field counts as part of the connection, since it may point the client elsewhere.
    connection: [server, rest, tlsRest],
    credentials: [credentials, tlsCredentials],
    scope: [
      [...new Set(namespaces)].filter(Boolean).sort(),
      text('project'),
      String(text('clusterResources') === 'true'),
      text('shard'),
    ],
  };
}

/** The fields of each part of the config that Argo CD leaves out when they are empty. */
const OMITTED_IF_EMPTY: Record<string, readonly string[]> = {
  '': ['username', 'password', 'bearerToken', 'disableCompression', 'proxyUrl', TLS],
  [TLS]: ['serverName', 'certData', 'keyData', 'caData', 'insecure'],
  awsAuthConfig: ['clusterName', 'roleARN', 'profile'],
  execProviderConfig: ['command', 'args', 'env', 'apiVersion', 'installHint'],
};

/** Argo CD rewrites the config when it invalidates its cache, so both spellings must hash alike. */
function asArgoWritesIt(config: Fields): Fields {
  const isEmpty = (value: Value) => ['null', '""', 'false', '[]', '{}'].includes(canonical(value));
  const trimmed = (fields: Fields, part: string): Fields =>
    new Map(
      [...fields].filter(
        ([name, value]) => !(OMITTED_IF_EMPTY[part]?.includes(name) && isEmpty(value)),
      ),
    );
  const result = trimmed(config, '');
  for (const part of Object.keys(OMITTED_IF_EMPTY).filter(Boolean)) {
    const fields = result.get(part) ?? (part === TLS ? new Map<string, Value>() : undefined);
    if (fields === undefined) result.delete(part);
    else if (fields instanceof Map) result.set(part, trimmed(fields, part));
  }
  const tls = result.get(TLS);
  if (tls instanceof Map && !tls.has('insecure')) tls.set('insecure', new Literal('false'));
  return result;
}

/** Splits a map into the named fields and the rest. */
function split(fields: Fields, names: readonly string[]): [Fields, Fields] {
  const only = (named: boolean) => [...fields].filter(([key]) => names.includes(key) === named);
  return [new Map(only(true)), new Map(only(false))];
}

/** A loop, because `/\/+$/` takes quadratic time on a long run of slashes. */
function withoutTrailingSlashes(text: string): string {
  let end = text.length;
  while (text[end - 1] === '/') end--;
  return text.slice(0, end);
}
