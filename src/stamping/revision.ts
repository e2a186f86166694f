// The part of the rule for writes that make a revision whatever the config is: a deploy, and an undo.
import { seconds } from '../pacing/deferral.js';
import { formatDue } from './action.js';
import { renewed, type Case, type Draft } from './case.js';
import { changesSince } from './changes.js';
import { stampOnReturn } from './pinned.js';
import type { WorkloadRecord } from './record.js';
import { stampFor, templateDigest } from './config.js';

/** An undo or a rollback. It waits for no turn and no window, since it ends a risk. */
export function goBack(found: Case): Draft {
  const { update, facts, course, before, unfinished } = found;
  // The older pods still run with a source that is missing now, so it counts as it was.
  const lost = [...before.entries].filter(([id]) => found.current.missing.includes(id));
  const entries = new Map([...found.current.entries, ...lost]);
  const current = {
    ...found.current,
    entries,
    config: stampFor(facts.key, { ...found.current, entries }),
  };
  const stamp = course.target ? stampOnReturn(facts, current, course.target) : current.config;
  // The revision's stamp may be under an earlier name.
  const from = update.stampsOn(facts.intent.type === 'undo' ? update.incoming : update.stored);
  const [name = update.settings.annotation] =
    stamp === course.target?.stamp ? Object.keys(from) : [];
  const record = { ...renewed({ ...found, current }), earlier: before.earlier };
  // It is still the canary for whatever does not go back, such as a Secret.
  const sources = unfinished?.sources.filter((id) => course.kept[id] === undefined) ?? [];
  if (sources.length > 0 && update.settings.maxConcurrentRollouts > 0)
    record.rollout = { at: seconds(facts.now), sources };
  return { outcome: 'rolled-back', stamps: { [name]: stamp }, changed: [], record };
}

/** Pods start anyway, so they get the current stamp. */
export function deploy(found: Case): Draft {
  const { update, facts, current, unfinished } = found;
  const record = { ...renewed(found), earlier: earlierRevision(found) };
  // A canary that is restarted or redeployed in mid-rollout is still the canary.
  if (unfinished && update.settings.maxConcurrentRollouts > 0) {
    record.rollout = { at: seconds(facts.now), sources: unfinished.sources };
  }
  const draft = (outcome: Draft['outcome'], stamp: string | undefined): Draft => ({
    outcome,
    stamps: stamp === undefined ? {} : { [update.settings.annotation]: stamp },
    changed: [],
    record,
  });
  if (update.action) {
    // A CronJob's deploy starts nothing, so a change that comes with it is still owed its Job.
    const isOwed =
      update.action === 'run' && changesSince(update, facts, current, found.before).size > 0;
    return {
      ...draft('kept', undefined),
      stamps: update.stampsOn(update.stored),
      due: isOwed ? formatDue(facts.key, current.config, facts.now) : undefined,
    };
  }
  if (returnsTo(record.earlier, found)) return draft('kept', record.earlier?.stamp);
  if (current.watched.length > 0) return draft('stamped', current.config);
  return { ...draft('kept', undefined), stamps: update.stampsOn(update.stored) };
}

/**
 * A deploy gives the current stamp to a workload that had none, or one under an old key. Noting the
 * revision that it leaves lets a later write go back to that ReplicaSet and not make a copy of it.
 */
function earlierRevision({ update, facts: { key }, current, before, isKnown }: Case) {
  const { stored } = update;
  if (!stored || update.action) return undefined;
  const [stamp] = Object.values(update.stampsOn(stored));
  const config = isKnown || stored.references.length === 0 ? stampFor(key, before) : current.config;
  return stamp === config
    ? before.earlier
    : { template: templateDigest(key, update, stored), config, stamp };
}

/** Its pods may still run, so going back to it needs the config to be as it was. */
function returnsTo(earlier: WorkloadRecord['earlier'], { update, facts, current }: Case): boolean {
  if (earlier?.config !== current.config) return false;
  // An undo can also reach the revisions before it, which have no stamp either.
  const isUnstamped = !earlier.stamp && Object.keys(update.stampsOn(update.incoming)).length === 0;
  if (facts.intent.type === 'undo' && isUnstamped) return true;
  return earlier.template === templateDigest(facts.key, update, update.incoming);
}
