// A pod's stamp says which config its revision was made for, but a container reads what the sources
// hold when it starts. The two differ if it started before confighash knew of the workload, or during
// a change that was later reverted. The record keeps those intervals of time.
import { isCustomKind } from '../../kinds/table.js';
import { isOnlyReloaded } from '../../sources/reload.js';
import type { Source, SourceId } from '../../sources/source.js';
import { isStampOf } from '../config.js';
import type { DecisionContext } from '../context.js';
import type { Facts } from '../facts.js';
import type { Interval } from '../record/history.js';
import type { Entry } from '../record/record.js';
import type { WorkloadUpdate } from '../update.js';

const MAX_INTERVALS = 3;

type Inputs = Pick<DecisionContext, 'update' | 'facts' | 'current' | 'before'>;

/** When a container may have started with other values than its stamp stands for. */
export function uncertainIntervals(inputs: Inputs, isRollOwed: boolean): Interval[] {
  const { update, facts, current, before } = inputs;
  const { uncertainIntervals: recorded = [], owedAt } = before.history ?? {};
  const intervals = [...recorded];
  // The change for which a roll waited has been reverted.
  if (owedAt !== undefined && !isRollOwed) intervals.push([owedAt, Math.floor(facts.now / 1000)]);
  const times = newlyWatched(inputs)
    .filter((id) => !isOnlyReloaded(update.selection.dependency(id, facts.sources.get(id))))
    .map((id) => unchangedSince(facts.sources.get(id), facts));
  // Nothing tells what running containers have read of a source that is missing at adoption.
  // Times are whole seconds. A new workload's pods get the benefit of the doubt, since they wait for it.
  if (update.record?.keyId !== facts.key.id && times.length > 0 && current.missing.length > 0)
    times.push(Math.floor(facts.now / 1000) + (update.record ? 1 : -1));
  return times.some(Boolean) ? [...intervals, [0, Math.max(...times)]] : intervals;
}

/** The sources whose earlier changes no record has seen, because they were not watched then. */
function newlyWatched({ update, facts: { key }, current, before }: Inputs): SourceId[] {
  if (isStampOf(current, update, key)) return [];
  if (!before.history && !isStampOf(before, update, key)) return current.watched;
  if (update.startsPods) return [];
  const isWider = (old: Entry, entry: Entry) =>
    (old.reloaded && !entry.reloaded) === true ||
    old.ignored.some((glob) => !entry.ignored.includes(glob)) ||
    (!old.extra.includes('*') && entry.extra.some((name) => !old.extra.includes(name)));
  return current.watched.filter((id) => {
    const [old, entry] = [before.entries.get(id), current.entries.get(id)];
    return old ? entry && isWider(old, entry) : !before.missing.includes(id);
  });
}

/** From this second on, a source is known to have held what it holds now. 0 if it is absent. */
export function unchangedSince(source: Source | null | undefined, { now }: Facts): number {
  if (!source) return 0;
  const { createdAt = 0, writers = [] } = source.origin ?? {};
  const at = writers[0]?.at ?? (source.writtenAt || Math.floor(now / 1000));
  // Times are whole seconds. A pod from the second of an update may be older than the update.
  return at > createdAt ? at + 1 : at;
}

/** The stamp can't mark stale pods where a restart leaves it as it is, or a controller updates it in place. */
export function intervalsBeyondStamp(update: WorkloadUpdate, changedAt: number, now: number) {
  const isCustom = isCustomKind(update.incoming.kind);
  const end = update.action === 'restart' ? now : isCustom ? changedAt : undefined;
  return end === undefined ? [] : [[0, end] satisfies Interval];
}

/** Joins intervals that overlap, and the oldest if there are too many. That only adds doubt. */
export function mergeIntervals(intervals: Interval[]): Interval[] | undefined {
  const merged: Interval[] = [];
  for (const [from, to] of intervals.toSorted(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else if (from < to) merged.push([from, to]);
  }
  const oldest = merged.splice(0, merged.length - MAX_INTERVALS + 1).flat();
  if (oldest.length > 0) merged.unshift([Math.min(...oldest), Math.max(...oldest)]);
  return merged.length > 0 ? merged : undefined;
}
