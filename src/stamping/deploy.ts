// The rule for a write that creates a workload or changes its pod template. Pods start anyway, so
// they get the current stamp, and no hold, window or wave applies.
import { seconds } from '../pacing/deferral.js';
import { takesTurns } from '../policy/policy.js';
import { formatDue } from './action.js';
import { inDoubt, isTemplateOf, stampFor, templateDigest } from './config.js';
import {
  recordForNewPods,
  unfinishedRollout,
  type DecisionContext,
  type Draft,
} from './context.js';
import { changesSince } from './history/changed-keys.js';
import type { WorkloadRecord } from './record/record.js';

export function stampDeploy(context: DecisionContext): Draft {
  const { update, facts, current } = context;
  const record = { ...recordForNewPods(context), earlier: earlierRevision(context) };
  // A canary that is restarted or redeployed in mid-rollout is still the canary.
  const unfinished = unfinishedRollout(context);
  if (unfinished && takesTurns(facts.policy))
    record.rollout = { at: seconds(facts.now), sources: unfinished.sources };

  const kept: Draft = {
    outcome: 'kept',
    stamps: update.stampsOn(update.stored),
    changed: [],
    record,
  };
  const stampsOf = (stamp: string | undefined) =>
    stamp === undefined ? {} : { [update.settings.annotation]: stamp };
  if (update.action === 'restart')
    return { ...kept, record: { ...record, ...trackStablePods(context) } };
  if (update.action === 'run') {
    // A CronJob's deploy starts nothing, so a change that comes with it is still owed its Job.
    const isOwed = changesSince(context).size > 0;
    return { ...kept, due: isOwed ? formatDue(facts.key, current.config, facts.now) : undefined };
  }
  if (returnsTo(record.earlier, context))
    return { ...kept, stamps: stampsOf(record.earlier?.stamp) };
  if (current.watched.length === 0) return kept;
  return { ...kept, outcome: 'stamped', stamps: stampsOf(current.config) };
}

/**
 * A deploy gives the current stamp to a workload that had none, or one under an old key. Recording the
 * revision that it leaves lets a later write go back to that ReplicaSet, and not make a copy of it.
 */
function earlierRevision({ update, facts: { key }, current, before, isRecorded }: DecisionContext) {
  const { stored } = update;
  if (!stored || update.action) return undefined;
  const [stamp] = Object.values(update.stampsOn(stored));
  const isKnown = isRecorded || stored.references.length === 0;
  const config = isKnown ? stampFor(key, before) : current.config;
  return stamp === config
    ? before.earlier
    : { template: templateDigest(key, update, stored), config, stamp };
}

/** The earlier revision's pods may still run, so going back to it needs the config to be as it was. */
function returnsTo(earlier: WorkloadRecord['earlier'], context: DecisionContext): boolean {
  const { update, facts, current } = context;
  if (earlier?.config !== current.config) return false;
  // An undo can also reach the revisions before that one, which have no stamp either.
  const isUnstamped = !earlier.stamp && Object.keys(update.stampsOn(update.incoming)).length === 0;
  if (facts.intent.type === 'undo' && isUnstamped) return true;
  return isTemplateOf(earlier.template, facts.key, update, update.incoming);
}

/**
 * An Argo Rollout that restarts has no stamp, so a deploy that is taken back returns to its stable pods
 * with whatever config they had. `earlier` describes those pods, and a return makes that config owed.
 */
function trackStablePods(context: DecisionContext): Partial<WorkloadRecord> {
  const { update, facts, current, before, isRecorded } = context;
  const { stored } = update;
  if (!stored || !isRecorded) return {};
  const stable: WorkloadRecord['earlier'] = stored.progress.hasFinished
    ? {
        template: templateDigest(facts.key, update, stored),
        config: stampFor(facts.key, before),
        stamp: Object.values(update.stampsOn(stored))[0],
      }
    : before.earlier;
  if (!stable) return {};
  const changed = [...new Set([...(stable.changed ?? []), ...changesSince(context).keys()])];
  if (!isTemplateOf(stable.template, facts.key, update, update.incoming))
    return { earlier: { ...stable, changed } };
  const isOwed = (id: string) => stable.config !== current.config && changed.includes(id);
  const entries = [...current.entries].map(
    ([id, entry]) => [id, isOwed(id) ? inDoubt(entry) : entry] as const,
  );
  return { entries: new Map(entries) };
}
