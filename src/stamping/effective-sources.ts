// After a rollback, or while it is halted, a pinned workload is to run a snapshot of a ConfigMap, and
// not what that ConfigMap holds now. This file decides where a snapshot stands in for the live source.
// The rest of the rule then goes on as if the source held the snapshot's content.
import { allowsPinning } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import type { Urgency } from '../pacing/urgency.js';
import { pinnedIds, snapshotId, type Pins } from '../pinning/pins.js';
import type { Refusal } from '../pinning/refusal.js';
import type { Proof } from '../rollout/record.js';
import type { SourceId, Sources } from '../sources/source.js';
import { currentConfigOf } from './config.js';
import type { Facts } from './facts.js';
import { haltOf, type Halt } from './halt.js';
import { MISSING, PinnedSources, type PinnedInputs } from './pinned-sources.js';
import { refusalOf, stillRefused, undoneWithoutWebhook } from './refusal.js';
import { undoAskedBy, undoTarget } from './undo.js';
import { WorkloadUpdate } from './update.js';
import { urgencyOf } from './urgency.js';

/** The config that a workload is to run. */
export interface EffectiveSources {
  /** The live sources, but for those in `kept`. */
  sources: Sources;
  /** The sources for which a snapshot stands in, each with that snapshot's name. */
  kept: Pins['sources'];
  refusal?: Refusal;
  halt?: Halt;
  urgent?: Urgency;
  /** The pinned sources that have changed, and that an urgent roll leaves out. */
  spared?: SourceId[];
  /** The refused or halted sources that this write takes along after all, as a deploy does. */
  retried: SourceId[];
  /** The pins that this very write takes the workload back to, or leaves it on. */
  target?: Pins;
  /** A refused source's snapshot is gone, so there is nothing to compare. */
  isSnapshotLost?: boolean;
}

export function effectiveSourcesOf(
  update: WorkloadUpdate,
  facts: Facts,
  proof: Proof,
): EffectiveSources {
  const urgent = urgencyOf(update, facts);
  const live = { sources: facts.sources, kept: {}, retried: [], urgent };
  if (update.snapshots.size === 0) return live;
  const pinned = new PinnedSources(update, facts);
  const inputs = { update, facts, pinned };
  const { stored } = update;
  const present = stored ? update.pins : update.sentPins;
  const { groups, refused, halt, halted, spared } = keptOut(inputs, present, urgent);
  const target = allowsPinning(update.settings)
    ? undoTarget({ ...inputs, proof, refused })
    : undefined;
  // A deploy ends a refusal and a halt, since the config may have needed that very image.
  if (!target && stored && update.isDeploy)
    return { ...live, retried: retriedBy(update, stored, facts) };

  const by = target && undoAskedBy(update, facts);
  // Only a person's undo turns a halt into a refusal.
  const stillHalted = !by || by === 'failure' ? halted : [];
  const ids = target
    ? pinnedIds(target).filter((id) => pinned.differs(target, id))
    : [...refused, ...halted, ...undoneWithoutWebhook(inputs)];
  const effective = standIn(inputs, target ?? present, target ? ids : [...ids, ...spared]);
  const isKept = (id: SourceId) => id in effective.kept;
  const added = [...new Set(ids)].filter(
    (id) => !refused.includes(id) && !stillHalted.includes(id),
  );
  // A halted source is not refused, but its newer content may be the fix all the same.
  const failed = by === 'failure' ? failedContent(inputs, proof, ids) : ids;
  const newGroup = added.filter((id) => failed.includes(id));
  const refusal = refusalOf(
    inputs,
    [...groups, newGroup].map((group) => group.filter(isKept)),
    by,
    target,
  );
  return {
    ...effective,
    retried: target ? [] : refused.filter((id) => !isKept(id)),
    target,
    refusal,
    urgent,
    spared: target ? undefined : spared,
    halt: stillHalted.length > 0 ? halt : undefined,
  };
}

/** What stays out of the workload, unless this write is a deploy or an undo. */
function keptOut(inputs: PinnedInputs, pins: Pins | undefined, urgent?: Urgency) {
  const { update, facts, pinned } = inputs;
  const groups = stillRefused(inputs, pins);
  const refused = groups.flat();
  const changed = pinned.changed().filter((id) => !refused.includes(id));
  // An urgent roll brings only the pinned sources that were named. A halt goes on as it is.
  const { kept = {} } = update.record?.waiting ?? {};
  const spared = changed.filter((id) => urgent && !(id in urgent.sources) && !(id in kept));
  const halt = haltOf({
    ...inputs,
    changed: changed.filter((id) => !spared.includes(id)),
    configKeeping: (ids) =>
      currentConfigOf(update, {
        ...facts,
        ...standIn(inputs, pins, [...refused, ...spared, ...ids]),
      }).config,
  });
  return { groups, refused, spared, halt, halted: Object.keys(halt?.sources ?? {}) as SourceId[] };
}

/** What was kept out is judged by the stored pod template, since the deploy may read other keys. */
function retriedBy(deploy: WorkloadUpdate, stored: Workload, facts: Facts): SourceId[] {
  const update = WorkloadUpdate.unchanged(stored, deploy.settings);
  const pinned = new PinnedSources(update, facts);
  const { refused, halted } = keptOut({ update, facts, pinned }, update.pins);
  return [...refused, ...halted].filter((id) => facts.sources.has(id));
}

/** Content that is newer than the failure is not refused. If it may be the fix, nothing is. */
function failedContent(
  { update, facts, pinned }: PinnedInputs,
  { unproven }: Proof,
  ids: SourceId[],
): SourceId[] {
  const recorded = update.record?.keyId === facts.key.id ? update.record.entries : undefined;
  // Where the failed revision's snapshot is gone, only the record can tell what it held.
  const isNewer = (id: SourceId) =>
    pinned.snapshot(update.pins, id) === undefined
      ? ![MISSING, recorded?.get(id)?.digest].includes(pinned.liveDigest(id))
      : pinned.changed().includes(id);
  // Deleting a source is no fix, and what it held stays refused if it comes back.
  const isDeleted = (id: SourceId) =>
    pinned.liveDigest(id) === MISSING && unproven?.sources.includes(id);
  // A source that is back as it was needs no stand-in, and is a fix all the same.
  const reverted = pinned.changed().filter((id) => !ids.includes(id));
  const newer = [...ids.filter(isNewer), ...reverted].filter((id) => !isDeleted(id));
  const mayBeFixed = newer.some((id) => unproven?.sources.includes(id));
  return mayBeFixed ? [] : ids.filter((id) => !newer.includes(id));
}

/** The sources once the snapshots of `pins` stand in for these. */
function standIn(
  { update, facts, pinned }: PinnedInputs,
  pins: Pins | undefined,
  ids: SourceId[],
): Pick<EffectiveSources, 'sources' | 'kept' | 'isSnapshotLost'> {
  const sources = new Map(facts.sources);
  const kept: Pins['sources'] = {};
  let isSnapshotLost: true | undefined;
  for (const id of ids) {
    const [snapshot, name] = [pinned.snapshot(pins, id), pins?.sources[id]];
    if (!pinned.dependency(id) || name === undefined || !sources.has(snapshotId(name))) continue;
    // Without the snapshot, pods that start now get the live content anyway.
    if (snapshot === undefined && update.startsPods) continue;
    if (snapshot === undefined) isSnapshotLost = true;
    else sources.set(id, snapshot);
    kept[id] = name;
  }
  return { sources, kept, isSnapshotLost };
}
