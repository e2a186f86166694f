import { quote, readBoolean, type Warn } from '../base/annotations.js';
import { formatTime, parseDuration } from '../base/duration.js';
import { HOLD, MIN_INTERVAL, WINDOW } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import { PAUSE_PERIOD } from '../compat/reloader.js';
import type { SourceId } from '../sources/source.js';
import type { Waiting, WorkloadRecord } from '../stamping/record.js';
import type { Signal } from './intent.js';
import { closedUntil, parseWindow, type RollWindow } from './window.js';

/** The pacing annotations in force for a workload. */
export interface Pacing {
  hold: boolean;
  minIntervalMs: number;
  window: RollWindow | undefined;
}

/** A workload's own value wins over its namespace's. */
export function readPacing(
  own: Strings,
  namespace: Strings,
  settings: Settings,
  warn: Warn,
): Pacing {
  const read = <T>(from: Strings, name: string, parse: (text: string) => T, form: string) => {
    const text = from[name];
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined) warn(`${name}: ${quote(text)} is not ${form}`);
    return value;
  };
  const interval = (from: Strings, name: string) => read(from, name, parseDuration, 'a duration');
  const window = (from: Strings) => read(from, WINDOW, parseWindow, 'CRON [ZONE] DURATION');
  return {
    hold: readBoolean(own, HOLD, warn) ?? readBoolean(namespace, HOLD, warn) ?? false,
    minIntervalMs:
      interval(own, MIN_INTERVAL) ??
      (settings.compat.includes('reloader') ? interval(own, PAUSE_PERIOD) : undefined) ??
      interval(namespace, MIN_INTERVAL) ??
      0,
    window: window(own) ?? window(namespace),
  };
}

/** A roll that config alone would cause. */
export interface OwedRoll {
  record: WorkloadRecord;
  sources: SourceId[];
  /** A digest of the config that it would bring. */
  change: string;
  missing: boolean;
  adopt: boolean;
}

export interface PacingContext {
  pacing: Pacing;
  settings: Settings;
  signal: Signal;
  now: number;
}

type Cause = Pick<Waiting, 'reason' | 'until' | 'by' | 'change'>;

const seconds = (ms: number) => Math.ceil(ms / 1000);

/**
 * Why the roll must wait, or undefined if it may go. While the reason stays the same so does the
 * result, however often the config changes, so waiting costs one write.
 */
export function deferral(owed: OwedRoll, context: PacingContext): Waiting | undefined {
  const { signal, now, settings } = context;
  const inWaves = settings.maxConcurrentRollouts > 0;
  let before = owed.record.waiting;
  if (inWaves && before?.reason === 'halted') {
    if (signal.type === 'release') before = { ...before, released: seconds(now) };
    // A missing source hides whether the config has changed again.
    else if (before.change === owed.change || owed.missing) return before;
    else before = undefined;
  }
  const cause = owed.missing
    ? ({ reason: 'missing' } as const)
    : (scheduled(owed.record.rolls, context) ?? (inWaves ? turn(owed, signal) : undefined));
  const { since = seconds(now), sources = owed.sources, released } = before ?? {};
  return cause && { ...cause, since, sources, released, adopt: owed.adopt || undefined };
}

function scheduled(rolls: number[], { pacing, settings, now }: PacingContext): Cause | undefined {
  if (pacing.hold) return { reason: 'hold' };
  const after = (roll: number | undefined, ms: number) =>
    roll === undefined || ms === 0 ? 0 : roll * 1000 + ms;
  const { rolls: limit, periodMs } = settings.flapLimit;
  const flap = limit > 0 ? after(rolls.at(-limit), periodMs) : 0;
  const interval = after(rolls.at(-1), pacing.minIntervalMs);
  if (Math.max(flap, interval) > now) {
    const reason = flap >= interval ? 'flap' : 'min-interval';
    return { reason, until: seconds(Math.max(flap, interval)) };
  }
  const opens = pacing.window && closedUntil(pacing.window, now);
  return opens === undefined ? undefined : { reason: 'window', until: seconds(opens) };
}

function turn({ change }: OwedRoll, signal: Signal): Cause | undefined {
  if (signal.type === 'go') return undefined;
  return signal.type === 'halt' ? { reason: 'halted', by: signal.by, change } : { reason: 'queue' };
}

/** The roll times to keep after a roll now: as many as the flap breaker can still ask for. */
export function withRoll(rolls: number[], { flapLimit }: Settings, now: number): number[] {
  const recent = rolls.filter((roll) => roll * 1000 + flapLimit.periodMs > now);
  return [...recent, seconds(now)].slice(-Math.max(flapLimit.rolls, 1));
}

/** Why a roll waits, for people. */
export function describeWaiting({ reason, until, by }: Waiting): string {
  const time = formatTime((until ?? 0) * 1000);
  return {
    missing: 'a source is missing, so new pods could not start',
    hold: `${HOLD} is set`,
    window: `${WINDOW} opens at ${time}`,
    'min-interval': `${MIN_INTERVAL} ends at ${time}`,
    flap: `it has rolled too often; the next roll is due at ${time}`,
    queue: 'it is queued behind other rollouts',
    halted: `the rollout of ${by ?? 'another workload'} failed; fix the config or run confighash release`,
  }[reason];
}
