import type { Workload } from '../kinds/workload.js';
import { identifyRevision, type Outcome } from './proof.js';
import type { RolloutRecord } from './record.js';
import type { RolloutStatus } from './status.js';

/** What the rollout has come to, if the record doesn't say so yet. */
export function unrecordedOutcome(
  workload: Workload,
  record: RolloutRecord | undefined,
  { config, reason, pod }: RolloutStatus,
): Outcome | undefined {
  const type = reason === 'Available' ? 'proven' : config === 'failed' ? 'failed' : undefined;
  if (!record || !type || !config) return undefined;
  // Config from a release without proof counts as proven without a write.
  if (type === 'proven' && !record.proven && !record.unproven) return undefined;
  const { revision } = identifyRevision(workload, record);
  return record[type]?.revision === revision ? undefined : { type, revision, pod };
}
