import { UserError } from '../base/errors.js';
import { at, isObject, type Json, type JsonObject } from '../base/json.js';
import type { Document } from './documents.js';

/** An object from a manifest. Only these fields are validated. With `generateName` it has no name. */
export type ManifestObject = JsonObject & {
  apiVersion: string;
  kind: string;
  metadata: { name?: string; namespace?: string };
};

export interface Manifest {
  object: ManifestObject;
  /** Names the file and the document, for messages. */
  origin: string;
}

/** The objects in the documents. Empty input is an error: it usually means that a pipe failed. */
export function manifestsOf(documents: readonly Document[]): Manifest[] {
  const manifests: Manifest[] = [];
  for (const document of documents) {
    mapManifests(document, (manifest) => {
      manifests.push(manifest);
      return manifest.object;
    });
  }
  if (manifests.length === 0) throw new UserError('the input holds no objects');
  return manifests;
}

/** Applies `map` to each object in a document, including the items of a List. */
export function mapManifests(document: Document, map: (manifest: Manifest) => JsonObject): Json {
  const visit = (value: Json, origin: string, implied?: JsonObject): Json => {
    if (!isObject(value)) throw new UserError(`${origin}: it is not a Kubernetes object`);
    const { apiVersion = null, kind, items } = value;
    if (typeof kind === 'string' && kind.endsWith('List') && items !== undefined) {
      if (items === null) return value;
      if (!Array.isArray(items)) throw new UserError(`${origin}: items is not a list`);
      // The API server leaves the type off the items of a typed list, such as a SecretList.
      const type = { apiVersion, kind: kind.slice(0, -'List'.length) };
      return {
        ...value,
        items: items.map((item, i) => visit(item, `${origin}, item ${i + 1}`, type)),
      };
    }
    const object = kind === undefined ? { ...implied, ...value } : value;
    return map({ object: validated(object, origin), origin });
  };
  return document.value === null ? null : visit(document.value, document.origin);
}

function validated(object: JsonObject, origin: string): ManifestObject {
  const expect = (holds: boolean, problem: string) => {
    if (!holds) throw new UserError(`${origin}: ${problem}`);
  };
  const isText = (...path: string[]) => typeof at(object, ...path) === 'string';
  const has = (...path: string[]) => isText(...path) && at(object, ...path) !== '';
  expect(has('apiVersion'), 'it has no apiVersion');
  expect(has('kind'), 'it has no kind');
  expect(
    object.kind !== 'Kustomization' || !/^kustomize\.config\./.test(object.apiVersion as string),
    'it is a Kustomization; use -k, or pipe "kustomize build" to -f -',
  );
  for (const field of ['name', 'namespace']) {
    const isUnset = at(object, 'metadata', field) == null;
    expect(isUnset || isText('metadata', field), `metadata.${field} is not a string; quote it`);
  }
  expect(has('metadata', 'name') || has('metadata', 'generateName'), 'it has no metadata.name');
  for (const field of ['annotations', 'labels']) {
    const map = at(object, 'metadata', field) ?? {};
    const isValid = isObject(map) && Object.values(map).every((v) => typeof (v ?? '') === 'string');
    expect(isValid, `metadata.${field} must map names to strings; quote numbers and booleans`);
  }
  return object as ManifestObject;
}
