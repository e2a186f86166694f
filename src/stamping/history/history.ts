// Keeps the record's history up to date: what caused the current revision, and which pods are in doubt.
import { isUniform } from '../../kinds/progress.js';
import type { RolloutStatus } from '../../rollout/status.js';
import type { SourceId } from '../../sources/source.js';
import type { DecisionContext } from '../context.js';
import type { Change, RecordHistory, Revision } from '../record/history.js';
import type { WorkloadRecord } from '../record/record.js';
import { changesSince, keyFingerprintsFor, MAX_NAMED } from './changed-keys.js';
import { intervalsBeyondStamp, mergeIntervals, uncertainIntervals } from './intervals.js';

/** The history for a record that is about to be written. `isRoll`: the write changes the stamp. */
export function historyAfter(
  context: DecisionContext,
  after: WorkloadRecord,
  isRoll: boolean,
): RecordHistory {
  const { update, facts, before } = context;
  const { stored, startsPods } = update;
  const old = before.history ?? {};
  const keyFingerprints = keyFingerprintsFor(context, after);
  if (!stored) return { keyFingerprints };

  const now = Math.floor(facts.now / 1000);
  const changes = changesSince(context);
  const times = [...changes].map(([id, { at }]) => at ?? (facts.sources.get(id)?.writtenAt || now));
  const changedAt = old.owedAt ?? Math.min(now, ...times);
  const intervals = uncertainIntervals(context, changes.size > 0 || after.missing.length > 0);
  if (!startsPods && !isRoll && !context.isReturn) {
    const isOwed = changes.size > 0 || (old.owedAt !== undefined && after.missing.length > 0);
    return {
      keyFingerprints,
      // A new key loses the record's digests, but not what is known of the last revision.
      lastRevision: update.record?.history?.lastRevision,
      uncertainIntervals: mergeIntervals(intervals),
      divergedAt: old.divergedAt,
      owedAt: isOwed ? changedAt : undefined,
    };
  }

  if (changes.size > 0 || !startsPods)
    intervals.push(...intervalsBeyondStamp(update, changedAt, now));
  const divergedAt = isUniform(stored.progress) ? undefined : old.divergedAt;
  // Pods of an earlier revision still run, and this may be a return to their stamp.
  if (isRoll && divergedAt !== undefined) intervals.push([divergedAt, now]);
  const revision = newRevision(context, changes, now);
  return {
    keyFingerprints,
    lastRevision: context.isReturn ? asUndo(revision) : revision,
    uncertainIntervals: mergeIntervals(intervals),
    divergedAt: divergedAt ?? (isRoll ? changedAt : undefined),
  };
}

function newRevision(
  { update, facts, rollout }: DecisionContext,
  changes: Map<SourceId, Change>,
  at: number,
): Revision {
  const { progress } = update.stored ?? update.incoming;
  // All that is done to a paused Deployment becomes one revision when it is resumed.
  const isPending = progress.heldBy === 'pause' && !progress.updated;
  const pending = isPending ? update.record?.history?.lastRevision : undefined;
  const sources = Object.entries({ ...pending?.sources, ...Object.fromEntries(changes) });
  return {
    at,
    template: update.startsPods ? (facts.manager ?? '') : pending?.template,
    sources: sources.length > 0 ? Object.fromEntries(sources.slice(0, MAX_NAMED)) : undefined,
    prior: pending ? pending.prior : outcomeOf(rollout),
  };
}

/** Who wrote a snapshot, and when, says nothing about who went back to it. */
function asUndo({ sources, ...revision }: Revision): Revision {
  const changes = Object.entries(sources ?? {}).map(
    ([id, { keys, more }]) => [id, { keys, more }] as const,
  );
  return { ...revision, sources: sources && Object.fromEntries(changes), undo: true };
}

function outcomeOf(rollout: RolloutStatus | undefined): Revision['prior'] {
  if (!rollout || rollout.reason === 'NotObserved') return undefined;
  return rollout.phase === 'complete' || rollout.phase === 'failed' ? rollout.phase : 'unfinished';
}
