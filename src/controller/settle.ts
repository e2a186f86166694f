/** How many settle times a roll waits at most, when its sources never go quiet. */
const MAX_SETTLE_TIMES = 6;

/** A run of changes to a workload's sources, in milliseconds of a monotonic clock. */
export interface Burst {
  first: number;
  last: number;
}

export const extend = (burst: Burst | undefined, now: number): Burst => ({
  first: burst?.first ?? now,
  last: now,
});

/** How much longer a roll must wait for the rest of a release. */
export function remainingMs({ first, last }: Burst, settleMs: number, now: number): number {
  return Math.max(0, Math.min(last + settleMs, first + MAX_SETTLE_TIMES * settleMs) - now);
}
