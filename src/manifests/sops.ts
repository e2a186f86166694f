// SOPS encrypts the values of a manifest, leaves the keys readable, and adds the field `sops`.
import { at, entriesOf, isObject, withValue, type Json, type JsonObject } from '../base/json.js';
import { sourceKindOf } from '../sources/kinds.js';
import type { ManifestObject } from './objects.js';

const MARK = 'ENC[AES256_GCM,data:';
/** Stands for a new value. It is valid as text and as base64. */
const PLACEHOLDER = 'AAAA';

const decoded = (text: string) => Buffer.from(text, 'base64').toString();
const hasMark = (value: Json | undefined) => typeof value === 'string' && value.includes(MARK);
/** kustomize's generators put an encrypted file or variable into a Secret as base64. */
const holdsMark = (value: Json | undefined) => typeof value === 'string' && hasMark(decoded(value));

/** Without `--encrypted-regex`, SOPS hides even what an object is. */
export const isWhollyEncrypted = ({ apiVersion, kind, metadata }: ManifestObject) =>
  [apiVersion, kind, metadata.name, metadata.namespace].some(hasMark);

export const WHOLLY_ENCRYPTED =
  'SOPS has encrypted its kind or name; decrypt it first, or encrypt only data and stringData';

/**
 * The manifest with the live object's value in place of each encrypted one, so that a comparison finds
 * only what was added or removed. Undefined if nothing in it is encrypted.
 */
export function withLiveValues(
  manifest: ManifestObject,
  live: object | undefined,
): ManifestObject | undefined {
  const isSecret = sourceKindOf(manifest) === 'secret';
  const data = entriesOf(isSecret ? manifest.data : undefined);
  // A program that decrypts a file by itself gets it as it is, and then it can be compared.
  const generated = data.filter(
    ([key, value]) => holdsMark(value) && !holdsMark(at(live, 'data', key)),
  );
  const hasField = hasMark(at(manifest, 'sops', 'mac'));
  if (!hasField && generated.length === 0) return undefined;

  const stringData = entriesOf(isSecret ? at(live, 'data') : undefined).map(
    ([key, value]) => [key, decoded(typeof value === 'string' ? value : '')] as const,
  );
  const actual = { ...live, stringData: Object.fromEntries(stringData) } as JsonObject;
  let object = hasField ? substitute(withValue(manifest, ['sops'], undefined), actual) : manifest;
  for (const [key] of generated)
    object = withValue(object, ['data', key], at(live, 'data', key) ?? PLACEHOLDER);
  // An encrypted file of variables has SOPS's own fields among them.
  if (generated.some(([key]) => key === 'sops_mac'))
    for (const [key] of data.filter(([key]) => key.startsWith('sops_')))
      object = withValue(object, ['data', key], undefined);
  return object as ManifestObject;
}

function substitute(value: Json, live: Json | undefined): Json {
  if (Array.isArray(value))
    return value.map((each, index) =>
      substitute(each, Array.isArray(live) ? live[index] : undefined),
    );
  if (isObject(value))
    return Object.fromEntries(
      entriesOf(value).map(([key, each]) => [key, substitute(each, at(live, key))]),
    );
  return hasMark(value) ? (live ?? PLACEHOLDER) : value;
}

export const describeEncrypted = (name: string) =>
  `${name} is encrypted by SOPS, so the names of its keys are compared, and not their values`;
