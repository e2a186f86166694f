import type { PodTemplate } from '../base/objects.js';
import { findReferences } from '../sources/references.js';
import { addressOf } from '../sources/source.js';
import { isPinnable, parsePins } from './pins.js';
import type { OwnerReference } from './snapshot.js';

/** A snapshot, as its metadata describes it. */
export interface Snapshot {
  name: string;
  uid: string;
  /** Such as `configmap/app`, and `Deployment/web`. */
  source: string | undefined;
  of: string | undefined;
  isOwned: boolean;
  /** Its copy of the workload's refusal, if it has one. */
  refusal?: string;
}

/** The snapshots of one namespace, and what needs them. */
export interface SnapshotUsage {
  namespace: string;
  snapshots: Snapshot[];
  /** The ConfigMaps that a workload, a revision or a pod names. */
  named: Set<string>;
  /** The workloads, by names such as `Deployment/web`. */
  owners: Map<string, OwnerReference>;
}

/** The names of all ConfigMaps that a pod, or a pod made from this template, could read. */
export function configMapsNamedBy({ metadata, spec }: PodTemplate = {}): string[] {
  const containers = [...(spec?.containers ?? []), ...(spec?.ephemeralContainers ?? [])];
  const ids = findReferences({ ...spec, containers }).map(({ id }) => id);
  return [
    ...Object.values(parsePins(metadata?.annotations)?.sources ?? {}),
    ...ids.filter(isPinnable).map((id) => addressOf(id, '').name),
  ];
}

/** By uid, since when every sweep has found a snapshot unneeded. */
export type Unneeded = ReadonlyMap<string, number>;

/** Takes in one sweep. A snapshot is due for deletion once it has been unneeded for the whole grace period. */
export function trackUnneeded(
  before: Unneeded,
  uids: readonly string[],
  graceMs: number,
  now: number,
) {
  const unneeded: Unneeded = new Map(uids.map((uid) => [uid, before.get(uid) ?? now]));
  return { unneeded, due: uids.filter((uid) => (before.get(uid) ?? Infinity) + graceMs <= now) };
}
