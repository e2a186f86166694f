import { isDeepStrictEqual } from 'node:util';
import { DUE, RECORD } from '../base/names.js';
import type { Workload } from '../kinds/workload.js';
import type { Rollout } from '../pacing/rollout.js';
import { immutableReplaced, podStuck, reportsBetween, rollReport } from '../reporting/events.js';
import { isSourceId } from '../sources/source.js';
import { rolloutOf } from '../stamping/record.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { joinChange } from './announce.js';
import { keysBetween } from './assess.js';
import { beginFollowing } from './follow.js';
import { inputKey, sourceAt } from './inputs.js';
import type { Step } from './messages.js';
import { seesPods } from './pods.js';
import { isToldByRollback, reportRefusal } from './rollback.js';
import type { Tracked } from './state.js';

/** How long a roll's Event waits for the source's own watch event, which can come after the workload's. */
const NEWS_MS = 2000;

/** Takes in a version of a workload. Returns whether anything that matters has changed. */
export function observe(step: Step, tracked: Tracked, workload: Workload): boolean {
  const before = tracked.workload;
  const matters = (each: Workload) => ({ ...each, resourceVersion: '', deployedAt: 0 });
  if (isDeepStrictEqual(matters(before), matters(workload))) {
    tracked.workload = workload;
    return false;
  }
  const { settings } = step.state;
  const change = new WorkloadUpdate(before, workload, settings);
  const record = WorkloadUpdate.unchanged(workload, settings).record;
  const isDue = ![undefined, before.annotations[DUE]].includes(workload.annotations[DUE]);
  const isRestamped =
    isDue || !isDeepStrictEqual(change.stampsOn(before), change.stampsOn(workload));
  const isRewritten = before.annotations[RECORD] !== workload.annotations[RECORD];
  const isNew = isRestamped || change.startsPods;
  if (isNew) publishNews(step, tracked, true);

  tracked.workload = workload;
  const old = tracked.rollout;
  tracked.rollout = remember(rolloutOf(record, workload.progress), isNew ? undefined : old);
  if (isRestamped) tracked.burst = undefined;
  reportRefusal(step, tracked, before, record);
  if (isNew) beginFollowing(tracked, record);
  if (isNew && (tracked.arriving ?? isDue)) joinChange(step, tracked, change.record?.waiting);
  if (!record || !isRewritten) return true;

  // The webhook can't report a roll, since it doesn't know whether the write was stored.
  if (isRestamped && record.cause.length > 0) noteRoll(step, tracked, before, old);
  for (const report of reportsBetween(change.record, record)) {
    const isQuiet =
      report.deferred === 'halted' && isToldByRollback(step, tracked, record.waiting?.by);
    step.effects.push({
      type: 'report',
      workload,
      report: isQuiet ? { ...report, isQuiet } : report,
    });
  }
  return true;
}

function noteRoll(step: Step, tracked: Tracked, before: Workload, old: Tracked['rollout']): void {
  const { workload } = tracked;
  const baselineOf = (key: string) =>
    tracked.baseline?.has(key) ? tracked.baseline.get(key) : sourceAt(step.state, key);
  const baseline = new Map(tracked.inputs.map(({ id }) => [id, baselineOf(id)]));
  tracked.news = {
    before,
    baseline,
    isFirst: !old || old.ended !== undefined,
    until: step.now + NEWS_MS,
  };
  const { stuckPod } = before.progress;
  if (stuckPod && old && !old.ended && !seesPods(step.state, tracked))
    step.effects.push({ type: 'report', workload, report: podStuck(stuckPod) });
}

/** The record learns only later that a rollout has ended, and scaling could hide it until then. */
const remember = (rollout: Rollout | undefined, old: Tracked['rollout']) =>
  rollout && old?.at === rollout.at ? { ...old, ended: old.ended ?? rollout.ended } : rollout;

/** Reports a workload's last roll, once the leader has read the config that it brought. */
export function publishNews(
  { state, now, effects }: Step,
  tracked: Tracked,
  isLastChance = false,
): void {
  const { news, workload, assessment, rollout } = tracked;
  const isCaughtUp = assessment !== undefined && !assessment.differences;
  if (!news || !(isCaughtUp || isLastChance || now >= news.until)) return;
  tracked.news = undefined;

  const [old, current] = [news.before, workload].map((each) =>
    WorkloadUpdate.unchanged(each, state.settings),
  ) as [WorkloadUpdate, WorkloadUpdate];
  const keysOf = (id: string) => {
    const recorded = old.recordedDependencies().find((each) => each.id === id);
    const key = recorded && inputKey(recorded.id, workload);
    if (!key || !assessment || assessment.differences?.has(key)) return [];
    return (
      keysBetween(
        state.key,
        workload,
        recorded,
        news.baseline.get(key),
        sourceAt(state, key) ?? null,
      ) ?? []
    );
  };
  const causes = (current.record?.cause ?? []).map((id): [string, string[]] => [id, keysOf(id)]);
  // A roll on top of an unfinished one tries out the keys of both, so all that it reads are in doubt.
  if (rollout && news.isFirst) {
    const known = causes.flatMap(([id, keys]) =>
      isSourceId(id) && keys.length > 0 ? [[inputKey(id, workload), keys] as const] : [],
    );
    rollout.keys = new Map(known);
  }
  const isAdoption =
    (state.settings.adopt === 'restart' && old.record?.keyId !== current.record?.keyId) ||
    old.record?.waiting?.adopt === true;
  const replaced = (current.record?.cause ?? []).filter(isSourceId).filter((id) => {
    const key = inputKey(id, workload);
    return (
      !isAdoption && [news.baseline.get(key), sourceAt(state, key)].some((each) => each?.immutable)
    );
  });
  for (const report of [
    rollReport(causes, isAdoption, current.action),
    ...replaced.map(immutableReplaced),
  ]) {
    effects.push({ type: 'report', workload, report });
  }
}
