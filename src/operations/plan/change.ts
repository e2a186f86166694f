import type { Warn } from '../../base/annotations.js';
import { nameOf } from '../../kinds/names.js';
import type { Manifest, ManifestObject } from '../../manifests/objects.js';
import { describeEncrypted, withLiveValues } from '../../manifests/sops.js';
import type { Orphan } from '../orphans.js';

export type PlannedManifest = Manifest & { namespace: string; name: string };

/** What is to be applied and pruned. If two manifests name one object, the later one counts. */
export interface PlannedChange {
  manifests: PlannedManifest[];
  orphans: Orphan[];
  /** Sources that something else fills in later, in any namespace. By their id. */
  provided: Set<string>;
  fieldManager: string;
  warn: Warn;
  /** For what could not be judged, or deserves a second look. */
  note: Warn;
  /** For a part of the change, or of the cluster, that the caller's rights keep out of the plan. */
  leaveOut: Warn;
}

/** A manifest's object in its namespace, and without what SOPS has encrypted. */
export function comparable(
  { object, namespace, name }: PlannedManifest,
  live: object | undefined,
  note: Warn,
): ManifestObject {
  const readable = withLiveValues(object, live);
  if (readable && live)
    note(describeEncrypted(`${nameOf({ kind: object.kind, name })} in ${namespace}`));
  const { metadata, ...rest } = readable ?? object;
  return { ...rest, metadata: { ...metadata, namespace } };
}
