import { isPolicy } from '../policy/config-policy.js';
import { isStaged, keepsHalts, takesTurns, type Policy, type Setting } from '../policy/policy.js';
import { closedUntil } from '../policy/window.js';
import type { SourceId } from '../sources/source.js';
import type { Intent } from './intent.js';
import type { Urgency } from './urgency.js';

export const WAIT_REASONS = [
  'missing',
  'hold',
  'window',
  'min-interval',
  'flap',
  'queue',
  'halted',
  'policy',
] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

/** A roll that is owed and deferred. Times are Unix seconds. */
export interface Waiting {
  reason: WaitReason;
  since: number;
  /** The sources that had changed when the wait began. */
  sources: string[];
  until?: number;
  /** When halted: the workload whose rollout failed, and a digest of the config that is held. */
  by?: string;
  change?: string;
  /** The halted ConfigMaps of a pinned workload, each with a digest of the content that stays out. */
  kept?: Record<string, string>;
  /** When a person last lifted a halt or the flap breaker. */
  released?: number;
  /** The roll is owed to `--adopt restart` rather than to a change. */
  adopt?: true;
  /** Tells waits apart that an older release must read under one reason. */
  detail?: 'pause-period' | 'unstable' | 'unreadable';
  /** The policy that sets the hold, the window or the interval. For an `unreadable` hold, its object. */
  from?: string;
  /** While it is queued: a workload of a lower order that has yet to prove the change. */
  after?: string;
  urgent?: Urgency;
}

/** A roll that config alone would cause. */
export interface OwedRoll {
  /** From the record: the wait so far, and the times of recent rolls. */
  waiting: Waiting | undefined;
  rolls: number[];
  sources: SourceId[];
  /** A digest of the config that it would bring. */
  config: string;
  missing: boolean;
  adopt: boolean;
  /** The roll brings back the config that the workload last ran healthily. */
  isFix: boolean;
  /** The roll would restart no pod, and could keep no bad config out, so it needs no turn in a wave. */
  needsNoTurn: boolean;
  /** Set while its only change is to versions that change at every refresh, in Unix seconds. */
  unstableUntil?: number;
  urgent?: Urgency;
}

export interface PacingContext {
  policy: Policy;
  intent: Intent;
  now: number;
}

type Cause = Pick<Waiting, 'reason' | 'until' | 'by' | 'change' | 'detail' | 'from' | 'after'>;

export const seconds = (ms: number) => Math.ceil(ms / 1000);

/**
 * Why the roll must wait, or undefined if nothing paces it. While the reason stays the same so does
 * the result, however often the config changes, so waiting costs one write.
 */
export function deferral(owed: OwedRoll, context: PacingContext): Waiting | undefined {
  const { intent, now, policy } = context;
  const isReleased = intent.type === 'release';
  if (keepsHalts(policy) && !isReleased && staysHalted(owed, intent))
    return owed.waiting && { ...withCulprit(owed.waiting, intent), kept: undefined };

  const before = isReleased || owed.waiting?.reason !== 'halted' ? owed.waiting : undefined;
  const released = isReleased ? seconds(now) : before?.released;
  const cause = causeOf(owed, released !== undefined, context);
  if (!cause) return undefined;
  // A release keeps the name of the failed workload, so that the same failure doesn't halt it again.
  const by = released === undefined ? undefined : before?.by;
  const { since = seconds(now), sources = owed.sources } = before ?? {};
  // Starting from the wait so far keeps any fields that a newer release put there.
  return {
    ...before,
    until: undefined,
    change: undefined,
    detail: undefined,
    from: undefined,
    kept: undefined,
    after: undefined,
    urgent: owed.urgent,
    by,
    ...cause,
    since,
    sources,
    released,
    adopt: owed.adopt || undefined,
  };
}

function causeOf(owed: OwedRoll, isReleased: boolean, context: PacingContext): Cause | undefined {
  if (owed.missing) return { reason: 'missing' };
  const scheduled = owed.urgent ? undefined : waitForSchedule(owed, isReleased, context);
  return scheduled ?? (takesTurns(context.policy) ? waitForWave(owed, context) : undefined);
}

/** The workload that began a halt may recover, while another's failure keeps it up. */
export const withCulprit = (halt: Waiting, { type, by, config }: Intent): Waiting =>
  type === 'halt' && by && config === halt.change ? { ...halt, by } : halt;

/** A halt lasts until the config changes again, or the leader lifts it for this very config. */
function staysHalted({ waiting, config, missing }: OwedRoll, intent: Intent): boolean {
  if (waiting?.reason !== 'halted') return false;
  // While a source is missing, it can't be told whether the config has changed again.
  return (
    missing || (waiting.change === config && (intent.config !== config || intent.type === 'halt'))
  );
}

function waitForSchedule(
  owed: OwedRoll,
  isReleased: boolean,
  context: PacingContext,
): Cause | undefined {
  const { policy, now } = context;
  const { value: isHeld, text = 'true', from } = policy.hold;
  if (isHeld && text !== 'true') return { reason: 'hold', detail: 'unreadable', from };
  if (isHeld) return { reason: 'hold', from: policyOf(policy.hold) };
  if (policy.isUncertain) return { reason: 'policy' };
  const { unstableUntil = 0, waiting } = owed;
  if (unstableUntil * 1000 > now && !isReleased)
    return { reason: 'flap', detail: 'unstable', until: unstableUntil };
  const pausedUntil = (waiting?.since ?? seconds(now)) * 1000 + policy.pausePeriod.value;
  if (policy.pausePeriod.value > 0 && pausedUntil > now)
    return { reason: 'min-interval', detail: 'pause-period', until: seconds(pausedUntil) };

  return waitForLimits(owed, isReleased, context);
}

function waitForLimits(
  owed: OwedRoll,
  isReleased: boolean,
  { policy, now }: PacingContext,
): Cause | undefined {
  const after = (roll: number | undefined, ms: number) =>
    roll === undefined || ms === 0 ? 0 : roll * 1000 + ms;
  const { rolls: limit, periodMs } = policy.flapLimit.value;
  const flap = limit > 0 && !owed.isFix && !isReleased ? after(owed.rolls.at(-limit), periodMs) : 0;
  const interval = after(owed.rolls.at(-1), policy.minInterval.value);
  if (Math.max(flap, interval) > now) {
    if (flap >= interval) return { reason: 'flap', until: seconds(flap) };
    return { reason: 'min-interval', until: seconds(interval), from: policyOf(policy.minInterval) };
  }
  const opens = policy.window.value && closedUntil(policy.window.value, now);
  if (opens === undefined) return undefined;
  return { reason: 'window', until: seconds(opens), from: policyOf(policy.window) };
}

const policyOf = ({ from }: Setting<unknown>) => (isPolicy(from) ? from : undefined);

function waitForWave(
  { config, needsNoTurn, waiting }: OwedRoll,
  { intent, policy }: PacingContext,
): Cause | undefined {
  // A leader that has yet to see the setting says `go` for no config in particular. That is no turn.
  const isByFlag = !policyOf(policy.maxConcurrentRollouts) && !isStaged(policy);
  const decidedOn = intent.config ?? (isByFlag ? config : undefined);
  const { type, by } = decidedOn === config ? intent : { type: 'wait', by: undefined };
  if (type === 'go' || needsNoTurn) return undefined;
  if (type === 'halt') return { reason: 'halted', by, change: config };
  // Only the scheduler knows whom it waits for.
  return { reason: 'queue', after: intent.config === config ? by : waiting?.after };
}

/** The roll times to keep after a roll now: as many as the flap breaker can still ask for. */
export function withRoll(rolls: number[], policy: Policy, now: number): number[] {
  const flapLimit = policy.flapLimit.value;
  const recent = rolls.filter((roll) => roll * 1000 + flapLimit.periodMs > now);
  return [...recent, seconds(now)].slice(-Math.max(flapLimit.rolls, 1));
}
