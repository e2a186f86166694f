import { messageOf } from '../base/errors.js';
import { extendBurst, settledAt } from '../pacing/settle.js';
import { INSTALLATION_CLASH, notWatched, type Report } from '../reporting/events.js';
import { assess } from './assess.js';
import { beginAction, keepSnapshots, REPEAT_MS } from './chores.js';
import { failsAt, follow } from './follow.js';
import type { Step } from './messages.js';
import { publishNews } from './observe.js';
import { watchPods } from './pods.js';
import { dueRollback } from './rollback.js';
import { isInWaves, type Assessment, type Phase, type State, type Tracked } from './state.js';

/** Replicas' clocks differ a little, and the webhook must agree that a roll is due. */
const CLOCK_MARGIN_MS = 500;
/** A record that had to be written this often in a row is being fought over. */
const CLASH = { times: 2, pauseMs: 600_000 };

const CURRENT: Phase = { name: 'current' };

/** Assesses a workload again, and moves it to the phase that follows. */
export function advance(step: Step, tracked: Tracked): void {
  const { state, now } = step;
  const before = tracked.assessment;
  const assessment = (tracked.assessment = assessAlone(step, tracked));
  if (assessment) {
    const isOwed = assessment.outcome === 'rolled' || assessment.outcome === 'deferred';
    if (!isOwed) tracked.burst = undefined;
    else if (!tracked.burst || assessment.config !== before?.config) {
      tracked.burst = extendBurst(tracked.burst, state.settleMs, now);
      tracked.warned = undefined;
    }
    tracked.owedSince = assessment.differences && (tracked.owedSince ?? Math.floor(now / 1000));
    const kept = [...(tracked.baseline ?? [])].filter(([key]) => assessment.differences?.has(key));
    tracked.baseline = kept.length > 0 ? new Map(kept) : undefined;
  }
  publishNews(step, tracked);
  follow(step, tracked);
  keepSnapshots(step, tracked);
  beginAction(step, tracked);
  watchPods(step, tracked);
  if (assessment?.limit) warn(step, tracked, notWatched(assessment.limit));
  else if (assessment?.needsWrite === false) tracked.warned = undefined;
  enter(step, tracked, tracked.phase.name === 'writing' ? tracked.phase : nextPhase(step, tracked));
  if (tracked.phase.name === 'clashing') warn(step, tracked, INSTALLATION_CLASH);
  planSoon(step);
}

/** A bug that one workload's contents bring out must not end the process that serves the others. */
function assessAlone(step: Step, tracked: Tracked): Assessment | undefined {
  try {
    return assess(step, tracked);
  } catch (error) {
    return {
      outcome: 'left-out',
      state: 'left-out',
      limit: `an internal error (${messageOf(error)})`,
      needsWrite: false,
      differences: undefined,
      vouches: false,
    };
  }
}

/** Raises a Warning Event, unless the last one said the same. */
export function warn({ now, effects }: Step, tracked: Tracked, report: Report): void {
  const { warned, workload } = tracked;
  if (warned?.message === report.message && now < warned.at + REPEAT_MS) return;
  tracked.warned = { message: report.message, at: now };
  effects.push({ type: 'report', workload, report });
}

function nextPhase(step: Step, tracked: Tracked): Phase {
  const { state, now } = step;
  const { assessment, burst, phase, workload, written } = tracked;
  if (!assessment) return { name: state.namespaces.has(workload.namespace) ? 'reading' : 'off' };
  const until = burst ? settledAt(burst, state.settleMs) : 0;
  if (until > now) return { name: 'settling', until };
  if (phase.name === 'backing-off' && phase.until > now) return phase;
  // Newer config that is due goes first, since it may be the fix.
  const rollback = assessment.outcome === 'rolled' ? undefined : dueRollback(step, tracked);
  if (rollback) return { name: 'due', intent: rollback };
  // A workload that waits for a turn is written once the turns have been handed out.
  if (!assessment.needsWrite || wantsTurn(assessment)) return restingPhase(state, tracked);
  const resumes =
    written && written.record === assessment.record && written.times >= CLASH.times
      ? written.at + CLASH.pauseMs
      : 0;
  if (resumes > now) return { name: 'clashing', until: resumes };
  if (assessment.outcome !== 'rolled') return { name: 'due', intent: { type: 'wait' } };
  // In waves only an idle workload gets here. As an apply, it queues if it is scaled up meanwhile.
  return { name: 'due', intent: { type: isInWaves(state) ? 'apply' : 'go' } };
}

export const wantsTurn = ({ waiting, state }: Assessment) =>
  state !== 'missing' && (waiting?.reason === 'queue' || waiting?.reason === 'halted');

export function restingPhase(state: State, { assessment, rollout }: Tracked): Phase {
  const { reason, until } = assessment?.waiting ?? {};
  if (!reason && assessment?.refused) return { name: 'refused' };
  if (!reason)
    return { name: isInWaves(state) && rollout && !rollout.ended ? 'rolling' : 'current' };
  if (reason === 'queue' || reason === 'halted')
    return { name: reason === 'queue' ? 'queued' : reason };
  return { name: 'deferred', until: until && until * 1000 + CLOCK_MARGIN_MS };
}

/** The only place where a workload's phase is set. */
export function enter({ state, effects }: Step, tracked: Tracked, phase: Phase): void {
  tracked.phase = phase.name === 'current' ? CURRENT : phase;
  // A workload that is being retried joins the backlog, where it can't crowd out new changes.
  const change = tracked.attempts === 0 ? tracked.changed?.id : undefined;
  if (phase.name === 'due') state.writes.add(tracked, tracked.workload.namespace, change ?? '');
  else state.writes.remove(tracked);
  if (['current', 'rolling', 'refused', 'deferred', 'settling', 'off'].includes(phase.name))
    tracked.attempts = 0;
  const times = [
    'until' in phase ? phase.until : undefined,
    tracked.news?.until ?? failsAt(state, tracked),
  ].flatMap((at) => at ?? []);
  const at = times.length > 0 ? Math.min(...times) : undefined;
  if (at !== tracked.wakeAt) effects.push({ type: 'timer', id: tracked.id, at });
  tracked.wakeAt = at;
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
