// Work for a workload that is no write to it. Each chore runs one at a time, with a pause between.
import { DUE } from '../base/names.js';
import {
  actionFailed,
  jobStarted,
  podUnpinned,
  snapshotFailed,
  type Report,
} from '../reporting/events.js';
import { backoffMs } from './inputs.js';
import type { ControllerEvent, Step } from './messages.js';
import { isListed, type Chore, type Tracked } from './state.js';

/** Events expire after an hour, so a warning that still holds is given again. */
export const REPEAT_MS = 1_800_000;
/** A workload has this many Events about its pods in that time, at most. */
const MAX_TOLD = 10;

const choreOf = (tracked: Tracked, chore: Chore) =>
  ((tracked.chores ??= {})[chore] ??= { isBusy: false, failures: 0 });

/** Claims a chore. False if it is under way, or its pause has not ended. */
export function begin(tracked: Tracked, chore: Chore): boolean {
  const state = choreOf(tracked, chore);
  return !state.isBusy && (state.isBusy = true);
}

/** Lets it be begun again after `ms`, or later if it keeps failing. */
export function pause(
  { now, effects }: Step,
  tracked: Tracked,
  chore: Chore,
  ms: number,
  hasFailed = false,
): void {
  const state = choreOf(tracked, chore);
  state.failures = hasFailed ? state.failures + 1 : 0;
  effects.push({
    type: 'timer',
    id: `${chore} ${tracked.id}`,
    at: now + Math.max(ms, backoffMs(state.failures)),
  });
}

/** The workload whose chore that timer is for, if it is one. */
export function pauseEnded({ state }: Step, timer: string): [Tracked, Chore] | undefined {
  const [chore, id = ''] = timer.split(' ') as [Chore, string?];
  const tracked = state.workloads.get(id);
  if (!tracked?.chores?.[chore]) return undefined;
  choreOf(tracked, chore).isBusy = false;
  return [tracked, chore];
}

/** Raises an Event, unless the same was raised lately. */
export function tell({ now, effects }: Step, tracked: Tracked, report: Report): void {
  const told = new Map([...(tracked.told ?? [])].filter(([, at]) => now < at + REPEAT_MS));
  if (told.has(report.message) || told.size >= MAX_TOLD) return;
  tracked.told = told.set(report.message, now);
  effects.push({ type: 'report', workload: tracked.workload, report });
}

export function keepSnapshots({ effects }: Step, tracked: Tracked): void {
  if (tracked.assessment?.lacksSnapshot && begin(tracked, 'snapshots'))
    effects.push({ type: 'make', tracked });
}

/** The pause lets the watch show the new snapshots. */
export function snapshotsMade(step: Step, tracked: Tracked, error: string | undefined): void {
  if (error !== undefined) tell(step, tracked, snapshotFailed(error));
  pause(step, tracked, 'snapshots', 1000, error !== undefined);
}

/** The list of pods can come before that of their workloads. */
export function podSeenUnpinned(step: Step, id: string, pod: string): void {
  const { workloads, namespaces, unpinned } = step.state;
  const tracked = workloads.get(id);
  if (!isListed(step.state)) unpinned.set(id, pod);
  else if (tracked && namespaces.has(tracked.workload.namespace))
    tell(step, tracked, podUnpinned(pod));
}

/** How long until a Job that could not start yet is tried again. */
const ACTION_MS = 3000;

export function beginAction({ effects }: Step, tracked: Tracked): void {
  const { workload, assessment } = tracked;
  const isSuspended = workload.runsJobs && workload.progress.heldBy === 'pause';
  const isDue =
    DUE in workload.annotations && assessment && assessment.state !== 'left-out' && !isSuspended;
  if (isDue && begin(tracked, 'action')) effects.push({ type: 'act', tracked });
}

export function actionEnded(
  step: Step,
  { tracked, job, error }: Extract<ControllerEvent, { type: 'acted' }>,
): void {
  if (job !== undefined)
    step.effects.push({ type: 'report', workload: tracked.workload, report: jobStarted(job) });
  // One failure is usually a conflict with the workload's own controller.
  if (error !== undefined && tracked.chores?.action?.failures)
    tell(step, tracked, actionFailed(error));
  pause(step, tracked, 'action', ACTION_MS, error !== undefined);
}
