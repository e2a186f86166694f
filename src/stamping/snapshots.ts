import { pinnedIds, snapshotId, snapshotName } from '../pinning/pins.js';
import type { Dependency } from '../sources/dependency.js';
import { currentConfigOf } from './config.js';
import type { Facts } from './facts.js';
import type { WorkloadUpdate } from './update.js';

/** The stored pins' sources whose snapshot is absent, and could be made from the live source. */
export function unmadeSnapshots(
  update: WorkloadUpdate,
  facts: Pick<Facts, 'key' | 'sources'>,
): Dependency[] {
  const { pins, record } = update;
  const { key, sources } = facts;
  const absent = pinnedIds(pins).filter(
    (id) => sources.get(snapshotId(pins?.sources[id] ?? '')) === null,
  );
  if (!pins || absent.length === 0) return [];
  const { entries } = currentConfigOf(update, facts);
  return absent.flatMap((id) => {
    const dependency = update.selection.dependency(id, sources.get(id));
    const digest = entries.get(id)?.digest;
    if ('reason' in dependency || digest === undefined) return [];
    // Under a new key the snapshot's name proves nothing, but the record does.
    const hasPinnedContent =
      pins.key === key.id
        ? snapshotName(key, pins.of, dependency, digest) === pins.sources[id]
        : record?.keyId === key.id &&
          record.entries.get(id)?.digest === digest &&
          dependency.ignored.length === 0;
    return hasPinnedContent ? [dependency] : [];
  });
}
