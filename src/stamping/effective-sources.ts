// After `kubectl rollout undo`, a pinned workload is to run an earlier snapshot of a ConfigMap, and
// not what that ConfigMap holds now. This file decides where a snapshot stands in for the live source.
// The rest of the rule then goes on as if the source held the snapshot's content.
import { allowsPinning } from '../base/settings.js';
import { seconds } from '../pacing/deferral.js';
import { pinnedIds, snapshotId, type Pins } from '../pinning/pins.js';
import { refusedIds, type Refusal } from '../pinning/refusal.js';
import type { SourceId, Sources } from '../sources/source.js';
import type { Facts } from './facts.js';
import { MISSING, PinnedSources } from './pinned-sources.js';
import { undoAskedBy, undoTarget } from './undo.js';
import type { WorkloadUpdate } from './update.js';

/** How far a replica's clock may be behind the API server's, in seconds. */
const SKEW_S = 2;

/** The config that a workload is to run. */
export interface EffectiveSources {
  /** The live sources, but for those in `kept`. */
  sources: Sources;
  /** The sources for which a snapshot stands in, each with that snapshot's name. */
  kept: Pins['sources'];
  refusal?: Refusal;
  /** The pins that this very write takes the workload back to, or leaves it on. */
  target?: Pins;
  /** A refused source's snapshot is gone, so there is nothing to compare. */
  isSnapshotLost?: boolean;
}

export function effectiveSourcesOf(
  update: WorkloadUpdate,
  facts: Facts,
  hasRun: boolean,
): EffectiveSources {
  if (update.snapshots.size === 0) return { sources: facts.sources, kept: {} };
  const pinned = new PinnedSources(update, facts);
  const present = update.stored ? update.pins : update.sentPins;
  const refused = stillRefused(update, facts, pinned, present);
  const target = allowsPinning(update.settings)
    ? undoTarget({ update, facts, pinned, hasRun, refused })
    : undefined;
  const pins = target ?? present;
  const ids = target
    ? pinnedIds(target).filter((id) => pinned.differs(target, id))
    : [...refused, ...undoneWithoutWebhook(update, facts, pinned)];

  const sources = new Map(facts.sources);
  const effective: EffectiveSources = { sources, kept: {}, target };
  for (const id of ids) {
    const [snapshot, name] = [pinned.snapshot(pins, id), pins?.sources[id]];
    if (!pinned.dependency(id) || name === undefined || !sources.has(snapshotId(name))) continue;
    // Without the snapshot, pods that start now get the live content anyway.
    if (snapshot === undefined && update.startsPods) continue;
    if (snapshot === undefined) effective.isSnapshotLost = true;
    else sources.set(id, snapshot);
    effective.kept[id] = name;
  }
  return { ...effective, refusal: refusalAfter(update, facts, pinned, effective) };
}

/** The refused sources that stay out. A deploy, a release or new content ends a refusal. */
function stillRefused(
  update: WorkloadUpdate,
  facts: Facts,
  pinned: PinnedSources,
  pins: Pins | undefined,
): SourceId[] {
  const { refusal, stored } = update;
  if (!refusal || facts.intent.type === 'release' || (stored && update.isDeploy)) return [];
  return refusedIds(refusal).filter((id) => {
    // Digests under another key can't be compared, so all that differs from the snapshot stays out.
    if (refusal.key !== facts.key.id)
      return pinned.snapshot(pins, id) === undefined || pinned.differs(pins, id);
    const digests = update.dependenciesOn(id).map((each) => pinned.digest(each));
    return digests.some((digest) => digest === MISSING || digest === refusal.sources[id]);
  });
}

/** An undo that passed while the webhook was down shows in who owns the pins, and since when. */
function undoneWithoutWebhook(update: WorkloadUpdate, { intent }: Facts, pinned: PinnedSources) {
  const { undoneAt = 0 } = update.stored ?? {};
  const isSeen = undoneAt <= (update.record?.undone ?? 0) + SKEW_S;
  if (isSeen || update.isDeploy || intent.type === 'release') return [];
  return pinned.changed().filter((id) => (pinned.live(id)?.writtenAt || Infinity) < undoneAt);
}

/** The live content that stays out after this write. */
function refusalAfter(
  update: WorkloadUpdate,
  facts: Facts,
  pinned: PinnedSources,
  { kept, target }: EffectiveSources,
): Refusal | undefined {
  const isFailure = target !== undefined && undoAskedBy(update, facts) === 'failure';
  const refused = (Object.keys(kept) as SourceId[]).flatMap((id) => {
    const dependency = pinned.dependency(id);
    // Content that is newer than the failure may be its fix.
    if (!dependency || (isFailure && pinned.changed().includes(id))) return [];
    const digest = pinned.digest(dependency);
    // A source that is deleted stays refused if it comes back as it was.
    const earlier = digest === MISSING ? update.refusal?.sources[id] : undefined;
    return [[id, earlier ?? digest] as const];
  });
  if (refused.length === 0) return undefined;
  const { at = seconds(facts.now), failed = isFailure || undefined } =
    (target ? undefined : update.refusal) ?? {};
  return { at, failed, key: facts.key.id, sources: Object.fromEntries(refused) };
}
