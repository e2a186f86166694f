import { asReferenced, pinnedIds, type Pins, type SnapshotNames } from '../pinning/pins.js';
import { pinnedView } from '../pinning/snapshot.js';
import { revisionStartOf } from '../rollout/record.js';
import { digestDependency, type Dependency } from '../sources/dependency.js';
import type { Source, SourceId } from '../sources/source.js';
import type { Facts } from './facts.js';
import type { WorkloadRecord } from './record/record.js';
import type { WorkloadUpdate } from './update.js';

/** What `digest` gives for a source that is absent, or lacks a key that pods need. */
export const MISSING = 'missing';
const NO_CONTENT = '0'.repeat(16);

/** What each question about a pinned workload starts from. */
export interface PinnedInputs {
  update: WorkloadUpdate;
  facts: Facts;
  pinned: PinnedSources;
}

/** Compares a workload's snapshots with the live sources that they were copied from. */
export class PinnedSources {
  constructor(
    private readonly update: WorkloadUpdate,
    private readonly facts: Facts,
  ) {}

  live(id: SourceId): Source | null {
    return this.facts.sources.get(id) ?? null;
  }

  /** The source as pods with these pins see it. Undefined if its snapshot is gone. */
  snapshot(pins: SnapshotNames | undefined, id: SourceId): Source | null | undefined {
    return pinnedView(this.facts.sources, pins, id);
  }

  digest(dependency: Dependency, source = this.live(dependency.id)): string {
    const { namespace } = this.update.incoming;
    return digestDependency(this.facts.key, namespace, dependency, source) ?? MISSING;
  }

  liveDigest(id: SourceId): string {
    const dependency = this.dependency(id);
    return dependency ? this.digest(dependency) : MISSING;
  }

  /** Undefined if the source is not watched. */
  dependency(id: SourceId): Dependency | undefined {
    if (!this.facts.sources.has(id)) return undefined;
    const found = this.update.selection.dependency(id, this.live(id));
    return 'id' in found ? found : undefined;
  }

  /** Whether the snapshot differs from the live source in what is watched. */
  differs(
    pins: SnapshotNames | undefined,
    id: SourceId,
    dependency = this.dependency(id),
  ): boolean {
    const snapshot = this.snapshot(pins, id);
    if (!dependency || snapshot === undefined) return false;
    return this.digest(dependency, snapshot) !== this.digest(dependency);
  }

  /**
   * The sources that have changed since the stored pins were made. An annotation can add keys to those
   * that are watched, which an older snapshot lacks, so the keys that pods read must differ too.
   */
  changed(): SourceId[] {
    const { pins, incoming } = this.update;
    return incoming.references
      .filter(({ id }) => this.differs(pins, id))
      .filter((reference) => this.differs(pins, reference.id, asReferenced(reference)))
      .map(({ id }) => id);
  }

  /** Whether two sets of pins give pods other content of a source. Their names change with the key too. */
  differBetween(one: Pins | undefined, other: Pins | undefined, id: SourceId): boolean {
    const dependency = this.dependency(id);
    const [a, b] = [this.snapshot(one, id), this.snapshot(other, id)];
    if (!dependency || a === undefined || b === undefined)
      return one?.sources[id] !== other?.sources[id];
    return this.digest(dependency, a) !== this.digest(dependency, b);
  }

  hasAllSnapshots(pins: Pins): boolean {
    return pinnedIds(pins).every((id) => this.snapshot(pins, id) !== undefined);
  }
}

/**
 * Pinned pods run what their snapshots hold, whatever the record says. So under a new key a workload
 * is adopted from its snapshots, or old config would pass for current.
 */
export function correctedBySnapshots(
  record: WorkloadRecord,
  update: WorkloadUpdate,
  facts: Facts,
): WorkloadRecord {
  if (!update.pins || update.startsPods) return record;
  const pinned = new PinnedSources(update, facts);
  const recorded = update.dependenciesIn(record);
  const corrections = pinned.changed().flatMap((id) => {
    const dependency = recorded.find((each) => each.id === id) ?? pinned.dependency(id);
    if (!dependency) return [];
    const digest = pinned.digest(dependency, pinned.snapshot(update.pins, id) ?? null);
    const isNews = digest !== MISSING && digest !== record.entries.get(id)?.digest;
    return isNews ? [[id, { ...dependency, digest }] as const] : [];
  });
  corrections.push(...unknownUnderNewKey(update, facts, pinned));
  if (corrections.length === 0) return record;
  return { ...record, entries: new Map([...record.entries, ...corrections]) };
}

/**
 * With neither the old key nor the snapshot, nothing tells what the pods were given. If the source may
 * have changed since, it gets a digest that no content has, so that the workload rolls.
 */
function unknownUnderNewKey(update: WorkloadUpdate, { key }: Facts, pinned: PinnedSources) {
  const { record, pins, incoming } = update;
  if (!record || record.keyId === key.id) return [];
  const pinnedAt = revisionStartOf(record).at || incoming.deployedAt;
  return pinnedIds(pins).flatMap((id) => {
    const dependency = pinned.dependency(id);
    if (!dependency || pinned.snapshot(pins, id) !== undefined) return [];
    const mayHaveChanged =
      record.waiting?.sources.includes(id) === true ||
      update.refusal?.sources[id] !== undefined ||
      (pinned.live(id)?.writtenAt ?? Infinity) >= pinnedAt;
    return mayHaveChanged ? [[id, { ...dependency, digest: NO_CONTENT }] as const] : [];
  });
}
