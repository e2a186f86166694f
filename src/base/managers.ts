import { unixTime } from './duration.js';
import { at } from './json.js';
import type { ManagedFields, ObjectMeta } from './objects.js';

/** The managers' entries that hold a field at or below `path`. */
export const ownersOf = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  (metadata?.managedFields ?? []).filter(({ fieldsV1 }) =>
    at(fieldsV1, ...path.map((name) => `f:${name}`)),
  );

/** When an owner of the field at `path` last wrote to the object, in Unix seconds. 0 if unknown. */
export const writtenAt = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  Math.max(0, ...ownersOf(metadata, path).map(({ time }) => unixTime(time)));

/** The owner of the field at `path` that wrote last. */
export const lastManager = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  ownersOf(metadata, path)
    .sort((a, b) => unixTime(a.time) - unixTime(b.time))
    .at(-1)?.manager;

/** Tells an object's versions apart. A resourceVersion alone is used again after an etcd restore. */
export const versionOf = (metadata: ObjectMeta | undefined) =>
  `${metadata?.resourceVersion ?? ''}/${writtenAt(metadata, [])}`;

/** Of kubectl's writes, only `rollout undo` names no manager. The API server then takes "kubectl". */
export const isUndoManager = ({ manager, operation, subresource }: ManagedFields) =>
  manager === 'kubectl' && operation === 'Update' && !subresource;
