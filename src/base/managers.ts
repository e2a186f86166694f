import { at } from './json.js';
import type { ObjectMeta } from './objects.js';

/** The managers' entries that hold a field at or below `path`. */
export const ownersOf = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  (metadata?.managedFields ?? []).filter(({ fieldsV1 }) =>
    at(fieldsV1, ...path.map((name) => `f:${name}`)),
  );

/** When an owner of the field at `path` last wrote to the object, in Unix seconds. 0 if unknown. */
export const writtenAt = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  Math.max(0, ...ownersOf(metadata, path).map(({ time = '' }) => Date.parse(time) / 1000 || 0));

/** Tells an object's versions apart. A resourceVersion alone is used again after an etcd restore. */
export const versionOf = (metadata: ObjectMeta | undefined) =>
  `${metadata?.resourceVersion ?? ''}/${writtenAt(metadata, [])}`;
