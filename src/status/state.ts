import type { Evaluation } from '../stamping/rule.js';
import type { WorkloadUpdate } from '../stamping/update.js';

/** Whether a workload's pod template has the current config. It says nothing of its pods. */
export const WORKLOAD_STATES = [
  'current',
  'pending',
  'waiting',
  'missing',
  'unrecorded',
  'left-out',
] as const;
export type WorkloadState = (typeof WORKLOAD_STATES)[number];

/** The state of a stored workload, from the rule's decision on an apply that changes nothing. */
export function stateOf({ update, facts, decision }: Evaluation): WorkloadState {
  if (decision.outcome === 'left-out') return 'left-out';
  if (decision.missing.length > 0) return 'missing';
  if (decision.waiting) return 'waiting';
  if (decision.changed.length > 0) return 'pending';
  if (decision.refused) return 'waiting';
  if (!decision.record) return 'left-out';
  return update.record?.keyId === facts.key.id ? 'current' : 'unrecorded';
}

/** The state by the record alone, for a caller who may not read the key or the sources. */
export function recordedStateOf({ record, selection, refusal }: WorkloadUpdate): WorkloadState {
  if (selection.leftOut && !record?.entries.size) return 'left-out';
  if (!record) return selection.candidates({}).length > 0 ? 'unrecorded' : 'left-out';
  if (record.missing.length > 0) return 'missing';
  return (record.waiting ?? refusal) ? 'waiting' : 'current';
}
