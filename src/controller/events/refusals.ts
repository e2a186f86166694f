import { refusedIds } from '../../pinning/refusal.js';
import { sourceKey, type SourceId } from '../../sources/source.js';
import type { WorkloadChange } from '../observed/workload.js';

/** The sources that a write has taken back, each with the changed keys where those are known. */
export function newlyRefused({ observed, before, after }: WorkloadChange): [SourceId, string[]][] {
  if (!after.refusal || after.refusal.at === before.refusal?.at) return [];
  const revision = after.record?.history?.lastRevision;
  return refusedIds(after.refusal).map((id) => {
    const difference = observed.assessment?.differences?.get(sourceKey(id, observed.workload));
    const keys = (revision?.undo ? revision.sources?.[id] : difference)?.keys ?? [];
    return [id, keys.filter((key) => key !== '*')];
  });
}
