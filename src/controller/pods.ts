// Some things show only in pods: a crash loop, the pod that a StatefulSet is stuck on, and the next to evict. The leader
// looks at a workload's pods while one of those is possible, and keeps none of them.
import { isDeepStrictEqual } from 'node:util';
import { readSwitch } from '../base/annotations.js';
import { EVICT, HOLD, PINS } from '../base/names.js';
import { allowsPinning } from '../base/settings.js';
import type { PodHealth } from '../kinds/health.js';
import { isUniform, type Progress } from '../kinds/progress.js';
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

/** Whether it is `OnDelete` and has pods from before a change of config, which are to be evicted now. */
function replacesStale({ namespaces }: State, { workload, arriving }: Tracked): boolean {
  const inherited = namespaces.get(workload.namespace)?.annotations ?? {};
  return (
    workload.isEvicted === true &&
    arriving !== undefined &&
    !isUniform(workload.progress) &&
    !readSwitch(workload.annotations, inherited, HOLD, () => undefined)
  );
}

/** The next stale pod to go, once every other is there and ready. One that is not ready goes first. */
function nextStale(
  pods: PodHealth[],
  isCurrent: (pod: PodHealth) => boolean,
  { wanted, updated }: Progress,
): PodHealth | undefined {
  const stale = pods
    .filter((pod) => !isCurrent(pod))
    .sort((a, b) => b.name.localeCompare(a.name, 'en', { numeric: true }));
  const broken = stale.find(({ isReady }) => !isReady);
  // An `OrderedReady` StatefulSet makes no more pods while one is broken.
  const isWhole = updated !== undefined && (broken !== undefined || pods.length >= wanted);
  const isSteady = pods.every((pod) => !pod.terminating && (pod.isReady || !isCurrent(pod)));
  return isWhole && isSteady ? (broken ?? stale[0]) : undefined;
}

function needsLook(state: State, tracked: Tracked): boolean {
  const { workload, assessment, arriving } = tracked;
  if (!assessment || assessment.state === 'left-out' || !seesPods(state, tracked)) return false;
  if (replacesStale(state, tracked)) return true;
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
    isDeepStrictEqual(seen.templateAnnotations, workload.templateAnnotations) &&
    seen.templateDigest === workload.templateDigest;
  const all = isSame && pods ? pods : [];
  const stamps = Object.values(workload.templateAnnotations);
  const isCurrent = (pod: PodHealth) =>
    Object.values(pod.stamps).some((stamp) => stamps.includes(stamp));
  const crashing = all.find((pod) => pod.crashes && !pod.terminating && isCurrent(pod));
  if (arriving && crashing && isPinned(step.state, workload)) arriving.crashing ??= crashing.name;

  const stale = replacesStale(step.state, tracked)
    ? nextStale(all, isCurrent, workload.progress)
    : undefined;
  if (stale)
    return void step.effects.push({
      type: 'evict',
      tracked,
      pod: stale,
      report: podEvicted(stale.name, 'which had the old config'),
    });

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
