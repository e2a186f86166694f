// After `kubectl rollout undo`, a pinned workload is to run an earlier snapshot of a ConfigMap, and
// not what that holds now. This file decides where a snapshot stands in for the live source. The
// rule then goes on as if the source held the snapshot's content.
import { isDeepStrictEqual } from 'node:util';
import { allowsPinning } from '../base/settings.js';
import { seconds } from '../pacing/deferral.js';
import type { PinWishes } from '../pinning/annotations.js';
import { asReferenced, pinnedIds, snapshotId, type Pins } from '../pinning/pins.js';
import { refusedIds, type Refusal } from '../pinning/refusal.js';
import { pinnedView } from '../pinning/snapshot.js';
import { digestDependency, type Dependency } from '../sources/dependency.js';
import type { Source, SourceId, Sources } from '../sources/source.js';
import type { Facts } from './config.js';
import type { WorkloadUpdate } from './update.js';

/** How far a replica's clock may be behind the API server's, in seconds. */
const SKEW_S = 2;

/** The config that a workload is to run. */
export interface Course {
  /** The live sources, but for those in `kept`. */
  sources: Sources;
  /** The sources for which a snapshot stands in, with its name. */
  kept: Pins['sources'];
  refusal?: Refusal;
  /** The pins that this very write takes the workload back to, or leaves it on. */
  target?: Pins;
  /** A refused source's snapshot is gone, so there is nothing to compare. */
  isLost?: boolean;
}

/** A write with its facts, for questions about one pinned source. */
export class PinnedSources {
  constructor(
    private readonly update: WorkloadUpdate,
    private readonly facts: Facts,
  ) {}

  live(id: SourceId): Source | null {
    return this.facts.sources.get(id) ?? null;
  }

  digest(dependency: Dependency, source: Source | null): string {
    return (
      digestDependency(this.facts.key, this.update.incoming.namespace, dependency, source) ??
      'missing'
    );
  }

  /** Undefined if it is not watched. */
  dependency(id: SourceId): Dependency | undefined {
    const found = this.facts.sources.has(id)
      ? this.update.selection.dependency(id, this.live(id))
      : undefined;
    return found && 'id' in found ? found : undefined;
  }

  /** Whether the snapshot differs from the live source in what is watched. */
  differs(pins: Pins | undefined, id: SourceId, dependency = this.dependency(id)): boolean {
    const view = pinnedView(this.facts.sources, pins, id);
    if (!dependency || view === undefined) return false;
    return this.digest(dependency, view) !== this.digest(dependency, this.live(id));
  }

  /**
   * The sources that have moved on from the stored pins. An annotation can add keys to those that
   * are watched, which an older snapshot lacks, so the keys that pods read must differ too.
   */
  behind(): SourceId[] {
    const { pins, incoming } = this.update;
    if (!pins) return [];
    return incoming.references
      .filter(
        (each) => this.differs(pins, each.id) && this.differs(pins, each.id, asReferenced(each)),
      )
      .map(({ id }) => id);
  }

  hasAll(pins: Pins): boolean {
    return pinnedIds(pins).every((id) => pinnedView(this.facts.sources, pins, id) !== undefined);
  }
}

export function courseOf(
  update: WorkloadUpdate,
  facts: Facts,
  wishes: PinWishes,
  isHealthy: boolean,
): Course {
  if (update.snapshots.size === 0) return { sources: facts.sources, kept: {} };
  const pinned = new PinnedSources(update, facts);
  const target = allowsPinning(update.settings)
    ? targetOf(update, facts, pinned, wishes, isHealthy)
    : undefined;
  const pins = target ?? (update.stored ? update.pins : update.sentPins);
  const taken = target ? pinnedIds(target).filter((id) => pinned.differs(target, id)) : undefined;
  const ids = taken ?? [
    ...standing(update, facts, pinned, pins),
    ...undoneUnseen(update, facts, pinned),
  ];

  const sources = new Map(facts.sources);
  const course: Course = { sources, kept: {}, target };
  for (const id of ids) {
    const [view, name] = [pinnedView(facts.sources, pins, id), pins?.sources[id]];
    if (!pinned.dependency(id) || name === undefined || !facts.sources.has(snapshotId(name)))
      continue;
    // Pods that start now would get the live content anyway.
    if (view === undefined && update.startsPods) continue;
    if (view === undefined) course.isLost = true;
    else sources.set(id, view);
    course.kept[id] = name;
  }
  return { ...course, refusal: refusalOf(update, facts, pinned, course) };
}

/** The live content that stays out, of the sources for which a snapshot stands in. */
function refusalOf(
  update: WorkloadUpdate,
  { intent, key, now }: Facts,
  pinned: PinnedSources,
  { kept, target }: Course,
): Refusal | undefined {
  const isFailure =
    target !== undefined && intent.type === 'rollback' && intent.config !== undefined;
  const refused = (Object.keys(kept) as SourceId[]).flatMap((id) => {
    const dependency = pinned.dependency(id);
    // Content that is newer than the failure may be its fix.
    if (!dependency || (isFailure && pinned.behind().includes(id))) return [];
    const digest = pinned.digest(dependency, pinned.live(id));
    // A source that is deleted stays refused if it comes back as it was.
    return [
      [id, (digest === 'missing' ? update.refusal?.sources[id] : undefined) ?? digest] as const,
    ];
  });
  if (refused.length === 0) return undefined;
  const { at = seconds(now), failed = isFailure || undefined } =
    (target ? undefined : update.refusal) ?? {};
  return { at, failed, key: key.id, sources: Object.fromEntries(refused) };
}

/** Undefined unless this write is an undo or a rollback that can be honoured. */
function targetOf(
  update: WorkloadUpdate,
  facts: Facts,
  pinned: PinnedSources,
  wishes: PinWishes,
  isHealthy: boolean,
): Pins | undefined {
  const { pins, sentPins, backPins, stored, startsPods } = update;
  const { type, config } = facts.intent;
  const isOther = (other: Pins | undefined): other is Pins =>
    other !== undefined && !isDeepStrictEqual(other.sources, pins?.sources) && pinned.hasAll(other);
  // An applied manifest with old pins is merely stale.
  if (type === 'undo' && stored && sentPins)
    return (startsPods ? pinned.hasAll(sentPins) : isOther(sentPins)) ? sentPins : undefined;
  if (type !== 'rollback' || startsPods || !pins) return undefined;

  const back = isOther(backPins) ? backPins : undefined;
  if (config === undefined) {
    // A change that has not been rolled yet is taken back by refusing it.
    const refused = standing(update, facts, pinned, pins);
    const isOwed = pinned.behind().some((id) => !refused.includes(id));
    if (!isHealthy) return back ?? (isOwed ? pins : undefined);
    return isOwed ? pins : refused.length > 0 ? undefined : back;
  }
  return wishes.rollsBack && pins.stamp === config && wasForPinsAlone(update) ? back : undefined;
}

/** Whether going back would undo all of the last roll. */
function wasForPinsAlone({ record, backPins }: WorkloadUpdate): boolean {
  const cause = record?.cause ?? [];
  return cause.length > 0 && cause.every((id) => backPins?.sources[id] !== undefined);
}

/** The refused sources that stay out. */
function standing(
  update: WorkloadUpdate,
  facts: Facts,
  pinned: PinnedSources,
  pins: Pins | undefined,
): SourceId[] {
  const { refusal, stored } = update;
  if (!refusal || facts.intent.type === 'release' || (stored && update.isDeploy)) return [];
  return refusedIds(refusal).filter((id) => {
    const digests = update.dependenciesOn(id).map((each) => pinned.digest(each, pinned.live(id)));
    if (refusal.key === facts.key.id)
      return digests.some((each) => each === 'missing' || each === refusal.sources[id]);
    return pinnedView(facts.sources, pins, id) === undefined || pinned.differs(pins, id);
  });
}

/** An undo that passed while the webhook was down shows in who owns the pins, and since when. */
function undoneUnseen(
  update: WorkloadUpdate,
  { intent }: Facts,
  pinned: PinnedSources,
): SourceId[] {
  const { undoneAt = 0 } = update.stored ?? {};
  const isSeen = undoneAt <= (update.record?.undone ?? 0) + SKEW_S;
  if (isSeen || update.isDeploy || intent.type === 'release') return [];
  return pinned.behind().filter((id) => (pinned.live(id)?.writtenAt || Infinity) < undoneAt);
}
