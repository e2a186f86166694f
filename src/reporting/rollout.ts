import { podOwnerOf } from '../kinds/workload-ref.js';
import { isUniform } from '../kinds/progress.js';
import { workloadRow } from '../kinds/table.js';
import type { Workload } from '../kinds/workload.js';
import { notesOf } from '../stamping/notes-format.js';
import type { WorkloadRecord } from '../stamping/record.js';

/** `stalled`: nothing will replace its older pods, since it is paused, `OnDelete` or partitioned. */
export const ROLLOUT_STATES = ['complete', 'rolling', 'failed', 'stalled'] as const;
export type RolloutState = (typeof ROLLOUT_STATES)[number];

/** What a record says of the current revision. */
export interface Start {
  /** When it began, in Unix seconds. 0 if unknown. */
  at: number;
  /** When older pods turned stale. Undefined if the revision brings no new config. */
  staleAt: number | undefined;
  /** It goes back to earlier config. */
  isUndo?: boolean;
}

export function startOf(record: WorkloadRecord | undefined): Start {
  const notes = notesOf(record);
  if (notes?.last) return { at: notes.last.at, staleAt: notes.leftAt, isUndo: notes.last.undo };
  // An older release notes only rolls, and rounds their times up.
  const rolledAt = record?.cause.length ? record.rolls.at(-1) : undefined;
  return { at: rolledAt ? rolledAt - 1 : 0, staleAt: rolledAt };
}

/** When a rollout fails unless its status moves, in milliseconds. Undefined if its controller says. */
export function deadlineOf(workload: Workload, start: Start, timeoutMs: number) {
  const [{ kind }, { progress }] = [podOwnerOf(workload), workload];
  const movedAt = Math.max(progress.movedAt, start.at);
  if (workloadRow(kind).hasDeadline || progress.updated === undefined || !movedAt) return undefined;
  return (movedAt + 1) * 1000 + timeoutMs;
}

/** How the rollout of a workload's pod template stands. A roll that is still owed is no part of it. */
export function rolloutState(
  workload: Workload,
  start: Start,
  timeoutMs: number,
  now: number,
): RolloutState {
  const { progress } = workload;
  const { state, updated, heldBy, frozen, completedAt = -1, failedAt = -1 } = progress;
  if (updated === undefined) return 'rolling';
  // A condition that is older than the revision speaks of the one before.
  if (progress.isAvailable || (isUniform(progress) && updated > 0 && completedAt >= start.at))
    return 'complete';
  if (heldBy && !isUniform(progress) && (frozen || state === 'complete')) return 'stalled';
  const isLate = now >= (deadlineOf(workload, start, timeoutMs) ?? Infinity);
  return isLate || failedAt >= start.at ? 'failed' : 'rolling';
}
