import type { Workload } from '../kinds/workload.js';
import type { WriteResult } from './deliver.js';
import { readEnded, reread, sourceChanged, subscribe } from './inputs.js';
import type { ControllerEvent, Effect, Step } from './messages.js';
import { observe, publishNews } from './observe.js';
import { advance, enter, planSoon, startWrites, WAVES, writeEnded } from './phases.js';
import { workloadId, type State, type Tracked } from './state.js';
import { giveTurns } from './turns.js';

/**
 * The controller: given what has happened, it updates `state` and returns what must be done.
 *
 * It does no I/O and reads no clock, so the same events always give the same effects. `state` is
 * changed in place, since a copy for each event would cost as much as the cluster is large.
 */
export function step(state: State, event: ControllerEvent, now: number): Effect[] {
  const context: Step = { state, now, effects: [] };
  for (const tracked of handle(context, event)) advance(context, tracked);
  startWrites(context);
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
        reread(step, input);
      }
      return within('');
    case 'namespace':
      if (event.namespace) state.namespaces.set(event.name, event.namespace);
      else state.namespaces.delete(event.name);
      return within('').filter(({ workload }) => workload.namespace === event.name);
    case 'workload':
      return track(step, event.workload);
    case 'workload-deleted':
      return forget(step, state.workloads.get(event.id));
    case 'listing-workloads':
      // The list is newer than every write so far, even if etcd was restored to lower versions.
      for (const tracked of within(event.prefix)) tracked.ahead = undefined;
      return [];
    case 'listed-workloads':
      state.listed.add(event.prefix);
      planSoon(step);
      return within(event.prefix).flatMap((each) =>
        event.ids.has(each.id) ? [] : forget(step, each),
      );
    case 'source':
      sourceChanged(step, event.address, event.version);
      return [];
    case 'listed-sources':
      for (const [id, input] of state.inputs) {
        if (
          id.startsWith(event.prefix) &&
          !event.ids.has(id) &&
          (input.value !== null || input.read)
        )
          reread(step, input);
      }
      return [];
    case 'read':
      return readEnded(step, event.input, event.key, event.value);
    case 'written':
      return written(step, event.tracked, event.result);
    case 'timer':
      return timerFired(step, event.id);
  }
}

function track(step: Step, workload: Workload): Tracked[] {
  const { workloads } = step.state;
  const id = workloadId(workload);
  const known = workloads.get(id);
  if (Number(workload.resourceVersion) < (known?.ahead ?? 0)) return [];
  if (known?.workload.uid === workload.uid) return observe(step, known, workload) ? [known] : [];

  forget(step, known);
  const tracked: Tracked = { id, workload, phase: { name: 'off' }, inputs: [], attempts: 0 };
  workloads.set(id, tracked);
  observe(step, tracked, workload);
  return [tracked];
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
  step.state.writing--;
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
  const [input, tracked] = [step.state.inputs.get(id), step.state.workloads.get(id)];
  if (id === WAVES) giveTurns(step);
  if (input?.read === 'backing-off') {
    input.read = undefined;
    reread(step, input);
  }
  if (tracked) tracked.wakeAt = undefined;
  return tracked ? [tracked] : [];
}
