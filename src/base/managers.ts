import { unixTime } from './duration.js';
import { at } from './json.js';
import type { ManagedFields, ObjectMeta } from './objects.js';

/** The `managedFields` entries that own a field at or below `path`. */
export const ownersOf = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  (metadata?.managedFields ?? []).filter(({ fieldsV1 }) =>
    at(fieldsV1, ...path.map((name) => `f:${name}`)),
  );

/** When an owner of the field at `path` last wrote to the object, in Unix seconds. 0 if unknown. */
export const writtenAt = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  Math.max(0, ...ownersOf(metadata, path).map(({ time }) => unixTime(time)));

/** The name of the field manager that most recently wrote, among the owners of `path`. */
export const lastManager = (metadata: ObjectMeta | undefined, path: readonly string[]) =>
  ownersOf(metadata, path)
    .sort((a, b) => unixTime(a.time) - unixTime(b.time))
    .at(-1)?.manager;

/** Identifies an object's version. Includes the time, as an etcd restore reuses resourceVersions. */
export const versionOf = (metadata: ObjectMeta | undefined) =>
  `${metadata?.resourceVersion ?? ''}/${writtenAt(metadata, [])}`;

/** The names that these programs' files have, such as `kubectl.exe`, `kubectl-1.34` or `oc`. */
const KUBECTL = /^(?:kubectl|oc)(?:[-_.]?v?\d[\w.-]*)?(?:\.exe)?$/;
export const isArgoPlugin = ({ manager = '' }: ManagedFields) =>
  /^kubectl[-_]argo[-_]rollouts/.test(manager);

/** Detects `rollout undo`: it sends no field manager, so the API server records the program's name. */
export const isUndoManager = (entry: ManagedFields) =>
  entry.operation === 'Update' &&
  !entry.subresource &&
  (KUBECTL.test(entry.manager ?? '') || isArgoPlugin(entry));
