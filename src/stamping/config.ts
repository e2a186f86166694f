import { isDeepStrictEqual } from 'node:util';
import type { Workload } from '../kinds/workload.js';
import { digestDependency, isMissing, missingKeys } from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import { isProviderClass } from '../sources/kinds.js';
import type { SourceId } from '../sources/source.js';
import type { Facts } from './facts.js';
import type { Entry, WorkloadRecord } from './record/record.js';
import { rotationDigest } from './rotation.js';
import type { WorkloadUpdate } from './update.js';

/** A workload's watched sources as they are now. */
export interface CurrentConfig {
  watched: SourceId[];
  entries: Map<SourceId, Entry>;
  missing: SourceId[];
  /** The keys that are lacking, for each missing source that exists. */
  lacking?: Record<string, string[]>;
  /** The stamp that this config gives. */
  config: string;
}

export function currentConfigOf(
  update: WorkloadUpdate,
  { key, sources }: Pick<Facts, 'key' | 'sources'>,
): CurrentConfig {
  const found: Omit<CurrentConfig, 'config'> = { watched: [], entries: new Map(), missing: [] };
  for (const id of [...sources.keys()].sort()) {
    if (update.snapshots.has(id)) continue;
    const source = sources.get(id) ?? null;
    const dependency = update.selection.dependency(id, source);
    if ('reason' in dependency) continue;
    const digest = isProviderClass(id)
      ? rotationDigest(update, key, id, source)
      : digestDependency(key, update.incoming.namespace, dependency, source);
    found.watched.push(id);
    if (isMissing(dependency, source)) {
      found.missing.push(id);
      if (source) (found.lacking ??= {})[id] = missingKeys(dependency, source);
    }
    if (digest !== undefined) found.entries.set(id, { ...dependency, digest });
  }
  return { ...found, config: stampFor(key, found) };
}

/** The stamp that pods starting now would get. Undefined if nothing is watched. */
export function currentStamp(update: WorkloadUpdate, facts: Pick<Facts, 'key' | 'sources'>) {
  const { watched, config } = currentConfigOf(update, facts);
  return watched.length > 0 ? config : undefined;
}

/** A stamp starts with a letter so that no YAML parser takes it for a number. */
const makeStamp = (key: HashKey, fields: string[]) =>
  `h${key.digest('stamp', fields).slice(0, 23)}`;

export function stampFor(
  key: HashKey,
  { entries, missing }: Pick<CurrentConfig, 'entries' | 'missing'>,
) {
  const ids = [...new Set([...entries.keys(), ...missing])].sort();
  return makeStamp(
    key,
    ids.flatMap((id) => [id, entries.get(id)?.digest ?? 'missing']),
  );
}

/** A second stamp for the same config, for when pods must roll though they carry the first. */
export const secondStamp = (key: HashKey, stamp: string) => makeStamp(key, [stamp]);

export const templateDigest = (key: HashKey, update: WorkloadUpdate, workload: Workload) =>
  key.digest('template', update.templateIdentity(workload)).slice(0, 12);

/** Whether a digest in the record is that of this workload's pod template. */
export function isTemplateOf(
  recorded: string,
  key: HashKey,
  update: WorkloadUpdate,
  workload: Workload,
): boolean {
  const digests = [workload.templateDigest, workload.spelledDigest ?? []].flat();
  return digests.some(
    (digest) => recorded === templateDigest(key, update, { ...workload, templateDigest: digest }),
  );
}

/** Stands in a record for config that the pods may not have. It equals no digest, so a roll is owed. */
export const inDoubt = (entry: Entry): Entry => ({ ...entry, digest: '0'.repeat(16) });

/** Whether the stored stamp was made from these entries. Adoption and a change of scope record others. */
export function isStampOf(
  record: Pick<CurrentConfig, 'entries' | 'missing'>,
  update: WorkloadUpdate,
  key: HashKey,
) {
  const stamps = Object.values(update.stampsOn(update.stored));
  if (stamps.length === 0) return false;
  const stamp = stampFor(key, record);
  return stamps.includes(stamp) || stamps.includes(secondStamp(key, stamp));
}

/** Finds the changed sources, and the entries to record for as long as pods don't roll. */
export function compareEntries(
  update: WorkloadUpdate,
  { key, sources }: Facts,
  current: CurrentConfig,
  before: WorkloadRecord,
) {
  const entries = new Map(current.entries);
  const differing: SourceId[] = [];
  const { namespace } = update.incoming;
  for (const recorded of update.dependenciesIn(before)) {
    const { id } = recorded;
    const source = sources.get(id) ?? null;
    const now = current.entries.get(id);
    const isSameScope =
      now &&
      isDeepStrictEqual(
        [now.extra, now.ignored, now.matched, now.reloaded],
        [recorded.extra, recorded.ignored, recorded.matched, recorded.reloaded],
      );
    const digest = isSameScope ? now.digest : digestDependency(key, namespace, recorded, source);
    if (digest === recorded.digest) {
      if (current.missing.includes(id)) entries.set(id, recorded);
    } else if (digest !== undefined) {
      const wasAbsent = digestDependency(key, namespace, recorded, null) === recorded.digest;
      // An object that arrives already marked as ignored was never watched.
      if (wasAbsent && update.selection.ignoredBy(id, source) !== undefined) continue;
      differing.push(id);
      entries.set(id, recorded);
    } else if (update.selection.isWantedByName(id)) {
      // A deleted source keeps its digest, to be compared when it is back.
      entries.set(id, recorded);
    }
  }
  return { entries, differing: differing.sort() };
}
