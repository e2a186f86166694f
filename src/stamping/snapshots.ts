import { pinnedIds, snapshotId, snapshotName, type Pins } from '../pinning/pins.js';
import type { Dependency } from '../sources/dependency.js';
import type { SourceId } from '../sources/source.js';
import { currentConfigOf } from './config.js';
import type { Facts } from './facts.js';
import type { WorkloadUpdate } from './update.js';

/** A snapshot that a stored workload names, and that is absent. */
export interface AbsentSnapshot {
  pins: Pins;
  id: SourceId;
  /** Set if the live source still has the pinned content, so that the snapshot can be made. */
  dependency?: Dependency;
}

/** The absent snapshots of the workload's pins and of its baseline, as far as `facts` has read them. */
export function absentSnapshots(
  update: WorkloadUpdate,
  facts: Pick<Facts, 'key' | 'sources'>,
): AbsentSnapshot[] {
  const { record } = update;
  const { key, sources } = facts;
  const absent = [update.pins, update.baseline].flatMap((pins) =>
    pinnedIds(pins).flatMap((id) =>
      pins && sources.get(snapshotId(pins.sources[id] ?? '')) === null ? { pins, id } : [],
    ),
  );
  if (absent.length === 0) return [];
  const { entries } = currentConfigOf(update, facts);
  return absent.map(({ pins, id }) => {
    const dependency = update.selection.dependency(id, sources.get(id));
    const digest = entries.get(id)?.digest;
    if ('reason' in dependency || digest === undefined) return { pins, id };
    // Under a new key the snapshot's name proves nothing, but the record does.
    const hasPinnedContent =
      pins.key === key.id
        ? snapshotName(key, pins.of, dependency, digest) === pins.sources[id]
        : record?.keyId === key.id &&
          record.entries.get(id)?.digest === digest &&
          dependency.ignored.length === 0;
    return { pins, id, dependency: hasPinnedContent ? dependency : undefined };
  });
}

/** The snapshots that can be made now. */
export const unmadeSnapshots = (...inputs: Parameters<typeof absentSnapshots>) =>
  absentSnapshots(...inputs).flatMap(({ pins, dependency }) =>
    dependency ? { pins, dependency } : [],
  );

/** The pinned sources whose snapshot is gone for good, since the live source has moved on. */
export const lostSnapshots = (update: WorkloadUpdate, facts: Pick<Facts, 'key' | 'sources'>) =>
  absentSnapshots(update, facts).flatMap(({ pins, id, dependency }) =>
    pins === update.pins && !dependency ? id : [],
  );
