import { extendBurst, settledAt } from '../pacing/settle.js';
import { ADOPTION_BLOCKED, WEBHOOK_UNREACHABLE } from '../reporting/events.js';
import { needsEdit } from '../stamping/patch.js';
import { assess, consult } from './assess.js';
import type { WriteResult } from './deliver.js';
import { backoffMs, reread } from './inputs.js';
import type { Step } from './messages.js';
import { publishNews } from './observe.js';
import { isInWaves, type Assessment, type Phase, type State, type Tracked } from './state.js';

/** Replicas' clocks differ a little, and the webhook must agree that a roll is due. */
const CLOCK_MARGIN_MS = 500;
const MAX_WRITES = 16;

/** Assesses a workload again, and moves it to the phase that follows. */
export function advance(step: Step, tracked: Tracked): void {
  const { state, now } = step;
  const before = tracked.assessment;
  const assessment = (tracked.assessment = assess(step, tracked));
  if (assessment) {
    const isOwed = assessment.outcome === 'rolled' || assessment.outcome === 'deferred';
    if (!isOwed) tracked.burst = undefined;
    else if (!tracked.burst || assessment.config !== before?.config) {
      tracked.burst = extendBurst(tracked.burst, state.settleMs, now);
    }
    const kept = [...(tracked.baseline ?? [])].filter(([key]) => assessment.differences?.has(key));
    tracked.baseline = kept.length > 0 ? new Map(kept) : undefined;
  }
  publishNews(step, tracked);
  enter(step, tracked, tracked.phase.name === 'writing' ? tracked.phase : nextPhase(step, tracked));
  planSoon(step);
}

function nextPhase({ state, now }: Step, tracked: Tracked): Phase {
  const { assessment, burst, phase, workload } = tracked;
  if (!assessment) return { name: state.namespaces.has(workload.namespace) ? 'reading' : 'off' };
  const until = burst ? settledAt(burst, state.settleMs) : 0;
  if (until > now) return { name: 'settling', until };
  if (phase.name === 'backing-off' && phase.until > now) return phase;
  // A workload that waits for a turn is written once the turns have been handed out.
  if (!assessment.needsWrite || wantsTurn(assessment)) return restingPhase(state, tracked);
  if (assessment.outcome !== 'rolled') return { name: 'due', intent: { type: 'wait' } };
  // In waves only an idle workload gets here. As an apply, it queues if it is scaled up meanwhile.
  return { name: 'due', intent: { type: isInWaves(state) ? 'apply' : 'go' } };
}

export const wantsTurn = ({ waiting, state }: Assessment) =>
  state !== 'missing' && (waiting?.reason === 'queue' || waiting?.reason === 'halted');

function restingPhase(state: State, { assessment, rollout }: Tracked): Phase {
  const { reason, until } = assessment?.waiting ?? {};
  if (!reason)
    return { name: isInWaves(state) && rollout && !rollout.ended ? 'rolling' : 'current' };
  if (reason === 'queue' || reason === 'halted')
    return { name: reason === 'queue' ? 'queued' : reason };
  return { name: 'deferred', until: until && until * 1000 + CLOCK_MARGIN_MS };
}

/** The only place where a workload's phase is set. */
export function enter({ state, effects }: Step, tracked: Tracked, phase: Phase): void {
  tracked.phase = phase;
  if (phase.name === 'due') state.due.add(tracked);
  else state.due.delete(tracked);
  if (['current', 'rolling', 'deferred', 'settling', 'off'].includes(phase.name))
    tracked.attempts = 0;
  const times = ['until' in phase ? phase.until : undefined, tracked.news?.until].flatMap(
    (at) => at ?? [],
  );
  const at = times.length > 0 ? Math.min(...times) : undefined;
  if (at !== tracked.wakeAt) effects.push({ type: 'timer', id: tracked.id, at });
  tracked.wakeAt = at;
}

/** Starts the writes that are due, as far as there are free writers. */
export function startWrites(step: Step): void {
  const { state, effects } = step;
  for (const tracked of state.due) {
    if (state.writing >= MAX_WRITES) return;
    const { phase } = tracked;
    const delivery = 'intent' in phase && consult(step, tracked, phase.intent);
    if (typeof delivery === 'object' && needsEdit(delivery.write, delivery.decision)) {
      state.writing++;
      enter(step, tracked, { name: 'writing', intent: delivery.facts.intent });
      effects.push({ type: 'write', tracked, delivery });
    } else enter(step, tracked, restingPhase(state, tracked));
  }
}

/** Moves a workload on when its write has ended, and what that returned has been taken in. */
export function writeEnded(step: Step, tracked: Tracked, { type }: WriteResult): void {
  const { state, now, effects } = step;
  const { workload } = tracked;
  if (type === 'direct') effects.push({ type: 'report', workload, report: WEBHOOK_UNREACHABLE });
  if (type === 'outdated') for (const key of tracked.inputs) reread(step, state.inputs.get(key));
  if (type === 'blocked' && !tracked.wasBlocked)
    effects.push({ type: 'report', workload, report: ADOPTION_BLOCKED });
  tracked.wasBlocked = type === 'blocked';

  const retry = { name: 'backing-off', until: now + backoffMs(++tracked.attempts) } as const;
  // Backing off frees its turn, so a workload that can't be written blocks no other.
  enter(step, tracked, type === 'failed' || type === 'outdated' ? retry : { name: 'reading' });
  advance(step, tracked);
  const needsAnother =
    tracked.phase.name === 'due' ||
    (tracked.phase.name === 'queued' && tracked.assessment?.needsWrite);
  if (needsAnother) enter(step, tracked, type === 'blocked' ? { name: 'blocked' } : retry);
  else if (type === 'done' || type === 'direct') tracked.attempts = 0;
}

/** The id of the timer for handing out turns. */
export const WAVES = 'waves';
/** Long enough for the consumers of one change to line up before the first is chosen. */
const GATHER_MS = 100;

export function planSoon(step: Step, at = step.now + GATHER_MS): void {
  const { state, effects } = step;
  if (!isInWaves(state) || (state.planAt ?? Infinity) <= at) return;
  state.planAt = at;
  effects.push({ type: 'timer', id: WAVES, at });
}
