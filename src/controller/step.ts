import { RECORD } from '../base/names.js';
import { withReferencingRollout, type ReferencingRollout } from '../kinds/workload-ref.js';
import type { Workload } from '../kinds/workload.js';
import { reportsBetween } from '../reporting/events.js';
import { parseRecord, rolloutOf } from '../stamping/record.js';
import { announce, NOTICES, resumeChange } from './announce.js';
import {
  actionEnded,
  beginAction,
  keepSnapshots,
  pauseEnded,
  podSeenUnpinned,
  snapshotsMade,
} from './chores.js';
import type { WriteResult } from './deliver.js';
import { resumeFollowing } from './follow.js';
import {
  readBacklog,
  readEnded,
  readLater,
  retryReads,
  sourceChanged,
  subscribe,
} from './inputs.js';
import type { ControllerEvent, Effect, Step } from './messages.js';
import { observe, publishNews } from './observe.js';
import { advance, enter, planSoon, WAVES } from './phases.js';
import { lookAtPods, podEvictedOrNot, podsInspected } from './pods.js';
import { createTracked, isListed, workloadId, type State, type Tracked } from './state.js';
import { giveTurns } from './turns.js';
import { startWrites, writeEnded } from './writes.js';

/**
 * The controller: given what has happened, it updates `state` and returns what must be done.
 *
 * It does no I/O and reads no clock, so the same events always give the same effects. `state` is
 * changed in place, since a copy for each event would cost as much as the cluster is large.
 */
export function step(state: State, event: ControllerEvent, now: number): Effect[] {
  const context: Step = { state, now, effects: [] };
  for (const tracked of [...handle(context, event)]) advance(context, tracked);
  startWrites(context);
  readBacklog(context);
  return context.effects;
}

/** Returns the workloads that must be assessed again. */
function handle(step: Step, event: ControllerEvent): Tracked[] {
  const { state } = step;
  const within = (prefix: string) =>
    [...state.workloads.values()].filter(({ id }) => id.startsWith(prefix));
  switch (event.type) {
    case 'key':
      state.key = event.key;
      for (const input of state.inputs.values()) {
        input.value = undefined;
        readLater(state, input);
      }
      return within('');
    case 'namespace':
      if (event.namespace) state.namespaces.set(event.name, event.namespace);
      else state.namespaces.delete(event.name);
      return within('').filter(({ workload }) => workload.namespace === event.name);
    case 'workload':
      return event.isEarly ? trackEarly(step, event.workload) : track(step, event.workload);
    case 'driver':
      return driven(step, state.workloads.get(event.id), event.driver);
    case 'workload-deleted':
      return forget(step, state.workloads.get(event.id));
    case 'listing-workloads':
      // The list is newer than every write so far, even if etcd was restored to lower versions.
      for (const tracked of within(event.prefix)) tracked.ahead = undefined;
      return [];
    case 'listed-workloads':
      state.listed.add(event.prefix);
      if (isListed(state)) allListed(step);
      planSoon(step);
      return within(event.prefix).flatMap((each) =>
        event.ids.has(each.id) ? [] : forget(step, each),
      );
    case 'source':
      sourceChanged(step, event.address, event.version);
      return [];
    case 'listed-sources':
      for (const [id, input] of state.inputs) {
        const isKnownAbsent = input.value === null && !input.read;
        if (id.startsWith(event.prefix) && !event.ids.has(id) && !isKnownAbsent)
          readLater(state, input);
      }
      return [];
    case 'read':
      return readEnded(step, event.read, event.value);
    case 'written':
      return written(step, event.tracked, event.result);
    case 'unpinned':
      podSeenUnpinned(step, event.id, event.pod);
      return [];
    case 'timer':
      return timerFired(step, event.id);
    default:
      return choreEnded(step, event);
  }
}

function choreEnded(
  step: Step,
  event: Extract<ControllerEvent, { type: 'made' | 'acted' | 'inspected' | 'evicted' }>,
): Tracked[] {
  const { tracked } = event;
  if (step.state.workloads.get(tracked.id) !== tracked) return [];
  if (event.type === 'made') snapshotsMade(step, tracked, event.error);
  else if (event.type === 'acted') actionEnded(step, event);
  else if (event.type === 'inspected') podsInspected(step, tracked, event.seen, event.pods);
  else podEvictedOrNot(step, event);
  return [tracked];
}

function allListed(step: Step): void {
  const { early, unpinned } = step.state;
  for (const [id, pod] of unpinned) podSeenUnpinned(step, id, pod);
  early.clear();
  unpinned.clear();
}

function track(step: Step, workload: Workload): Tracked[] {
  const { workloads } = step.state;
  const id = workloadId(workload);
  const known = workloads.get(id);
  if (Number(workload.resourceVersion) < (known?.ahead ?? 0)) return [];
  if (known?.workload.uid === workload.uid) return observe(step, known, workload) ? [known] : [];

  forget(step, known);
  const record = parseRecord(workload.annotations[RECORD]);
  const tracked = createTracked(workload, rolloutOf(record, workload.progress));
  resumeFollowing(step, tracked, record);
  // A new leader doesn't repeat what the last has told.
  if (record && isListed(step.state) && step.state.namespaces.has(workload.namespace))
    for (const report of reportsBetween(undefined, record))
      step.effects.push({ type: 'report', workload, report });
  resumeChange(step, tracked, record);
  workloads.set(tracked.id, tracked);
  return [tracked];
}

const driven = (
  step: Step,
  tracked: Tracked | undefined,
  driver: ReferencingRollout | undefined,
) =>
  tracked && observe(step, tracked, withReferencingRollout(tracked.workload, driver))
    ? [tracked]
    : [];

/** The list of the whole cluster may still bring an older version, or end without this workload. */
function trackEarly(step: Step, workload: Workload): Tracked[] {
  const { listed, workloads } = step.state;
  const id = workloadId(workload);
  if (workloads.has(id) || [...listed].some((prefix) => id.startsWith(prefix))) return [];
  return track(step, workload).map((tracked) =>
    Object.assign(tracked, { ahead: Number(workload.resourceVersion) }),
  );
}

function forget(step: Step, tracked: Tracked | undefined): [] {
  if (!tracked) return [];
  publishNews(step, tracked, true);
  subscribe(step, tracked, []);
  enter(step, tracked, { name: 'off' });
  step.state.workloads.delete(tracked.id);
  planSoon(step);
  return [];
}

/** A write's answer is taken in at once, so that its rollout is counted before the watch shows it. */
function written(step: Step, tracked: Tracked, result: WriteResult): [] {
  step.state.writes.finish(tracked);
  if (step.state.workloads.get(tracked.id) !== tracked) return [];
  const { type, workload } = result;
  if (type === 'gone') return forget(step, tracked);
  const version = Number(workload?.resourceVersion);
  if (
    workload?.uid === tracked.workload.uid &&
    version > Number(tracked.workload.resourceVersion)
  ) {
    observe(step, tracked, workload);
    tracked.ahead = version;
  }
  writeEnded(step, tracked, result);
  return [];
}

function timerFired(step: Step, id: string): Tracked[] {
  const [paused, chore] = pauseEnded(step, id) ?? [];
  if (paused && chore === 'pods') lookAtPods(step, paused);
  else if (paused && chore === 'action') beginAction(step, paused);
  else if (paused) keepSnapshots(step, paused);
  if (id === NOTICES) announce(step);
  const tracked = step.state.workloads.get(id);
  if (id === WAVES) giveTurns(step);
  retryReads(step.state, id);
  if (tracked) tracked.wakeAt = undefined;
  return tracked ? [tracked] : [];
}
