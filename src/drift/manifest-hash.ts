import { createHash } from 'node:crypto';
import { at, isObject, withValue, type Json, type JsonObject } from '../base/json.js';
import { DUE, LAST_APPLIED, MANIFEST_HASH, PINS, RECORD, REFUSED, STAMP } from '../base/names.js';

export const ANNOTATIONS = ['metadata', 'annotations'] as const;
export const TEMPLATE_ANNOTATIONS = ['spec', 'template', ...ANNOTATIONS] as const;

/** The namespace, and the metadata that the server sets. */
const UNDECLARED_METADATA = [
  'namespace',
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];

export const isSecret = (object: JsonObject) =>
  object.apiVersion === 'v1' && object.kind === 'Secret';

/** The object without the metadata that the server, kubectl or confighash adds. */
export function declaredPart(object: JsonObject): JsonObject {
  return [
    ...UNDECLARED_METADATA.map((field) => ['metadata', field]),
    ...[MANIFEST_HASH, LAST_APPLIED, RECORD, REFUSED, DUE].map((name) => [...ANNOTATIONS, name]),
    [...TEMPLATE_ANNOTATIONS, PINS],
  ].reduce((rest, path) => withValue(rest, path, undefined), object);
}

/**
 * The value of `confighash.dev/manifest-hash` for a manifest. Key order, the namespace, server-set
 * metadata and confighash's own annotations don't count, nor do a Secret's values.
 */
export function manifestHash(manifest: object): string {
  let object = declaredPart(JSON.parse(JSON.stringify(manifest)) as JsonObject);
  object = withValue(object, [...TEMPLATE_ANNOTATIONS, STAMP], undefined);
  // Stamping creates these maps, so an empty map must hash like an absent one.
  for (const path of [ANNOTATIONS, TEMPLATE_ANNOTATIONS, TEMPLATE_ANNOTATIONS.slice(0, -1)]) {
    if (keysOf(at(object, ...path)).length === 0) object = withValue(object, path, undefined);
  }
  const text = canonical(isSecret(object) ? withoutValues(object) : object);
  return `v1-${createHash('sha256').update(text).digest('hex').slice(0, 32)}`;
}

const keysOf = (value: Json | undefined) => (isObject(value) ? Object.keys(value) : []);

/** Keeps only known fields, so that values under a misspelt `stringData` are left out too. */
function withoutValues(secret: JsonObject): JsonObject {
  const fields = ['apiVersion', 'kind', 'metadata', 'type', 'immutable'];
  const kept = Object.entries(secret).filter(([field]) => fields.includes(field));
  const keys = new Set([...keysOf(secret.data), ...keysOf(secret.stringData)]);
  return { ...Object.fromEntries(kept), data: [...keys].sort() };
}

/** JSON with sorted keys and no spaces, as in RFC 8785. */
export function canonical(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, member]) => `${JSON.stringify(key)}:${canonical(member)}`);
  return `{${members.join(',')}}`;
}
