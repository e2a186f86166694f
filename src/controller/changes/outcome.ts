// What a change has come to for one workload. The notices and the log both go by this.
import type { ChangeOutcome } from '../../changes/spec.js';
import type { RolloutPhase } from '../../rollout/status.js';
import type { Observed } from '../observed/workload.js';

export type Outcome = Extract<
  ChangeOutcome,
  'RolledBack' | 'Failed' | 'Halted' | 'Waiting' | 'Rolling' | 'Complete'
>;

/** `rollout` is the phase of the workload's rollout for this change, until that completes. */
export function outcomeOf(
  { assessment }: Observed,
  source: string,
  rollout: RolloutPhase | undefined,
): Outcome {
  const difference = assessment?.differences?.get(source);
  if (difference?.isRefused) return 'RolledBack';
  if (rollout === 'failed') return 'Failed';
  if (difference)
    return assessment?.waiting?.reason === 'halted' || difference.isHalted ? 'Halted' : 'Waiting';
  if (rollout === 'rolling') return 'Rolling';
  return rollout === 'stalled' ? 'Waiting' : 'Complete';
}
