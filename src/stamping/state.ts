import { describeWaiting } from './pacing.js';
import type { Decision } from './rule.js';
import type { Write } from './write.js';

export const WORKLOAD_STATES = [
  'current',
  'pending',
  'waiting',
  'missing',
  'unrecorded',
  'left-out',
] as const;
export type WorkloadState = (typeof WORKLOAD_STATES)[number];

export interface Standing {
  state: WorkloadState;
  reason?: string;
}

/** How a stored workload stands, given the decision for a write that changes nothing. */
export function standingOf(write: Write, decision: Decision, keyId: string): Standing {
  const { outcome, changed, missing, waiting, record } = decision;
  if (outcome === 'left-out') {
    return {
      state: 'left-out',
      reason: write.selection.leftOut?.reason ?? decision.warnings.at(-1),
    };
  }
  if (missing.length > 0) {
    const held = changed.length > 0 ? `; the roll for ${changed.join(', ')} waits` : '';
    return { state: 'missing', reason: `needs ${missing.join(', ')}${held}` };
  }
  if (waiting) return { state: 'waiting', reason: describeWaiting(waiting) };
  if (changed.length > 0) return { state: 'pending', reason: `${changed.join(', ')} changed` };
  if (record === undefined) return { state: 'left-out', reason: 'it has no watched source' };
  if (write.record?.keyId !== keyId) {
    return { state: 'unrecorded', reason: 'its config is not on record yet' };
  }
  return { state: 'current' };
}
