// What the rule does about pins: which a new revision gets, and what they tell of running pods.
import { isDeepStrictEqual } from 'node:util';
import { seconds } from '../pacing/deferral.js';
import {
  digestReferences,
  isPinnable,
  ownerName,
  pinnedIds,
  snapshotId,
  snapshotName,
  type Pins,
} from '../pinning/pins.js';
import { pinnedView } from '../pinning/snapshot.js';
import type { Dependency } from '../sources/dependency.js';
import type { SourceId } from '../sources/source.js';
import { PinnedSources, type Course } from './course.js';
import type { WorkloadRecord } from './record.js';
import { secondStamp, type Facts, type CurrentConfig } from './config.js';
import type { WorkloadUpdate } from './update.js';

/** The pins for pods that start now. A source with an ignored key stays live, to be reloaded in place. */
export function newPins(
  update: WorkloadUpdate,
  { key, sources }: Facts,
  current: CurrentConfig,
  { kept, target }: Course,
  stamp: string | undefined,
  isWanted: boolean,
): Pins | undefined {
  const { incoming } = update;
  if (stamp === undefined || incoming.name === '') return undefined;
  if (stamp === target?.stamp) return target;
  const of = ownerName(incoming);
  const entries = incoming.references.flatMap(({ id }) => {
    const dependency = update.selection.dependency(id, sources.get(id));
    const digest = current.entries.get(id)?.digest;
    const isPinned =
      isWanted && isPinnable(id) && 'id' in dependency && dependency.ignored.length === 0;
    const name =
      kept[id] ??
      (isPinned && digest !== undefined ? snapshotName(key, of, dependency, digest) : undefined);
    return name === undefined ? [] : [[id, name] as const];
  });
  if (entries.length === 0) return undefined;
  const refs = digestReferences(
    incoming.references,
    entries.map(([id]) => id),
  );
  return { of, stamp, key: key.id, refs, sources: Object.fromEntries(entries) };
}

/** The earlier revision's own stamp, unless a source that is not pinned has changed since. */
export function stampOnReturn(
  { key, sources }: Facts,
  current: CurrentConfig,
  target: Pins,
): string {
  if (target.key === key.id)
    return target.stamp === secondStamp(key, current.config) ? target.stamp : current.config;
  // Under another key only the times can tell. Its pods are younger than its snapshots.
  const writtenAt = (id: SourceId) => sources.get(id)?.writtenAt ?? 0;
  const madeAt = Math.max(...Object.values(target.sources).map(snapshotId).map(writtenAt));
  const isAsItWas = current.watched.every(
    (id) => target.sources[id] !== undefined || writtenAt(id) <= madeAt,
  );
  return isAsItWas ? target.stamp : current.config;
}

/**
 * Pinned pods run what their snapshots hold, whatever the record says. So under a new key a workload
 * is adopted from those, or old config would pass for current.
 */
export function withSnapshots(
  before: WorkloadRecord,
  update: WorkloadUpdate,
  facts: Facts,
): WorkloadRecord {
  if (!update.pins || update.startsPods) return before;
  const pinned = new PinnedSources(update, facts);
  const recorded = update.dependenciesIn(before);
  const corrections = pinned.behind().flatMap((id) => {
    const dependency = recorded.find((each) => each.id === id) ?? pinned.dependency(id);
    const digest =
      dependency && pinned.digest(dependency, pinnedView(facts.sources, update.pins, id) ?? null);
    return !digest || digest === 'missing' || digest === before.entries.get(id)?.digest
      ? []
      : [[id, { ...dependency, digest }] as const];
  });
  return corrections.length > 0
    ? { ...before, entries: new Map([...before.entries, ...corrections]) }
    : before;
}

/** The record's fields for pinning, once a workload has these pins. They outlast a change of key. */
export function pinRecord(
  update: WorkloadUpdate,
  { now }: Facts,
  course: Course,
  pins: Pins | undefined,
  isHealthy: boolean,
): Pick<WorkloadRecord, 'back' | 'undone'> {
  if (!pins) return { back: undefined, undone: undefined };
  const { back, undone = 0 } = update.record ?? {};
  const isRefusing =
    course.refusal !== undefined && (course.target !== undefined || !update.refusal);
  // A rollback leaves it on those very pins, so a second one changes nothing.
  if (isRefusing) return { back, undone: Math.max(seconds(now), update.stored?.undoneAt ?? 0) };
  const isLeft = isHealthy && update.pins && !isDeepStrictEqual(update.pins.sources, pins.sources);
  return {
    back: isLeft ? update.pins : back,
    undone: (course.target ? seconds(now) : undone) || undefined,
  };
}

/** The stored pins' sources whose snapshot is absent, and could be made from the live source. */
export function unmadeSnapshots(
  update: WorkloadUpdate,
  facts: Pick<Facts, 'key' | 'sources'>,
  current: CurrentConfig,
): Dependency[] {
  const { pins, record } = update;
  if (!pins) return [];
  return pinnedIds(pins).flatMap((id) => {
    const name = pins.sources[id] ?? '';
    const dependency = update.selection.dependency(id, facts.sources.get(id));
    const digest = current.entries.get(id)?.digest;
    if (
      facts.sources.get(snapshotId(name)) !== null ||
      'reason' in dependency ||
      digest === undefined
    )
      return [];
    const isPinnedContent =
      pins.key === facts.key.id
        ? snapshotName(facts.key, pins.of, dependency, digest) === name
        : record?.keyId === facts.key.id &&
          record.entries.get(id)?.digest === digest &&
          dependency.ignored.length === 0;
    return isPinnedContent ? [dependency] : [];
  });
}
