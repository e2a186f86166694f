// The rule for a write that leaves the pod template alone. Only a change to a recorded source may
// then touch the stamp, and only if nothing makes that roll wait.
import { isDeepStrictEqual } from 'node:util';
import { DUE, RECORD } from '../base/names.js';
import { deferral, seconds, withRoll, type OwedRoll } from '../pacing/deferral.js';
import type { Intent } from '../pacing/intent.js';
import { takesTurns } from '../policy/policy.js';
import { formatDue } from './action.js';
import { compareEntries, secondStamp } from './config.js';
import {
  recordForNewPods,
  unfinishedRollout,
  type DecisionContext,
  type Draft,
} from './context.js';
import { unstableUntil } from './rotation.js';

/** Any other write leaves the roll to the controller, which first lets the config settle. */
const MAY_ROLL: Intent['type'][] = ['apply', 'go', 'release', 'roll'];

/** Undefined if the stored annotations must stay as they are. */
export function handleConfigChange(context: DecisionContext): Draft | undefined {
  const { update, facts, current, before, isRecorded } = context;
  const stamps = update.stampsOn(update.stored);
  const adopt =
    update.settings.adopt === 'restart' &&
    (!isRecorded || before.waiting?.adopt === true) &&
    !hasCurrentStamp(context);
  const { entries, differing } = compareEntries(update, facts, current, before);
  const changed = adopt ? current.watched : differing;
  const record = { ...before, entries, rollout: before.rollout && context.waveRollout };
  if (changed.length === 0)
    return { outcome: 'kept', stamps, changed, record: { ...record, waiting: undefined } };

  const intent = effectiveIntent(context);
  const { urgent } = context.effective;
  const isFix = !context.hasRun && before.good === current.config;
  const owed: OwedRoll = {
    waiting: before.waiting,
    rolls: before.rolls,
    sources: changed,
    config: current.config,
    missing: current.missing.length > 0,
    adopt,
    isFix,
    needsNoTurn: needsNoTurn(context),
    unstableUntil: unstableUntil(update, facts, changed),
    urgent: changed.some((id) => urgent?.sources[id]) ? urgent : undefined,
  };
  const waiting = deferral(owed, { ...facts, intent });
  if (waiting)
    return { outcome: 'deferred', stamps, changed, waiting, isFix, record: { ...record, waiting } };
  if (MAY_ROLL.includes(intent.type)) return roll(context, owed);
  // Recording a workload would call off the roll that `--adopt restart` owes it.
  return isRecorded ? { outcome: 'kept', stamps, changed, record } : undefined;
}

const hasCurrentStamp = ({ update, current }: DecisionContext) =>
  Object.values(update.stampsOn(update.stored)).includes(current.config);

/** A StatefulSet that waits for a broken pod replaces no other, whatever its template says. */
const isStuck = (context: DecisionContext) =>
  unfinishedRollout(context) !== undefined &&
  context.update.stored?.progress.stuckPod !== undefined;

function needsNoTurn(context: DecisionContext): boolean {
  // Until its rollout has failed, the pod that a StatefulSet waits for may only be starting.
  if (isStuck(context)) return context.rollout?.phase === 'failed';
  // A pinned workload without pods takes a turn too, or it would wake up on config that has failed.
  return replacesNoPod(context) && !context.update.pins;
}

/** Whether a roll would replace no pod by itself, and so could prove nothing in a wave. */
function replacesNoPod(context: DecisionContext): boolean {
  const { stored, incoming } = context.update;
  const unfinished = unfinishedRollout(context);
  if (isStuck(context) || incoming.updatesInPlace) return true;
  // The incoming object's status is whatever the client sent, so the stored one must agree.
  return [stored ?? incoming, incoming].every(
    ({ progress }) => progress.state === 'empty' || (progress.frozen && !unfinished),
  );
}

/** When an older leader writes a record directly it says `go`, even if it means the roll to wait. */
function effectiveIntent({ update, facts: { intent } }: DecisionContext): Intent {
  const { stored, incoming } = update;
  const editsRecordAlone =
    incoming.annotations[RECORD] !== stored?.annotations[RECORD] &&
    incoming.annotations[DUE] === stored?.annotations[DUE] &&
    isDeepStrictEqual(update.stampsOn(incoming), update.stampsOn(stored));
  return intent.type === 'go' && editsRecordAlone ? { type: 'wait' } : intent;
}

function roll(context: DecisionContext, { sources, config, urgent }: OwedRoll): Draft {
  const { update, before } = context;
  const { key, policy, now } = context.facts;
  const record = {
    ...recordForNewPods(context, sources),
    rolls: withRoll(before.rolls, policy, now),
    cause: sources,
    urgent: urgent?.reason,
  };
  if (takesTurns(policy)) {
    const tried = [...new Set([...(unfinishedRollout(context)?.sources ?? []), ...sources])];
    record.rollout = {
      at: seconds(now),
      sources: tried,
      ended: replacesNoPod(context) ? 'idle' : undefined,
    };
  }
  const rolled = { outcome: 'rolled', changed: sources, record } as const;
  if (update.action)
    return { ...rolled, stamps: update.stampsOn(update.stored), due: formatDue(key, config, now) };
  // A stamp that was kept through a change of scope can equal the current one, and yet pods must roll.
  const stamp = hasCurrentStamp(context) ? secondStamp(key, config) : config;
  return { ...rolled, stamps: { [update.settings.annotation]: stamp } };
}
