// What a write does to the record's proof, and to its way back. rollout/proof.ts defines the terms.
import { isDeepStrictEqual } from 'node:util';
import { seconds } from '../pacing/deferral.js';
import { pinnedIds, type Pins } from '../pinning/pins.js';
import { assumedProven, keepsProof, NONE } from '../rollout/proof.js';
import { revisionStartOf, type Proof } from '../rollout/record.js';
import type { SourceId } from '../sources/source.js';
import type { DecisionContext, Draft } from './context.js';
import { PinnedSources } from './pinned-sources.js';
import { baselineFor } from './pins.js';
import type { WorkloadRecord } from './record/record.js';

/** These fields of the record outlast a new key. */
type Fields = Proof & Pick<WorkloadRecord, 'back' | 'baseline' | 'undone'>;

/** The fields after a write that starts no rollout. */
export function proofAtRest(context: DecisionContext, draft: Draft): Fields {
  const { update, facts, proof, isRecorded } = context;
  // What can be inferred from an older record is not worth a write. A crash loop can't be, and a new
  // key drops the fields that it is inferred from.
  const isInferred = proof.unproven !== undefined && proof.unproven !== update.record?.unproven;
  const isNews =
    !isInferred ||
    proof.failed?.pod !== undefined ||
    (!isRecorded && context.rollout?.reason !== 'NotObserved');
  const isStored = isNews && keepsProof(update.incoming, facts.policy);
  const { proven, unproven, failed } =
    isStored && (proof.proven ?? proof.unproven) ? proof : (update.record ?? {});
  return {
    proven,
    unproven: unproven ?? (proven && adoptedWithoutPods(context, proven.stamp)),
    failed,
    back: update.pins && update.record?.back,
    baseline: baselineFor(context, draft),
    undone: update.pins && undoneAfter(context),
  };
}

/** A new key records the live sources as it finds them. With no pods, nothing has run what has changed. */
function adoptedWithoutPods(
  { update, facts, current, isRecorded }: DecisionContext,
  stamp: string,
): Proof['unproven'] {
  const { stored, record, pins } = update;
  if (isRecorded || stored?.progress.state !== 'empty') return undefined;
  const startedAt = revisionStartOf(record).at || stored.deployedAt;
  const sources = current.watched.filter(
    (id) => !pins?.sources[id] && (facts.sources.get(id)?.writtenAt ?? 0) > startedAt,
  );
  return sources.length > 0 ? { stamp, sources } : undefined;
}

/** The fields after a write that starts a rollout, whose pods get these pins. */
export function proofForNewPods(
  context: DecisionContext,
  draft: Draft,
  pins: Pins | undefined,
): Fields {
  const { update, facts, proof } = context;
  const back = pins && wayBack(context, pins);
  const fields = { back, undone: pins && undoneAfter(context) };
  if (!pins && !keepsProof(update.incoming, facts.policy)) return fields;

  const { stored, record } = update;
  const proven =
    proof.proven ??
    (stored && record && !proof.unproven ? assumedProven(stored, record) : undefined);
  const [stamp = NONE] = Object.values(draft.stamps);
  const changed = changedSources(context, draft);
  // A Job or a restart brings new config under the old stamp.
  const isProven =
    stamp === proven?.stamp && !(update.action && (changed.length > 0 || proof.unproven));
  if (isProven) return { ...fields, proven };
  // A source that is back on a snapshot which has run is not unproven.
  const hasRun = (id: string) =>
    pins?.sources[id] !== undefined && pins.sources[id] === back?.sources[id];
  const sources = [...new Set([...(proof.unproven?.sources ?? []), ...changed])].filter(
    (id) => !hasRun(id),
  );
  const retried = isRetry(context, changed, pins) || undefined;
  return { ...fields, proven, unproven: { stamp, sources, retried } };
}

/** The sources that the new pods get other content of than the stored record says. */
function changedSources({ before }: DecisionContext, { record }: Draft): SourceId[] {
  const isSame = (id: SourceId) =>
    before.entries.get(id)?.digest === record.entries.get(id)?.digest;
  return [...record.entries.keys()].filter((id) => !isSame(id));
}

/** Whether the new pod template has come with no new content but what had been refused or halted. */
function isRetry(context: DecisionContext, changed: SourceId[], pins: Pins | undefined): boolean {
  const { update, effective, proof, isReturn } = context;
  if (isReturn) return false;
  if (update.isDeploy && changed.length > 0)
    return changed.every((id) => effective.retried.includes(id));
  return proof.unproven?.retried === true && !changed.some((id) => pins?.sources[id] !== undefined);
}

/** The last proven pins before the new ones. */
function wayBack(context: DecisionContext, pins: Pins): Pins | undefined {
  const { update, live, proof } = context;
  const back = update.record?.back;
  // A rollback leaves `back` on the very pins that it puts back, so a second one changes nothing.
  if (beginsRefusal(context) && isDeepStrictEqual(back?.sources, pins.sources)) return back;
  const present = update.baseline ?? update.pins;
  if (!present || isDeepStrictEqual(present.sources, pins.sources)) return back;
  const isProven = !pinnedIds(present).some((id) => proof.unproven?.sources.includes(id));
  return isProven && new PinnedSources(update, live).hasAllSnapshots(present) ? present : back;
}

const beginsRefusal = ({ update, effective }: DecisionContext) =>
  effective.refusal !== undefined && (effective.target !== undefined || !update.refusal);

/** When config was last taken back. */
function undoneAfter(context: DecisionContext): number | undefined {
  const { update, facts, effective } = context;
  if (beginsRefusal(context)) return Math.max(seconds(facts.now), update.stored?.undoneAt ?? 0);
  return effective.target ? seconds(facts.now) : update.record?.undone;
}
