// A pod's stamp says which config its revision was made for, but a container reads what the sources
// hold when it starts. The two differ if it started before confighash knew of the workload, or during
// a change that was later taken back. The notes keep those spans of time, and each revision's cause.
import { hasCompleted, isUniform, type Progress } from '../kinds/progress.js';
import { workloadRow } from '../kinds/table.js';
import type { Source, SourceId } from '../sources/source.js';
import { changesSince, MAX_NAMED, printsFor } from './changes.js';
import { notesOf, type Change, type Notes, type Revision, type Span } from './notes-format.js';
import type { Entry, WorkloadRecord } from './record.js';
import { isStampOf, type Facts, type CurrentConfig } from './config.js';
import type { WorkloadUpdate } from './update.js';

const MAX_SPANS = 3;

/** A write, and what was known before it. */
export interface Setting {
  update: WorkloadUpdate;
  facts: Facts;
  current: CurrentConfig;
  /** The stored record, or an empty one if it is absent or under another key. */
  before: WorkloadRecord;
}

const secondOf = ({ now }: Facts) => Math.floor(now / 1000);

/** The notes for a record that is about to be written. `isRoll`: the write changes the stamp. */
export function notesFor(
  setting: Setting,
  after: WorkloadRecord,
  isRoll: boolean,
  isReturn: boolean,
): Notes {
  const { update, facts, current, before } = setting;
  const { stored, startsPods } = update;
  const old = notesOf(before) ?? {};
  const prints = printsFor(update, facts, current, after, old.prints);
  if (!stored) return { prints };

  const now = secondOf(facts);
  const changes = changesSince(update, facts, current, before, old.prints);
  const changedAt = old.owedAt ?? Math.min(now, ...[...changes].map(timeOfChange(facts)));
  const spans = uncertainIntervals(setting, changes.size > 0 || after.missing.length > 0);
  // A new key loses the record, but not what is known of the last revision.
  const last = notesOf(update.record)?.last;
  if (!startsPods && !isRoll) {
    const isOwed = changes.size > 0 || (old.owedAt !== undefined && after.missing.length > 0);
    const owedAt = isOwed ? changedAt : undefined;
    return { prints, last, unsure: merge(spans), leftAt: old.leftAt, owedAt };
  }

  if (changes.size > 0 || !startsPods) spans.push(...untoldSpans(update, changedAt, now));
  const wasLeftAt = isUniform(stored.progress) ? undefined : old.leftAt;
  // Pods of an earlier revision still run, and this may be a return to their stamp.
  if (isRoll && wasLeftAt !== undefined) spans.push([wasLeftAt, now]);
  return {
    prints,
    last: isReturn
      ? undoOf(revisionOf(setting, changes, last))
      : revisionOf(setting, changes, last),
    unsure: merge(spans),
    leftAt: wasLeftAt ?? (isRoll ? changedAt : undefined),
  };
}

/** A restart leaves the stamp as it is, and a custom controller may give running pods the new one. */
function untoldSpans({ action, incoming }: WorkloadUpdate, changedAt: number, now: number): Span[] {
  if (action === 'restart') return [[0, now]];
  return workloadRow(incoming.kind).setting === 'workloadKinds' ? [[0, changedAt]] : [];
}

const timeOfChange =
  ({ sources }: Facts) =>
  ([id, { at }]: [SourceId, Change]) =>
    at ?? (sources.get(id)?.writtenAt || Infinity);

function revisionOf(
  { update, facts }: Setting,
  changes: Map<SourceId, Change>,
  last: Revision | undefined,
): Revision {
  const { progress } = update.stored ?? update.incoming;
  // All that is done to a paused Deployment becomes one revision when it is resumed.
  const unmade = progress.heldBy === 'pause' && !progress.updated ? last : undefined;
  const sources = Object.entries({ ...unmade?.sources, ...Object.fromEntries(changes) });
  return {
    at: secondOf(facts),
    template: update.startsPods ? (facts.manager ?? '') : unmade?.template,
    sources: sources.length > 0 ? Object.fromEntries(sources.slice(0, MAX_NAMED)) : undefined,
    prior: unmade ? unmade.prior : outcomeOf(progress),
  };
}

/** Who wrote a snapshot, and when, says nothing of who went back to it. */
function undoOf({ sources, ...revision }: Revision): Revision {
  const changes = Object.entries(sources ?? {}).map(
    ([id, { keys, more }]) => [id, { keys, more }] as const,
  );
  return { ...revision, sources: sources && Object.fromEntries(changes), undo: true };
}

function outcomeOf(progress: Progress): Revision['prior'] {
  if (progress.updated === undefined) return undefined;
  if (hasCompleted(progress)) return 'complete';
  return progress.failedAt ? 'failed' : 'unfinished';
}

/** When a container may have started with other values than its stamp stands for. */
export function uncertainIntervals(setting: Setting, isOwed: boolean): Span[] {
  const { facts, before } = setting;
  const { unsure = [], owedAt } = notesOf(before) ?? {};
  const spans = [...unsure];
  if (owedAt !== undefined && !isOwed) spans.push([owedAt, secondOf(facts)]);
  const times = unseenSources(setting).map((id) => unchangedSince(facts.sources.get(id), facts));
  return times.some(Boolean) ? [...spans, [0, Math.max(...times)]] : spans;
}

/** The sources whose earlier changes no record has seen, because they were not watched then. */
function unseenSources({ update, facts: { key }, current, before }: Setting): SourceId[] {
  if (isStampOf(current, update, key)) return [];
  if (!notesOf(before) && !isStampOf(before, update, key)) return current.watched;
  if (update.startsPods) return [];
  const isWider = (old: Entry, entry: Entry | undefined) =>
    old.ignored.some((glob) => !entry?.ignored.includes(glob)) ||
    (!old.extra.includes('*') && entry?.extra.some((name) => !old.extra.includes(name)));
  return current.watched.filter((id) => {
    const [old, entry] = [before.entries.get(id), current.entries.get(id)];
    return old ? entry && isWider(old, entry) : !before.missing.includes(id);
  });
}

/** From this second on, a source is known to have held what it holds now. 0 if it is absent. */
export function unchangedSince(source: Source | null | undefined, facts: Facts): number {
  if (!source) return 0;
  const { createdAt = 0, writers = [] } = source.origin ?? {};
  const at = writers[0]?.at ?? (source.writtenAt || secondOf(facts));
  // Times are whole seconds. A pod from the second of an update may be older than the update.
  return at > createdAt ? at + 1 : at;
}

/** Joins spans that overlap, and the oldest if there are too many. That only adds doubt. */
function merge(spans: Span[]): Span[] | undefined {
  const merged: Span[] = [];
  for (const [from, to] of [...spans].sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else if (from < to) merged.push([from, to]);
  }
  const oldest = merged.splice(0, merged.length - MAX_SPANS + 1).flat();
  if (oldest.length > 0) merged.unshift([Math.min(...oldest), Math.max(...oldest)]);
  return merged.length > 0 ? merged : undefined;
}
