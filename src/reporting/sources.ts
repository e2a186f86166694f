import { refusedIds } from '../pinning/refusal.js';
import { namedKeys, watchesEveryKey } from '../sources/dependency.js';
import { addressOf, type SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { Inspection } from './standing.js';

interface SourceReport {
  kind: string;
  namespace: string;
  name: string;
  state: 'current' | 'changed' | 'missing' | 'absent' | 'ignored';
  reason?: string;
  /** The snapshot that new pods read in its place. */
  snapshot?: string;
  /** It has changed, and that content was taken back. */
  refused?: true;
  /** `*` is every key. */
  keys: string[];
  ignoredKeys: readonly string[];
}

/** How each source of a workload stands, by id. */
export function describeSources(inspection: Inspection): Map<SourceId, SourceReport> {
  const { update, live } = inspection;
  const known = [...(live?.facts.sources.keys() ?? []), ...(update.record?.entries.keys() ?? [])];
  const ids = [...new Set([...update.selection.mentioned({}), ...known])]
    .filter((id) => !update.snapshots.has(id))
    .sort();
  return new Map(ids.map((id) => [id, describeSource(inspection, id)]));
}

function describeSource({ update, live, standing }: Inspection, id: SourceId): SourceReport {
  const address = addressOf(id, update.incoming.namespace);
  const ignored = (reason: string) => ({
    ...address,
    state: 'ignored' as const,
    reason,
    keys: [],
    ignoredKeys: [],
  });
  const source = live?.facts.sources.get(id);
  const selected = update.selection.dependency(id, source);
  const recorded = update.recordedDependencies().find((each) => each.id === id);
  const { changed, missing, refused } = live?.decision ?? owedOnRecord(update);

  // Use the recorded scope for a source that has changed, and for all if the sources can't be read.
  const dependency = (!live || changed.includes(id) ? recorded : undefined) ?? selected;
  if ('reason' in dependency) return ignored(dependency.reason);
  if (standing.state === 'left-out') return ignored('the workload is left out');
  if (!live && update.record && !recorded && !missing.includes(id)) return ignored('not on record');
  const isRefused = refusedIds(refused).includes(id);
  const present = source === null ? 'absent' : 'current';
  return {
    ...address,
    state: missing.includes(id)
      ? 'missing'
      : changed.includes(id) || isRefused
        ? 'changed'
        : present,
    snapshot: update.pins?.sources[id],
    refused: isRefused || undefined,
    keys: watchesEveryKey(dependency) ? ['*'] : namedKeys(dependency),
    ignoredKeys: dependency.ignored,
  };
}

const owedOnRecord = ({ record, refusal }: WorkloadUpdate) => ({
  refused: refusal,
  changed: record?.waiting?.sources ?? [],
  missing: record?.missing ?? [],
});
