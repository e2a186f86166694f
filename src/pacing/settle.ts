/** How many settle times a roll waits at most, when its config never goes quiet. */
const MAX_SETTLE_TIMES = 6;

/** A run of changes to a workload's config, each within the settle time of the one before. */
export interface Burst {
  first: number;
  last: number;
}

export const extendBurst = (burst: Burst | undefined, settleMs: number, now: number): Burst => ({
  first: burst && now - burst.last <= settleMs ? burst.first : now,
  last: now,
});

/** When a roll has waited long enough for the rest of a release. */
export const settlesAt = ({ first, last }: Burst, settleMs: number) =>
  Math.min(last + settleMs, first + MAX_SETTLE_TIMES * settleMs);
