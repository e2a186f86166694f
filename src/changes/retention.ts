// What bounds the log: its age, a cap for each namespace, and a limit for a source that flaps.
import { unixTime } from '../base/duration.js';
import { groupBy } from '../base/group.js';
import { lastTimeOf, newestFirst } from './identity.js';
import type { ConfigChange } from './spec.js';
import { isProgressing } from './status.js';

export const MAX_PER_NAMESPACE = 500;

/** A source gets this many entries in an hour. Its further changes count as repeats of the last. */
const MAX_PER_HOUR = 10;

type Logged = Pick<ConfigChange, 'spec' | 'status'>;

/** `ofSource` is sorted `newestFirst`, and `now` is in Unix seconds. */
export const isFlapping = (ofSource: readonly Logged[], now: number) =>
  unixTime(ofSource[MAX_PER_HOUR - 1]?.spec.time) > now - 3600;

/** The entries of one namespace that must go. `oldest` is the time that the retention reaches back to. */
export function excessAmong<T extends Logged>(all: readonly T[], oldest: number): T[] {
  const isExpired = (each: T) => lastTimeOf(each) < oldest && !isProgressing(each.status.counts);
  const kept = all.filter((each) => !isExpired(each)).sort(newestFirst);
  // Each source keeps its newest entry before any keeps a second, so a busy one crowds out no other.
  const ranked = [...groupBy(kept, ({ spec }) => spec.source).values()]
    .flatMap((ofSource) => ofSource.map((each, rank) => ({ each, rank })))
    .sort((a, b) => a.rank - b.rank || newestFirst(a.each, b.each));
  return [...all.filter(isExpired), ...ranked.slice(MAX_PER_NAMESPACE).map(({ each }) => each)];
}
