import { ADOPTION_BLOCKED, WEBHOOK_UNREACHABLE, writeFailed } from '../reporting/events.js';
import { restarts } from '../stamping/decision.js';
import { needsEdit } from '../stamping/patch.js';
import { consult } from './assess.js';
import type { WriteResult } from './deliver.js';
import { backoffMs, reread } from './inputs.js';
import type { Step } from './messages.js';
import { advance, enter, restingPhase, warn } from './phases.js';
import type { Tracked } from './state.js';

/** A failure that may pass by itself is reported from this attempt on. */
const REPORTED_ATTEMPT = 3;

/** Starts the writes that are due, as far as there are free writers. */
export function startWrites(step: Step): void {
  const { state, effects } = step;
  for (let tracked; (tracked = state.writes.start());) {
    const { phase } = tracked;
    const delivery = 'intent' in phase ? consult(step, tracked, phase.intent) : undefined;
    if (delivery && needsEdit(delivery.update, delivery.decision)) {
      const record = restarts(delivery.decision) ? undefined : delivery.decision.record;
      enter(step, tracked, { name: 'writing', intent: delivery.facts.intent, record });
      effects.push({ type: 'write', tracked, delivery });
    } else {
      state.writes.finish(tracked);
      enter(step, tracked, restingPhase(state, tracked));
    }
  }
}

/** Moves a workload on when its write has ended, and what that returned has been taken in. */
export function writeEnded(step: Step, tracked: Tracked, result: WriteResult): void {
  const { type } = result;
  const isDone = type === 'done' || type === 'direct';
  const retry = { name: 'backing-off', until: step.now + backoffMs(++tracked.attempts) } as const;
  report(step, tracked, result);
  if (type === 'outdated') for (const input of tracked.inputs) reread(step, input);
  if (isDone || type === 'overruled') countWrite(step, tracked);

  // Backing off frees its turn, so a workload that can't be written blocks no other.
  enter(step, tracked, isDone || type === 'blocked' ? { name: 'reading' } : retry);
  advance(step, tracked);
  const { phase, assessment } = tracked;
  const needsAnother = phase.name === 'due' || (phase.name === 'queued' && assessment?.needsWrite);
  if (needsAnother) enter(step, tracked, type === 'blocked' ? { name: 'blocked' } : retry);
  else if (isDone) tracked.attempts = 0;
}

function report(step: Step, tracked: Tracked, { type, error = '', isRefused }: WriteResult): void {
  const { workload, attempts } = tracked;
  if (type === 'direct')
    step.effects.push({ type: 'report', workload, report: WEBHOOK_UNREACHABLE });
  if (type === 'blocked') warn(step, tracked, ADOPTION_BLOCKED);
  if (type === 'failed' && (isRefused || attempts >= REPORTED_ATTEMPT))
    warn(step, tracked, writeFailed(error));
}

function countWrite({ now }: Step, tracked: Tracked): void {
  const { phase, written } = tracked;
  const record = phase.name === 'writing' ? phase.record : undefined;
  const times = written && written.record === record ? written.times + 1 : 1;
  tracked.written = record === undefined ? undefined : { record, times, at: now };
}
