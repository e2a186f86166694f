import { createHash } from 'node:crypto';
import { relevantAnnotations } from '../base/annotations.js';
import { unixTime } from '../base/duration.js';
import { versionOf, writtenAt } from '../base/managers.js';
import { isNamespaceName, isObjectName, SNAPSHOT_OF } from '../base/names.js';
import type { SourceObject, Strings } from '../base/objects.js';
import type { HashKey } from './key.js';
import { SOURCE_TABLE, valueFields, type SourceKind } from './kinds.js';
import { writersOf, type Writer } from './writers.js';

/** `kind/name` in the workload's namespace, or `kind/namespace/name` in another. */
export type SourceId = `${SourceKind}/${string}`;

export interface SourceAddress {
  kind: SourceKind;
  namespace: string;
  name: string;
}

/** A ConfigMap or Secret with its values replaced by keyed digests. */
export interface Source {
  version: string;
  immutable: boolean;
  /** When the object was last written, in Unix seconds. 0 if unknown. */
  writtenAt: number;
  /** When the object was created, who set its values, and its Helm release. `packSource` may drop it. */
  origin?: { createdAt: number; writers: readonly Writer[]; release?: string };
  annotations: Strings;
  /** The digest of each key's value. */
  values: ReadonlyMap<string, string>;
  /** For a ConfigMap: a digest that its copies in other namespaces share. It is never written anywhere. */
  content?: string;
  /** The keys in `binaryData`, which are available as files but not as variables. */
  binary: readonly string[];
  /** Set only for a SecretProviderClass, which has no `values`. Newest first. */
  mounts?: readonly Mount[];
  /** Set if the object has too many keys to cache (see large.ts). `values` then has only `keys`. */
  narrowed?: {
    keys: ReadonlySet<string>;
    /** The precomputed digests of dependencies that watch every key, by `scopeId`. */
    digests: ReadonlyMap<string, string>;
  };
}

/** What one pod has mounted of a SecretProviderClass. Times are Unix seconds. */
export interface Mount {
  pod: string;
  /** A keyed digest of the objects' ids and versions. */
  digest: string;
  createdAt: number;
  changedAt: number;
  /** How many times the mounted versions have changed since the pod's first status. */
  changes: number;
}

/** The sources that were read for a workload. `null` means that the object doesn't exist. */
export type Sources = ReadonlyMap<SourceId, Source | null>;

export function isSourceId(text: string): text is SourceId {
  const [, kind = '', namespace, name = ''] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? [];
  return (
    Object.hasOwn(SOURCE_TABLE, kind) &&
    isObjectName(name) &&
    isNamespaceName(namespace ?? 'default')
  );
}

export function addressOf(id: SourceId, workloadNamespace: string): SourceAddress {
  const [kind, first, second] = id.split('/') as [SourceKind, string, string?];
  return second === undefined
    ? { kind, namespace: workloadNamespace, name: first }
    : { kind, namespace: first, name: second };
}

/** A source's id as seen from `workloadNamespace`. The inverse of `addressOf`. */
export const idAt = (
  { kind, namespace, name }: SourceAddress,
  workloadNamespace: string,
): SourceId =>
  namespace === workloadNamespace ? `${kind}/${name}` : `${kind}/${namespace}/${name}`;

/** A map key that identifies a source across the cluster. */
export const addressKey = ({ kind, namespace, name }: SourceAddress) =>
  [kind, namespace, name].join('/');

/** Such as `secret/shop/db` for the `secret/db` of a workload in `shop`. */
export const sourceKey = (id: SourceId, { namespace }: { namespace: string }) =>
  addressKey(addressOf(id, namespace));

/** The address to digest an object under. A snapshot uses its original's, so their digests match. */
export function originOf(address: SourceAddress, { metadata }: SourceObject): SourceAddress {
  const [kind, name] = metadata?.annotations?.[SNAPSHOT_OF]?.split('/') ?? [];
  return name && kind === address.kind && !SOURCE_TABLE[address.kind].confidential
    ? { ...address, name }
    : address;
}

const NO_KEYS: readonly string[] = Object.freeze([]);

/** Digests each value. The result holds no plaintext, so it is safe to cache. Only fleets need `content`. */
export function digestSource(
  key: HashKey,
  address: SourceAddress,
  object: SourceObject,
  withContent = false,
): Source {
  const { kind, namespace, name } = address;
  const values = new Map<string, string>();
  const content =
    withContent && !SOURCE_TABLE[kind].confidential ? createHash('sha256') : undefined;
  for (const [field, encoding] of valueFields(kind)) {
    for (const [dataKey, value] of Object.entries(object[field] ?? {})) {
      const bytes = Buffer.from(value, encoding);
      values.set(dataKey, key.digest('value', [namespace, kind, name, dataKey], bytes));
      content?.update(`${field} ${dataKey} ${bytes.length} `).update(bytes);
    }
  }
  const release = object.metadata?.annotations?.['meta.helm.sh/release-name'];
  return {
    version: versionOf(object.metadata),
    immutable: object.immutable ?? false,
    writtenAt: writtenAt(object.metadata, []),
    origin: {
      createdAt: unixTime(object.metadata?.creationTimestamp),
      writers: writersOf(kind, object.metadata),
      ...(release && isObjectName(release) && { release }),
    },
    annotations: relevantAnnotations(object.metadata?.annotations),
    values,
    content: content?.digest('base64').slice(0, 22),
    binary: object.binaryData ? Object.keys(object.binaryData) : NO_KEYS,
  };
}

const DIGEST_BYTES = 32;

/** Packs a source for the cache, in a quarter of the memory: a line of JSON, then raw digests. */
export function packSource(source: Source, keepsOrigin = false): string {
  const { version, immutable, writtenAt, annotations, binary, values, content } = source;
  const digests = Buffer.from([...values.values()].join(''), 'hex').toString('latin1');
  const hasDefaults = !immutable && binary.length + Object.keys(annotations).length === 0;
  const origin = keepsOrigin && source.origin ? [source.origin] : [];
  const optional = hasDefaults && !keepsOrigin ? [] : [immutable, annotations, binary, ...origin];
  return [
    JSON.stringify([version, writtenAt, [...values.keys()], content, ...optional]),
    digests,
  ].join('\n');
}

export function unpackSource(packed: string): Source {
  const end = packed.indexOf('\n');
  const [
    version,
    writtenAt,
    keys,
    content,
    immutable = false,
    annotations = {},
    binary = [],
    origin,
  ] = JSON.parse(packed.slice(0, end)) as [
    string,
    number,
    string[],
    string | null,
    boolean?,
    Strings?,
    string[]?,
    Source['origin']?,
  ];
  const digests = Buffer.from(packed.slice(end + 1), 'latin1');
  const digestAt = (index: number) =>
    digests.toString('hex', index * DIGEST_BYTES, (index + 1) * DIGEST_BYTES);
  return {
    version,
    immutable,
    writtenAt,
    annotations,
    binary,
    content: content ?? undefined,
    ...(origin && { origin }),
    values: new Map(keys.map((key, index) => [key, digestAt(index)])),
  };
}
