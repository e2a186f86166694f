import { isDeepStrictEqual } from 'node:util';
import { PIN } from '../base/names.js';
import { refusedIds } from '../pinning/refusal.js';
import type { SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { workloadStatus } from '../status/workload.js';

export interface RollbackOutcome {
  /** `refused`: the change had not reached it yet, and now it won't. */
  result: 'rolled-back' | 'refused' | 'unchanged' | 'failed';
  reason: string;
  refused?: SourceId[];
}

export function whyNoRollback({ pins }: WorkloadUpdate, source?: SourceId): string | undefined {
  if (!pins)
    return `it is not pinned, so there is no earlier config; restore the config itself, and see ${PIN}`;
  return source && pins.sources[source] === undefined
    ? `it does not pin ${source}; restore that itself`
    : undefined;
}

/** What a rollback has done, going by the workload before and after. */
export function rollbackOutcome(before: WorkloadUpdate, after: WorkloadUpdate): RollbackOutcome {
  const refused = refusedIds(after.refusal);
  const names = refused.join(', ');
  if (after.pins?.stamp !== before.pins?.stamp) {
    const { progress, namespace } = before.incoming;
    const stuck =
      progress.stuckPod &&
      !before.settings.evict &&
      `now run: kubectl -n ${namespace} delete pod ${progress.stuckPod}`;
    const reasons = [
      names ? `the present content of ${names} stays out` : 'the sources hold that config again',
      stuck,
    ];
    return { result: 'rolled-back', reason: reasons.filter(Boolean).join('; '), refused };
  }
  if (
    after.refusal &&
    (after.refusal.at !== before.refusal?.at || names !== refusedIds(before.refusal).join(', '))
  )
    return {
      result: 'refused',
      reason: `the change to ${names} had not reached it, and stays out`,
      refused,
    };
  const isAtLastGood =
    !before.backPins || isDeepStrictEqual(before.backPins.sources, before.pins?.sources);
  const { rollout } = workloadStatus({ update: before }, Date.now());
  if (after.refusal && (isAtLastGood || rollout.reason === 'Available'))
    return { result: 'unchanged', reason: `${names} is refused already`, refused };
  return {
    result: 'failed',
    reason: isAtLastGood
      ? 'no earlier config with which it was healthy is on record; try kubectl rollout undo'
      : 'the webhook is down, pinning is off, or a snapshot is gone; run confighash doctor',
  };
}
