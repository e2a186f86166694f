// When an observer was running. The leader keeps that on its Lease, as intervals of Unix seconds.
import * as v from 'valibot';
import { parseAs, Time } from '../base/format.js';
import type { Interval } from '../stamping/record/history.js';

export const OBSERVED = 'confighash.dev/observed';

/** Older intervals are forgotten, and then count as time in which it was not running. */
const MAX_INTERVALS = 200;

const Format = v.array(v.tuple([Time, Time]));

export const parseCoverage = (text: string | undefined): Interval[] => parseAs(Format, text) ?? [];

/** The annotation, with the present leader's interval added or made longer. */
export const withInterval = (text: string | undefined, [from, to]: Interval) =>
  JSON.stringify(
    [...parseCoverage(text).filter(([start]) => start !== from), [from, to]].slice(-MAX_INTERVALS),
  );

/** The parts of a period that no interval covers. */
export function gapsIn(covered: readonly Interval[], [start, end]: Interval): Interval[] {
  const gaps: Interval[] = [];
  let reached = start;
  for (const [from, to] of [...covered, [end, end] satisfies Interval].sort(([a], [b]) => a - b)) {
    if (reached < Math.min(from, end)) gaps.push([reached, Math.min(from, end)]);
    reached = Math.max(reached, to);
  }
  return gaps;
}
