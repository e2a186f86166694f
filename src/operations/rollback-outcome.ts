import { isDeepStrictEqual } from 'node:util';
import { PIN } from '../base/names.js';
import { refusedIds } from '../pinning/refusal.js';
import { stepsAdvice } from '../reporting/argo-rollouts.js';
import { proofOf } from '../rollout/proof.js';
import type { SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';

export interface RollbackOutcome {
  /** `refused`: the workload had not rolled for the change yet, and now will not. */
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
  if (!isDeepStrictEqual(after.pins, before.pins)) {
    const { progress, namespace } = before.incoming;
    const stuck =
      progress.stuckPod &&
      !before.settings.evict &&
      `now run: kubectl -n ${namespace} delete pod ${progress.stuckPod}`;
    const reasons = [
      names ? `the present content of ${names} stays out` : 'the sources hold that config again',
      stuck,
      stepsAdvice(before.incoming),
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
  return whyUnchanged(before, names, refused);
}

function whyUnchanged(update: WorkloadUpdate, names: string, refused: SourceId[]): RollbackOutcome {
  const { incoming, record, pins, backPins } = update;
  const unproven = proofOf(incoming, record).unproven?.sources ?? [];
  const isPinned = (id: string) => pins?.sources[id] !== undefined;
  if (unproven.length > 0 && !unproven.some(isPinned)) {
    const reason = `its last change was to ${unproven.join(', ')}, of which no copy is kept; restore ${unproven.join(', ')}`;
    return { result: 'failed', reason };
  }
  const isAtLastProven = !backPins || isDeepStrictEqual(backPins.sources, pins?.sources);
  if (names && (isAtLastProven || unproven.length === 0))
    return { result: 'unchanged', reason: `${names} is refused already`, refused };
  return {
    result: 'failed',
    reason: isAtLastProven
      ? 'no earlier config with which it was healthy is on record; restore the config itself, or try kubectl rollout undo'
      : 'the webhook is down, pinning is off, or a snapshot is gone; run confighash doctor',
  };
}
