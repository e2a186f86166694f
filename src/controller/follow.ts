// Follows a rollout that brings new config, by the workload's status. The leader keeps no pod.
import { rolloutReport } from '../reporting/events.js';
import { deadlineOf, rolloutState, startOf, type Start } from '../reporting/rollout.js';
import type { WorkloadRecord } from '../stamping/record.js';
import { joinChange } from './announce.js';
import type { Step } from './messages.js';
import { dueRollback } from './rollback.js';
import type { State, Tracked } from './state.js';

const stateOf = ({ state, now }: Step, { workload }: Tracked, start: Start) =>
  rolloutState(workload, start, state.settings.rolloutTimeout, now);

const bringsConfig = ({ staleAt, isUndo }: Start) => staleAt !== undefined && !isUndo;

/** A new revision has begun. One that only restarts an unfinished rollout takes its place. */
export function beginFollowing(tracked: Tracked, record: WorkloadRecord | undefined): void {
  const start = startOf(record);
  tracked.arriving = bringsConfig(start) ? { start, state: 'rolling' } : undefined;
}

/** A new leader reports only what happens from now on. */
export function resumeFollowing(
  step: Step,
  tracked: Tracked,
  record: WorkloadRecord | undefined,
): void {
  if (tracked.workload.progress.isAvailable) return;
  const start = startOf(record);
  const state = stateOf(step, tracked, start);
  if (bringsConfig(start) && state !== 'complete') tracked.arriving = { start, state };
}

/** Reports the rollout when it completes, fails or stalls. */
export function follow(step: Step, tracked: Tracked): void {
  const { arriving, workload, news } = tracked;
  // Its beginning is reported first.
  if (!arriving || news) return;
  const byStatus = stateOf(step, tracked, arriving.start);
  const state = byStatus === 'rolling' && arriving.crashing ? 'failed' : byStatus;
  // Until its controller has seen a write, such as a new annotation, nothing is known to have changed.
  if (state === arriving.state || workload.progress.updated === undefined) return;
  if (arriving.state === 'failed' && state === 'complete') joinChange(step, tracked);
  tracked.arriving = state === 'complete' ? undefined : { ...arriving, state };
  if (state === 'rolling' || workload.progress.state === 'empty') return;
  const report = rolloutReport(
    workload,
    state,
    Math.max(step.now / 1000 - arriving.start.at, 0),
    arriving.crashing,
  );
  const isQuiet = dueRollback(step, tracked) !== undefined;
  step.effects.push({
    type: 'report',
    workload,
    report: isQuiet ? { ...report, isQuiet } : report,
  });
}

/** When the rollout would fail for lack of progress. */
export const failsAt = ({ settings }: State, { arriving, workload }: Tracked) =>
  arriving?.state === 'rolling'
    ? deadlineOf(workload, arriving.start, settings.rolloutTimeout)
    : undefined;

export const STALE_CAUSES = [
  'pending',
  'waiting',
  'missing',
  'rolling',
  'failed',
  'stalled',
] as const;

/** How many of a workload's pods are stale, why, and since when in Unix seconds. */
export function staleOf({ assessment, arriving, owedSince, workload }: Tracked) {
  const { total, updated = 0 } = workload.progress;
  if (!assessment || assessment.state === 'left-out') return undefined;
  const since = Math.min(
    owedSince ?? Infinity,
    assessment.waiting?.since ?? Infinity,
    arriving?.start.staleAt ?? Infinity,
  );
  if (owedSince !== undefined) return { cause: assessment.state, pods: total, since };
  return arriving && { cause: arriving.state, pods: total - updated, since };
}
