// Which live content stays out of a workload because it was taken back.
import { seconds } from '../pacing/deferral.js';
import type { Pins, SnapshotNames } from '../pinning/pins.js';
import { refusedGroups, refusedPins, type Refusal } from '../pinning/refusal.js';
import type { SourceId } from '../sources/source.js';
import { MISSING, type PinnedInputs } from './pinned-sources.js';

/** How far a replica's clock may be behind the API server's, in seconds. */
const SKEW_S = 2;

/**
 * The refused sources that stay out, in the groups in which they were refused. A change to any source
 * of a group ends the refusal of all, since it was never known which of them was at fault.
 */
export function stillRefused(
  { update, facts, pinned }: PinnedInputs,
  pins: Pins | undefined,
): SourceId[][] {
  const { refusal } = update;
  if (!refusal || facts.intent.type === 'release') return [];
  const isAsRefused = (id: SourceId) => {
    if (refusal.key !== facts.key.id) {
      // Digests under another key can't be compared, but a snapshot of the refused content can.
      const refused = refusedPins(refusal);
      if (pinned.snapshot(refused, id) !== undefined)
        return pinned.liveDigest(id) === MISSING || !pinned.differs(refused, id);
      // Without one, all that differs from the pinned content stays out.
      return pinned.snapshot(pins, id) === undefined || pinned.differs(pins, id);
    }
    const digests = update.dependenciesOn(id).map((each) => pinned.digest(each));
    return digests.some((digest) => digest === MISSING || digest === refusal.sources[id]);
  };
  return refusedGroups(refusal).filter((group) => group.every(isAsRefused));
}

/** An undo that passed while the webhook was down shows in who owns the pins, and since when. */
export function undoneWithoutWebhook({ update, facts, pinned }: PinnedInputs): SourceId[] {
  const { undoneAt = 0 } = update.stored ?? {};
  const isSeen = undoneAt <= (update.record?.undone ?? 0) + SKEW_S;
  if (isSeen || facts.intent.type === 'release') return [];
  return pinned.changed().filter((id) => (pinned.live(id)?.writtenAt || Infinity) < undoneAt);
}

/** The refusal of these groups of sources. `begun` says what takes config back with this very write. */
export function refusalOf(
  { update, facts, pinned }: PinnedInputs,
  groups: SourceId[][],
  begun: 'undo' | 'command' | 'failure' | undefined,
  target: Pins | undefined,
): Refusal | undefined {
  const digestOf = (id: SourceId) => {
    const digest = pinned.liveDigest(id);
    if (digest !== MISSING) return digest;
    // A source that is deleted stays refused if it comes back as it was.
    const isTakenBack = target && pinned.differBetween(update.pins, target, id);
    const taken = isTakenBack ? update.record?.entries.get(id)?.digest : undefined;
    return update.refusal?.sources[id] ?? taken ?? MISSING;
  };
  // Any other deleted source is a group of its own, or its return would let the others in.
  const isOnlyDeleted = (id: SourceId) => digestOf(id) === MISSING;
  const filled = groups
    .flatMap((group) => [
      group.filter((id) => !isOnlyDeleted(id)),
      ...group.filter(isOnlyDeleted).map((id) => [id]),
    ])
    .filter((group) => group.length > 0);
  if (filled.length === 0) return undefined;
  const { at = seconds(facts.now), failed = begun === 'failure' || undefined } =
    (begun ? undefined : update.refusal) ?? {};
  // A deleted source can't be digested under a new key, so the refusal stays under the old one for now.
  const isCarried = (id: SourceId) =>
    pinned.liveDigest(id) === MISSING && update.refusal?.sources[id];
  return {
    at,
    failed,
    key: (filled.flat().some(isCarried) ? update.refusal?.key : undefined) ?? facts.key.id,
    sources: Object.fromEntries(filled.flat().map((id) => [id, digestOf(id)])),
    snapshots: snapshotsOf({ update, facts, pinned }, filled.flat()),
    groups: filled.length > 1 ? filled : undefined,
  };
}

/** For each refused source, a snapshot with just its live content: the failed revision's, if there is one. */
function snapshotsOf({ update, pinned }: PinnedInputs, ids: SourceId[]): Refusal['snapshots'] {
  const entries = ids.flatMap((id) => {
    const holdsIt = (names: SnapshotNames | undefined) =>
      pinned.snapshot(names, id) !== undefined && !pinned.differs(names, id);
    const known = refusedPins(update.refusal);
    const names = pinned.liveDigest(id) === MISSING ? known : [known, update.pins].find(holdsIt);
    const name = names?.sources[id];
    return name === undefined ? [] : [[id, name] as const];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
