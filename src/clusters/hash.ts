import type { SourceObject, Strings } from '../base/objects.js';
import type { HashKey } from '../sources/key.js';
import type { SourceKind } from '../sources/kinds.js';
import { ARGOCD_KEYS, readArgoCd } from './argocd.js';
import type { ClusterFormat, Discovery } from './discovery.js';
import { DocumentReader } from './document.js';
import { readKubeconfig } from './kubeconfig.js';
import { originOf } from './origin.js';
import { canonical, ConfigError, type ClusterParts, type Value } from './value.js';

/** The fields that the API may return for a cluster's Secret. None holds a credential. */
export interface ClusterHashes {
  namespace: string;
  name: string;
  format: ClusterFormat;
  server?: string;
  configHash: string;
  scopeHash?: string;
  parts?: { connection: string; credentials: string };
  keyId: string;
  error?: string;
}

/** The hash covers the object's name, so nobody can test a guess by storing it in a Secret of their own. */
function hash(key: HashKey, purpose: string, kind: SourceKind, object: SourceObject, text: string) {
  const { namespace = '', name = '' } = object.metadata ?? {};
  return `h${key.digest(purpose, [namespace, kind, name], Buffer.from(text)).slice(0, 23)}`;
}

const entriesOf = (data: Strings = {}, keys = Object.keys(data).sort()) =>
  keys.map((key) => [key, data[key] ?? null]);

/** The hash of every key and value of a ConfigMap or Secret, as the API server returns it. */
export function hashObject(key: HashKey, kind: SourceKind, object: SourceObject): string {
  const text = JSON.stringify([entriesOf(object.data), entriesOf(object.binaryData)]);
  return hash(key, 'object', kind, object, text);
}

/** Never throws: a config that can't be read gets an `error` and a hash of its bytes. */
export function hashCluster(key: HashKey, secret: SourceObject, found: Discovery): ClusterHashes {
  const { namespace = '', name = '' } = secret.metadata ?? {};
  const { format } = found;
  const digest = (part: string, text: string) =>
    hash(key, `cluster/${format}/${part}`, 'secret', secret, text);
  try {
    const config = read(secret, found);
    const part = (each: keyof ClusterParts) => digest(each, canonical(config[each]));
    return {
      namespace,
      name,
      format,
      server: originOf(config.server),
      configHash: part('config'),
      scopeHash: part('scope'),
      parts: { connection: part('connection'), credentials: part('credentials') },
      keyId: key.id,
    };
  } catch (thrown) {
    const entries = entriesOf(secret.data, format === 'argocd' ? ARGOCD_KEYS : found.keys);
    // A library's own message may quote its input.
    const error = thrown instanceof ConfigError ? thrown.message : 'the config cannot be parsed';
    const configHash = digest('bytes', JSON.stringify(entries));
    return { namespace, name, format, configHash, keyId: key.id, error };
  }
}

function read({ data = {} }: SourceObject, { format, keys }: Discovery): ClusterParts {
  const reader = new DocumentReader();
  const bytesOf = (key: string) => Buffer.from(data[key] ?? '', 'base64');
  if (format === 'argocd') return readArgoCd(bytesOf, reader);
  const configs = keys.map((key) => [key, readKubeconfig(reader.yaml(bytesOf(key)))] as const);
  const [first, second] = configs;
  if (!first) throw new ConfigError('the Secret has no data');
  if (!second) return first[1];
  const byKey = (part: keyof ClusterParts): Value =>
    configs.map(([key, each]) => [key, each[part]]);
  return {
    server: null,
    config: byKey('config'),
    connection: byKey('connection'),
    credentials: byKey('credentials'),
    scope: byKey('scope'),
  };
}
