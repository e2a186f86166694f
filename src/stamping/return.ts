// The rule for a write that takes a workload back to earlier pins. It ends a risk, so no hold, window
// or wave applies. undo.ts says which writes those are.
import { seconds } from '../pacing/deferral.js';
import { snapshotId, type Pins } from '../pinning/pins.js';
import { takesTurns } from '../policy/policy.js';
import type { SourceId } from '../sources/source.js';
import { secondStamp, stampFor, type CurrentConfig } from './config.js';
import {
  recordForNewPods,
  unfinishedRollout,
  type DecisionContext,
  type Draft,
} from './context.js';
import type { Facts } from './facts.js';

export function returnToPins(context: DecisionContext): Draft {
  const { update, facts, effective, before } = context;
  const current = withMissingAsRecorded(context);
  const stamp = effective.target ? stampOnReturn(facts, current, effective.target) : current.config;
  // The revision's stamp may be under an earlier name.
  const from = update.stampsOn(facts.intent.type === 'undo' ? update.incoming : update.stored);
  const [name = update.settings.annotation] =
    stamp === effective.target?.stamp ? Object.keys(from) : [];

  const record = { ...recordForNewPods({ ...context, current }), earlier: before.earlier };
  // The workload is still the canary for whatever does not go back, such as a Secret.
  const sources = unfinishedRollout(context)?.sources.filter((id) => !(id in effective.kept)) ?? [];
  if (sources.length > 0 && takesTurns(facts.policy))
    record.rollout = { at: seconds(facts.now), sources };
  return { outcome: 'rolled-back', stamps: { [name]: stamp }, changed: [], record };
}

/** The older pods still run with a source that is missing now, so its digest stays as it was. */
function withMissingAsRecorded({ current, before, facts }: DecisionContext): CurrentConfig {
  const missing = [...before.entries].filter(([id]) => current.missing.includes(id));
  const entries = new Map([...current.entries, ...missing]);
  return { ...current, entries, config: stampFor(facts.key, { ...current, entries }) };
}

/** The earlier revision's own stamp, unless a source that is not pinned has changed since. */
function stampOnReturn({ key, sources }: Facts, current: CurrentConfig, target: Pins): string {
  if (target.key === key.id)
    return target.stamp === secondStamp(key, current.config) ? target.stamp : current.config;
  // Under another key only the times can tell. A revision's pods are younger than its snapshots.
  const writtenAt = (id: SourceId) => sources.get(id)?.writtenAt ?? 0;
  const madeAt = Math.max(...Object.values(target.sources).map(snapshotId).map(writtenAt));
  const isAsItWas = current.watched.every((id) => id in target.sources || writtenAt(id) <= madeAt);
  return isAsItWas ? target.stamp : current.config;
}
