import type { PodTemplate } from '../base/objects.js';
import { findReferences } from '../sources/references.js';
import { parsePins, snapshotId } from './pins.js';

/** The ids of all ConfigMaps that a pod, or a pod made from this template, could read. */
export function namedBy({ metadata, spec }: PodTemplate = {}): string[] {
  const containers = [...(spec?.containers ?? []), ...(spec?.ephemeralContainers ?? [])];
  return [
    ...Object.values(parsePins(metadata?.annotations)?.sources ?? {}).map(snapshotId),
    ...findReferences({ ...spec, containers }).map(({ id }) => id),
  ];
}

/** Since when each snapshot has been found unneeded at every look, by uid. */
export type Unneeded = ReadonlyMap<string, number>;

/** Takes in one look. A snapshot is due to go once it has been unneeded for the whole grace period. */
export function withLook(before: Unneeded, uids: readonly string[], graceMs: number, now: number) {
  const unneeded: Unneeded = new Map(uids.map((uid) => [uid, before.get(uid) ?? now]));
  return { unneeded, due: uids.filter((uid) => (before.get(uid) ?? Infinity) + graceMs <= now) };
}
