// When a SecretProviderClass counts as changed. Its versions are opaque, and pods report them at
// different times, so only this is evidence: a pod that started with the workload's present revision,
// or later, has had its files changed. The pods from before are being replaced anyway.
import type { HashKey } from '../sources/key.js';
import { isProviderClass } from '../sources/kinds.js';
import type { Mount, Source, SourceId } from '../sources/source.js';
import type { Facts } from './facts.js';
import type { WorkloadRecord } from './record/record.js';
import type { WorkloadUpdate } from './update.js';

/** How far a replica's clock may be ahead of the API server's, in seconds. */
const SKEW_S = 2;
/** Versions that last for less than this may be ones that change at every refresh. */
const QUICK_S = 900;
/** After this many rolls in a row for such versions, the next waits until they are quiet. */
const MAX_QUICK = 2;

function evidenceIn(
  { record, incoming }: WorkloadUpdate,
  source: Source | null | undefined,
): Mount | undefined {
  const since = record?.rotation?.since ?? 0;
  // A StatefulSet's new pod can take over the status of the old one, since it has the same name.
  const isOrdinal = (pod: string) =>
    pod.replace(/-\d+$/, '') === incoming.name && /-\d{1,4}$/.test(pod);
  return source?.mounts?.find(
    ({ pod, changes, createdAt, changedAt }) =>
      changes > 0 && (isOrdinal(pod) ? changedAt : createdAt) >= since,
  );
}

/** The digest of what the class mounts now. Without evidence it is the recorded one, or else the first reported. */
export function rotationDigest(
  update: WorkloadUpdate,
  key: HashKey,
  id: SourceId,
  source: Source | null,
): string | undefined {
  const recorded =
    update.record?.keyId === key.id ? update.record.entries.get(id)?.digest : undefined;
  return evidenceIn(update, source)?.digest ?? recorded ?? source?.mounts?.[0]?.digest;
}

/** When the changed sources last changed, if they are all classes with short-lived versions. */
function quickChange(
  update: WorkloadUpdate,
  { sources }: Facts,
  changed: readonly SourceId[],
): number | undefined {
  const mounts = changed.map((id) => evidenceIn(update, sources.get(id)));
  const times = mounts.flatMap((each) =>
    each && each.changedAt - each.createdAt < QUICK_S * each.changes ? each.changedAt : [],
  );
  return times.length > 0 && times.length === changed.length ? Math.max(...times) : undefined;
}

/** Until when a roll for short-lived versions waits. Rounding it up saves a write at every refresh. */
export function unstableUntil(
  update: WorkloadUpdate,
  facts: Facts,
  changed: readonly SourceId[],
): number | undefined {
  const at = quickChange(update, facts, changed);
  const isSuspect = (update.record?.rotation?.quick ?? 0) >= MAX_QUICK;
  return at && isSuspect ? Math.ceil(at / QUICK_S + 1) * QUICK_S : undefined;
}

/** The record's `rotation` for pods that start now. `changed` is empty for a deploy. */
export function rotationRecord(
  update: WorkloadUpdate,
  facts: Facts,
  changed: readonly SourceId[],
): WorkloadRecord['rotation'] {
  if (!update.settings.csi || !update.incoming.classes) return undefined;
  const before = update.record?.rotation?.quick ?? 0;
  const quick = !changed.some(isProviderClass)
    ? before
    : quickChange(update, facts, changed)
      ? before + 1
      : 0;
  return { since: Math.floor(facts.now / 1000) - SKEW_S, quick: quick || undefined };
}
