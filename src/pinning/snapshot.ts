import { SNAPSHOT, SNAPSHOT_ABSENT, SNAPSHOT_FOR, SNAPSHOT_OF } from '../base/names.js';
import type { ObjectMeta, SourceObject, Strings } from '../base/objects.js';
import { watchesKey, type Dependency } from '../sources/dependency.js';
import type { Source, SourceId, Sources } from '../sources/source.js';
import { requiredKeys, snapshotId, type Pins, type SnapshotNames } from './pins.js';

export type OwnerReference = NonNullable<ObjectMeta['ownerReferences']>[number];

/**
 * The ConfigMap that holds what one workload reads of `live`. It takes none of the source's labels
 * or annotations, or a GitOps tool would prune it. To an optional reference, an empty one is as good
 * as an absent one.
 */
export function snapshotOf(
  live: SourceObject | undefined,
  dependency: Dependency,
  pins: Pins,
  owner: OwnerReference,
): SourceObject {
  const required = new Set(requiredKeys(dependency));
  const copy = (values: Strings | undefined) =>
    values &&
    Object.fromEntries(
      Object.entries(values).filter(([key]) => required.has(key) || watchesKey(dependency, key)),
    );
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: {
      name: pins.sources[dependency.id],
      labels: { [SNAPSHOT]: 'true' },
      annotations: {
        [SNAPSHOT_OF]: dependency.id,
        [SNAPSHOT_FOR]: pins.of,
        ...(!live && { [SNAPSHOT_ABSENT]: 'true' }),
      },
      ownerReferences: [owner],
    },
    immutable: true,
    data: copy(live?.data),
    binaryData: copy(live?.binaryData),
  };
}

/** A source as pods with these pins see it. Undefined if its snapshot is absent, or was not read. */
export function pinnedView(
  sources: Sources,
  pins: SnapshotNames | undefined,
  id: SourceId,
): Source | null | undefined {
  const name = pins?.sources[id];
  const snapshot = name === undefined ? undefined : sources.get(snapshotId(name));
  if (snapshot?.annotations[SNAPSHOT_OF] !== id) return undefined;
  if (snapshot.annotations[SNAPSHOT_ABSENT]) return null;
  return { ...snapshot, annotations: sources.get(id)?.annotations ?? {} };
}
