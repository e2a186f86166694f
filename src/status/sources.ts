import { refusedIds } from '../pinning/refusal.js';
import { namedKeys, watchesEveryKey } from '../sources/dependency.js';
import { addressOf, type SourceId } from '../sources/source.js';
import type { Evaluation } from '../stamping/rule.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { WorkloadStatus } from './workload.js';

interface SourceStatus {
  kind: string;
  namespace: string;
  name: string;
  state: 'current' | 'changed' | 'missing' | 'absent' | 'ignored';
  reason?: string;
  /** The snapshot that new pods read in its place. */
  snapshot?: string;
  /** It has changed, and that content was rolled back. */
  refused?: true;
  /** Its files are reloaded in place, so `keys` has only those that still roll. */
  reloaded?: true;
  /** `*` is every key. */
  keys: string[];
  ignoredKeys: readonly string[];
}

/** The status of each source of a workload, by id. Without an evaluation, it comes from `status`. */
export function sourceStatuses(
  update: WorkloadUpdate,
  status: WorkloadStatus,
  evaluation: Evaluation | undefined,
): Map<SourceId, SourceStatus> {
  const known = [
    ...(evaluation?.facts.sources.keys() ?? []),
    ...(update.record?.entries.keys() ?? []),
  ];
  const ids = [...new Set([...update.selection.mentioned({}), ...known])]
    .filter((id) => !update.snapshots.has(id))
    .sort();
  return new Map(ids.map((id) => [id, sourceStatus(id, update, status, evaluation)]));
}

function sourceStatus(
  id: SourceId,
  update: WorkloadUpdate,
  { state, owed }: WorkloadStatus,
  evaluation: Evaluation | undefined,
): SourceStatus {
  const address = addressOf(id, update.incoming.namespace);
  const ignored = (reason: string) => ({
    ...address,
    state: 'ignored' as const,
    reason,
    keys: [],
    ignoredKeys: [],
  });
  const source = evaluation?.facts.sources.get(id);
  const selected = update.selection.dependency(id, source);
  const recorded = update.recordedDependencies().find((each) => each.id === id);
  const { changed, missing, refused } = evaluation?.decision ?? owedOnRecord(update, owed);

  // Use the recorded scope for a source that has changed, and for all if the sources can't be read.
  const dependency = (!evaluation || changed.includes(id) ? recorded : undefined) ?? selected;
  if ('reason' in dependency) return ignored(dependency.reason);
  if (state === 'left-out') return ignored('the workload is left out');
  if (!evaluation && update.record && !recorded && !missing.includes(id))
    return ignored('not on record');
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
    reloaded: dependency.reloaded,
    keys: watchesEveryKey(dependency) ? ['*'] : namedKeys(dependency),
    ignoredKeys: dependency.ignored,
  };
}

const owedOnRecord = ({ record, refusal }: WorkloadUpdate, owed: SourceId[]) => ({
  refused: refusal,
  changed: owed,
  missing: record?.missing ?? [],
});
