// The verdict is a WorkloadStatus without pods, as the webhook returns it for a dry run in the
// annotation confighash.dev/verdict. A command and a server of different releases must understand
// each other, so its fields keep their names, and a new one is optional.
import * as v from 'valibot';
import { parseAs } from '../base/format.js';
import { ROLLOUT_PHASES } from '../rollout/status.js';
import { isSourceId, type SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { WORKLOAD_STATES } from './state.js';
import { storedFields, type WorkloadStatus } from './workload.js';

const Ids = v.array(v.custom<SourceId>((id) => typeof id === 'string' && isSourceId(id)));

const Setting = v.object({
  value: v.union([v.string(), v.number(), v.boolean(), v.array(v.string())]),
  from: v.string(),
});

const Format = v.object({
  nonce: v.string(),
  state: v.picklist(WORKLOAD_STATES),
  reason: v.optional(v.string()),
  halted: v.boolean(),
  verified: v.boolean(),
  stamp: v.optional(v.string()),
  annotation: v.string(),
  watched: v.optional(Ids),
  partly: Ids,
  reloaded: v.optional(v.record(v.string(), v.number())),
  owed: Ids,
  unsure: v.array(v.tuple([v.number(), v.number()])),
  refused: v.optional(Ids),
  pins: v.optional(v.record(v.string(), v.string())),
  settled: v.optional(v.object({ all: v.number(), live: v.number() })),
  driver: v.optional(v.object({ kind: v.string(), name: v.string() })),
  rollout: v.picklist(ROLLOUT_PHASES),
  rolloutReason: v.optional(v.string()),
  rolloutSince: v.optional(v.number()),
  estimate: v.number(),
  // Settings of a shape that only a newer server knows must not spoil the rest.
  policy: v.fallback(v.optional(v.record(v.string(), Setting)), undefined),
});

/**
 * A dry run with this field manager asks the webhook for a verdict. The answer repeats the nonce,
 * so an annotation that someone has stored on the workload can't pass for one.
 */
export const verdictManager = (nonce: string) => `confighash:verdict@${nonce}`;
export const nonceIn = (manager: string | undefined) =>
  /^confighash:verdict@(\w{1,64})$/.exec(manager ?? '')?.[1];

export const formatVerdict = (nonce: string, status: WorkloadStatus) =>
  JSON.stringify({
    nonce,
    state: status.state,
    reason: status.reason,
    halted: status.halted,
    verified: status.verified,
    stamp: status.stamp,
    annotation: status.stampAnnotation,
    watched: status.watched,
    partly: status.partlyWatched,
    reloaded: status.reloaded,
    owed: status.owed,
    unsure: status.uncertainIntervals,
    refused: status.refused,
    pins: status.pins,
    settled: status.unchangedSince,
    driver: status.podOwner,
    rollout: status.rollout?.phase,
    rolloutReason: status.rollout?.reason,
    rolloutSince: status.rollout?.since,
    estimate: status.estimatedStalePods,
    policy: status.policy,
  } satisfies Record<keyof v.InferOutput<typeof Format>, unknown>);

/** Undefined unless `json` is a verdict with this nonce. */
export function parseVerdict(
  nonce: string,
  json: string | undefined,
  update: WorkloadUpdate,
): WorkloadStatus | undefined {
  const verdict = parseAs(Format, json);
  if (verdict?.nonce !== nonce) return undefined;
  return {
    ...storedFields(update),
    state: verdict.state,
    reason: verdict.reason,
    halted: verdict.halted,
    verified: verdict.verified,
    stamp: verdict.stamp,
    stampAnnotation: verdict.annotation,
    watched: verdict.watched,
    partlyWatched: verdict.partly,
    reloaded: verdict.reloaded,
    owed: verdict.owed,
    uncertainIntervals: verdict.unsure,
    refused: verdict.refused,
    pins: verdict.pins,
    unchangedSince: verdict.settled,
    podOwner: verdict.driver,
    rollout: { phase: verdict.rollout, reason: verdict.rolloutReason, since: verdict.rolloutSince },
    estimatedStalePods: verdict.estimate,
    policy: verdict.policy,
  };
}
