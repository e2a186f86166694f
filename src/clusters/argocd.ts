import { asArgoWritesIt, TLS } from './argocd-config.js';
import type { DocumentReader } from './document.js';
import { ConfigError, type Fields, type ClusterParts, type Value } from './value.js';

const CREDENTIALS = ['username', 'password', 'bearerToken', 'awsAuthConfig', 'execProviderConfig'];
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
    // Argo CD names a cluster after its server when it writes a Secret that has no name.
    config: [server, text('name') || server, config],
    // An unknown field counts as part of the connection, since it may point the client elsewhere.
    connection: [server, rest, tlsRest],
    credentials: [credentials, tlsCredentials],
    scope: [
      [...new Set(namespaces)].filter(Boolean).sort(),
      text('project'),
      String(text('clusterResources') === 'true'),
      shardOf(text('shard')),
    ],
  };
}

/** The shard as Argo CD writes it back. It ignores one that is not a 64-bit integer. */
function shardOf(text: string): string {
  const [, sign = '', digits] = /^([+-]?)0*(\d{1,19})$/.exec(text) ?? [];
  if (digits === undefined) return '';
  const shard = BigInt(sign + digits);
  return BigInt.asIntN(64, shard) === shard ? String(shard) : '';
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
