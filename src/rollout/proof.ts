// Config is *unproven* from the write that gives it to a workload, and *proven* once all its pods have
// been available on it. Until then it can *fail*. The record keeps those facts, since a workload's
// status can't: a scale-up or a lost pod makes it look as if the rollout had never ended.
import { createHash } from 'node:crypto';
import { PINS, RESTARTED_AT, STAMP } from '../base/names.js';
import type { Workload } from '../kinds/workload.js';
import { parsePins, pinnedIds } from '../pinning/pins.js';
import { takesTurns, type Policy } from '../policy/policy.js';
import { revisionStartOf, stampOf, type Proof, type RolloutRecord } from './record.js';

/** Stands for a stamp or a digest that a revision doesn't have. */
export const NONE = 'none';

/** What a rollout has come to. The leader tells the webhook, which can't see pods or earlier statuses. */
export interface Outcome {
  type: 'proven' | 'failed';
  revision: string;
  /** The pod that crash-looped. */
  pod?: string;
}

/** Proof costs a write for each revision, so it is kept only where something acts on it. */
export const keepsProof = ({ templateAnnotations }: Workload, policy: Policy) =>
  policy.pin.value || PINS in templateAnnotations || takesTurns(policy);

/** These digests have no key, so that proof outlasts a new one. They cover only the pod template. */
const digest = (parts: unknown[]) =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 12);

/** `template` is the same through a roll or a restart. `revision` is not. */
export function identifyRevision(workload: Workload, record: RolloutRecord | undefined) {
  const { templateDigest, templateAnnotations } = workload;
  const notOwn = [record?.annotation, STAMP, PINS, RESTARTED_AT];
  const own = Object.entries(templateAnnotations).filter(([name]) => !notOwn.includes(name));
  const template = digest([templateDigest, own.sort()]);
  const stamp = stampOf(workload, record) ?? NONE;
  const began = [templateAnnotations[RESTARTED_AT], revisionStartOf(record).at];
  return { stamp, template, revision: digest([template, stamp, began]) };
}

/**
 * The proof that counts for the workload's present stamp. A release without proof copies these fields
 * through a roll, so each is void under another stamp.
 */
export function proofOf(workload: Workload, record: RolloutRecord | undefined): Proof {
  const { proven, unproven, failed } = record ?? {};
  const stamp = stampOf(workload, record) ?? NONE;
  if (unproven?.stamp === stamp) {
    const hasFailed = failed && failed.revision === identifyRevision(workload, record).revision;
    return { proven, unproven, failed: hasFailed ? failed : undefined };
  }
  if (!record || proven?.stamp === stamp) return { proven };
  return inferredProof(workload, record, stamp);
}

/** Config that was recorded without proof counts as proven, unless its rollout is unfinished. */
function inferredProof(workload: Workload, record: RolloutRecord, stamp: string): Proof {
  const { cause, good, back, rollout } = record;
  const isNewConfig = cause.length > 0 || good !== undefined;
  const isInWave = rollout !== undefined && !rollout.ended;
  const hasFinished = rollout?.ended === 'complete' || (workload.progress.hasFinished && !isInWave);
  if (!isNewConfig || hasFinished) return {};
  // If the last healthy config is that of `back`, all pins that differ from those are unproven too.
  const pins = good === back?.stamp ? parsePins(workload.templateAnnotations) : undefined;
  const moved = pinnedIds(pins).filter((id) => back && pins?.sources[id] !== back.sources[id]);
  // A roll, unlike a deploy, has a cause, and leaves the pod template as it was.
  const template = cause.length > 0 ? identifyRevision(workload, record).template : NONE;
  return {
    proven: { stamp: good ?? NONE, template, revision: NONE },
    unproven: { stamp, sources: [...new Set([...cause, ...moved])] },
  };
}

/** The record once it has taken in an outcome. One for another revision changes nothing. */
export function withOutcome<R extends RolloutRecord>(
  workload: Workload,
  record: R | undefined,
  outcome: Outcome | undefined,
  now: number,
): R | undefined {
  if (!record || !outcome) return record;
  const present = identifyRevision(workload, record);
  const { stamp, revision } = present;
  if (outcome.revision !== revision) return record;
  if (outcome.type === 'proven')
    return { ...record, proven: present, unproven: undefined, failed: undefined };
  const proof = proofOf(workload, record);
  if (!proof.unproven || proof.failed) return record;
  return {
    ...record,
    ...proof,
    failed: { stamp, revision, at: Math.floor(now / 1000), pod: outcome.pod },
  };
}

/** The last proven revision, for a record that has none because its config counts as proven anyway. */
export function assumedProven(workload: Workload, record: RolloutRecord): Proof['proven'] {
  const { stamp, template } = identifyRevision(workload, record);
  return { stamp, template: workload.progress.hasFinished ? template : NONE, revision: NONE };
}
