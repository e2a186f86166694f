import { relevantAnnotations } from '../base/annotations.js';
import { writtenAt } from '../base/managers.js';
import { isNamespaceName, isObjectName } from '../base/names.js';
import type { SourceObject, Strings } from '../base/objects.js';
import type { HashKey } from './key.js';
import { SOURCE_TABLE, valueFields, type SourceKind } from './kinds.js';

/** `kind/name` in the workload's namespace, or `kind/namespace/name` in another. */
export type SourceId = `${SourceKind}/${string}`;

export interface SourceAddress {
  kind: SourceKind;
  namespace: string;
  name: string;
}

/** A ConfigMap or Secret with its values replaced by keyed digests. */
export interface Source {
  resourceVersion: string;
  /** When it was last written, in Unix seconds. 0 if unknown. */
  writtenAt: number;
  annotations: Strings;
  /** The digest of each key's value. */
  values: ReadonlyMap<string, string>;
  /** The keys in `binaryData`, which volumes show and the environment doesn't. */
  binary: readonly string[];
}

/** What was read for a workload. `null` is an object known to be absent. */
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

/** One string for a source anywhere in the cluster. */
export const addressKey = ({ kind, namespace, name }: SourceAddress) =>
  `${kind}/${namespace}/${name}`;

const NO_KEYS: readonly string[] = Object.freeze([]);

/** Digests each value. The result holds no plaintext, so it is safe to cache. */
export function digestSource(key: HashKey, address: SourceAddress, object: SourceObject): Source {
  const { kind, namespace, name } = address;
  const values = new Map<string, string>();
  for (const [field, encoding] of valueFields(kind)) {
    for (const [dataKey, value] of Object.entries(object[field] ?? {})) {
      const bytes = Buffer.from(value, encoding);
      values.set(dataKey, key.digest('value', [namespace, kind, name, dataKey], bytes));
    }
  }
  return {
    resourceVersion: object.metadata?.resourceVersion ?? '',
    writtenAt: writtenAt(object.metadata, []),
    annotations: relevantAnnotations(object.metadata?.annotations),
    values,
    binary: object.binaryData ? Object.keys(object.binaryData) : NO_KEYS,
  };
}
