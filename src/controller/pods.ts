// Some things show only in pods: a crash loop, and the pod that a StatefulSet is stuck on. The leader
// looks at a workload's pods while one of those is possible, and keeps none of them.
import { readSwitch } from '../base/annotations.js';
import { EVICT, PINS } from '../base/names.js';
import { allowsPinning } from '../base/settings.js';
import type { PodHealth } from '../kinds/health.js';
import type { Workload } from '../kinds/workload.js';
import { evictionFailed, podEvicted, podStuck } from '../reporting/events.js';
import { begin, pause, tell } from './chores.js';
import type { ControllerEvent, Step } from './messages.js';
import { rollsBack } from './rollback.js';
import type { State, Tracked } from './state.js';

/** A workload is looked at ten times in as long as it has stood still, within these bounds. */
const PAUSE_MS = { least: 3000, most: 60_000 };

const isPinned = ({ settings }: State, { templateAnnotations }: Workload) =>
  allowsPinning(settings) && PINS in templateAnnotations;

/** Whoever asks for a rollback asks for what it takes. */
function mayEvict(state: State, { workload, assessment }: Tracked): boolean {
  if (!state.settings.evict) return false;
  const namespace = state.namespaces.get(workload.namespace)?.annotations ?? {};
  if (workload.annotations[EVICT] === 'false') return false;
  return (
    readSwitch(workload.annotations, namespace, EVICT, () => undefined) ||
    assessment?.refused !== undefined ||
    rollsBack(state, workload)
  );
}

/** Whether it is told by its pods which of them is stuck, and not guessed from its status. */
export const seesPods = (state: State, tracked: Tracked) =>
  isPinned(state, tracked.workload) || mayEvict(state, tracked);

function needsLook(state: State, tracked: Tracked): boolean {
  const { workload, assessment, arriving } = tracked;
  if (!assessment || assessment.state === 'left-out' || !seesPods(state, tracked)) return false;
  return (
    workload.progress.isBlocked || (arriving?.state === 'rolling' && isPinned(state, workload))
  );
}

function pauseFor({ now }: Step, { workload, arriving }: Tracked): number {
  const stillMs = now - Math.max(workload.progress.movedAt, arriving?.start.at ?? 0) * 1000;
  return Math.min(Math.max(stillMs / 10, PAUSE_MS.least), PAUSE_MS.most);
}

/** The first look comes after a pause, by which time a quick rollout needs none. */
export function watchPods(step: Step, tracked: Tracked): void {
  if (needsLook(step.state, tracked) && begin(tracked, 'pods'))
    pause(step, tracked, 'pods', PAUSE_MS.least);
}

export function lookAtPods({ state, effects }: Step, tracked: Tracked): void {
  if (needsLook(state, tracked) && begin(tracked, 'pods'))
    effects.push({ type: 'inspect', tracked });
}

export function podsInspected(
  step: Step,
  tracked: Tracked,
  seen: Workload,
  pods: PodHealth[] | undefined,
): void {
  const { workload, arriving } = tracked;
  const isSame =
    seen.templateAnnotations[PINS] === workload.templateAnnotations[PINS] &&
    seen.templateDigest === workload.templateDigest;
  const all = isSame && pods ? pods : [];
  const stamps = Object.values(workload.templateAnnotations);
  const isCurrent = (pod: PodHealth) =>
    Object.values(pod.stamps).some((stamp) => stamps.includes(stamp));
  const crashing = all.find((pod) => pod.crashes && !pod.terminating && isCurrent(pod));
  if (arriving && crashing && isPinned(step.state, workload)) arriving.crashing ??= crashing.name;

  const stuck = all.some(({ terminating }) => terminating)
    ? undefined
    : all.find(({ isStuck }) => isStuck);
  if (stuck && workload.progress.isBlocked) {
    const report = podEvicted(stuck.name, 'which never became ready and held up the rollout');
    if (mayEvict(step.state, tracked))
      return void step.effects.push({ type: 'evict', tracked, pod: stuck, report });
    tell(step, tracked, podStuck(stuck.name));
  }
  pause(step, tracked, 'pods', pauseFor(step, tracked), pods === undefined);
}

export function podEvictedOrNot(
  step: Step,
  { tracked, pod, report, error }: Extract<ControllerEvent, { type: 'evicted' }>,
): void {
  if (error === undefined)
    step.effects.push({ type: 'report', workload: tracked.workload, report });
  else tell(step, tracked, evictionFailed(pod, error));
  pause(step, tracked, 'pods', PAUSE_MS.least, error !== undefined);
}
