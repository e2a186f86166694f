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
  const keyFingerprints = keyFingerprintsFor(context, after);
  if (!update.stored) return { keyFingerprints };

  const now = Math.floor(facts.now / 1000);
  const { owedAt } = before.history ?? {};
  const known = knownHistory(context);
  const { lastRevision, beforeRestart, divergedAt } = known;
  const lastAction = actionIn(context, now) ?? known.lastAction;
  const changes = changesSince(context);
  const changedAt = owedAt ?? earliestChange(context, changes, now);
  const isMissing = after.missing.length > 0;
  const intervals = uncertainIntervals(context, changes.size > 0 || isMissing);
  if (!update.startsPods && !isRoll && !context.isReturn) {
    const isOwed = changes.size > 0 || (owedAt !== undefined && isMissing);
    return {
      keyFingerprints,
      lastRevision,
      beforeRestart,
      uncertainIntervals: mergeIntervals(intervals),
      divergedAt,
      owedAt: isOwed ? changedAt : undefined,
      lastAction,
    };
  }

  if (changes.size > 0 || !update.startsPods)
    intervals.push(...intervalsBeyondStamp(update, changedAt, now));
  const stillDivergedAt = isUniform(update.stored.progress) ? undefined : divergedAt;
  // Pods of an earlier revision still run, and this may be a return to their stamp.
  if (isRoll && stillDivergedAt !== undefined) intervals.push([stillDivergedAt, now]);
  return {
    keyFingerprints,
    lastRevision: newRevision(context, changes, now),
    beforeRestart: revisionBeforeRestart(context, known),
    uncertainIntervals: mergeIntervals(intervals),
    divergedAt: stillDivergedAt ?? (isRoll ? changedAt : undefined),
    lastAction,
  };
}

const MAX_USER_LENGTH = 253;

/** The command behind this write, if a person has run one. The leader's own rollback names a config. */
function actionIn(
  { facts: { intent, user }, isReturn }: DecisionContext,
  at: number,
): RecordHistory['lastAction'] {
  const type = intent.type === 'undo' && isReturn ? 'rollback' : intent.type;
  const isCommand = type === 'release' || type === 'roll' || type === 'rollback';
  if (!isCommand || user === undefined || intent.config !== undefined) return undefined;
  return { type, user: user.slice(0, MAX_USER_LENGTH), at };
}

/** A new key loses the record's digests, but not what is known of the last revision. */
const knownHistory = ({ before, update }: DecisionContext) =>
  before.history ?? update.record?.history ?? {};

/** A restart makes no revision, so what made the present one is kept beside it. */
function revisionBeforeRestart(
  { update }: DecisionContext,
  { beforeRestart, lastRevision }: RecordHistory,
) {
  if (update.action !== 'restart' || update.startsPods) return undefined;
  return beforeRestart === undefined ? (lastRevision ?? null) : beforeRestart;
}

const earliestChange = ({ facts }: DecisionContext, changes: Map<SourceId, Change>, now: number) =>
  Math.min(
    now,
    ...[...changes].map(([id, { at }]) => at ?? (facts.sources.get(id)?.writtenAt || now)),
  );

function newRevision(
  { update, facts, rollout, isReturn }: DecisionContext,
  changes: Map<SourceId, Change>,
  at: number,
): Revision {
  const { progress } = update.stored ?? update.incoming;
  // All that is done to a paused Deployment becomes one revision when it is resumed.
  const isPending = progress.heldBy === 'pause' && !progress.updated;
  const pending = isPending ? update.record?.history?.lastRevision : undefined;
  const sources = Object.entries({ ...pending?.sources, ...Object.fromEntries(changes) });
  const revision = {
    at,
    template: update.startsPods ? (facts.manager ?? '') : pending?.template,
    sources: sources.length > 0 ? Object.fromEntries(sources.slice(0, MAX_NAMED)) : undefined,
    prior: pending ? pending.prior : outcomeOf(rollout),
  };
  return isReturn ? asUndo(revision, update.record?.history?.lastRevision) : revision;
}

/** Who wrote a snapshot, and when, says nothing about who went back to it. */
function asUndo({ sources, ...revision }: Revision, undone: Revision | undefined): Revision {
  const changes = Object.entries(sources ?? {}).map(
    ([id, { keys, more }]) =>
      [id, { keys, more, version: undone?.sources?.[id]?.version }] as const,
  );
  return { ...revision, sources: sources && Object.fromEntries(changes), undo: true };
}

function outcomeOf(rollout: RolloutStatus | undefined): Revision['prior'] {
  if (!rollout || rollout.reason === 'NotObserved') return undefined;
  return rollout.phase === 'complete' || rollout.phase === 'failed' ? rollout.phase : 'unfinished';
}
