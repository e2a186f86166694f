// What a whole change would do to one workload: its config, its own manifest, or its deletion.
import { isDeepStrictEqual } from 'node:util';
import type { Workload } from '../kinds/workload.js';
import { asReferenced } from '../pinning/pins.js';
import { changedKeys, isMissing, missingKeys } from '../sources/dependency.js';
import { addressOf, type Source, type SourceAddress, type SourceId } from '../sources/source.js';
import type { Preview } from './preview.js';
import { withKeys } from './standing.js';

export const EFFECTS = [
  'missing',
  'roll',
  'wait',
  'create',
  'delete',
  'run',
  'cancel',
  'none',
] as const;

type Keyed = SourceAddress & { keys: string[] };

export interface PlanItem {
  kind: string;
  namespace: string;
  name: string;
  /**
   * - `missing`: its pods could no longer start. `wait`: its roll would be deferred.
   * - `run`: a Job would start. `none`: later Jobs would read the change.
   * - `cancel`: a roll is owed now, and would no longer be.
   */
  effect: (typeof EFFECTS)[number];
  /** Why it would roll, now or later. */
  cause?: 'config' | 'template' | 'both';
  reason?: string;
  /** How many pods would be replaced, started or stopped. */
  pods: number;
  sources: Keyed[];
  /** The paths that change in its pod template. */
  paths?: string[];
  /** What it needs, with the keys if it names any. */
  missing?: Keyed[];
  pinned?: true;
}

/** Anything with a pod spec. A Job is one too. */
export type Consuming = Pick<PlanItem, 'kind' | 'namespace' | 'name'> &
  Pick<Workload, 'references' | 'runsJobs'> &
  Partial<Pick<Workload, 'progress'>>;

/** A source as it is, and as it would be. */
export interface Versions {
  before: Source | null;
  after: Source | null;
}

export interface PlanFacts {
  stored: Consuming | undefined;
  declared: Consuming | undefined;
  isPruned: boolean;
  paths: string[];
  /** How many pods its manifest asks for, if it says. */
  replicas: number | undefined;
  /** What the rule makes of the changed sources. Undefined if confighash doesn't roll it for them. */
  preview: Preview | undefined;
  /** The sources that could be read. */
  sources: ReadonlyMap<SourceId, Versions>;
}

/** Undefined if the change does nothing to it. */
export function planItem(facts: PlanFacts): PlanItem | undefined {
  const { stored, declared, paths, preview } = facts;
  const subject = declared && (paths.length > 0 || !stored) ? declared : stored;
  if (!subject) return undefined;
  const { kind, namespace, name } = subject;
  const pods = facts.replicas ?? (stored ?? subject).progress?.wanted ?? 0;
  if (facts.isPruned) return { kind, namespace, name, effect: 'delete', pods, sources: [] };

  const keyed = ({ id, keys }: { id: SourceId; keys: string[] }) => ({
    ...addressOf(id, namespace),
    keys,
  });
  const sources =
    preview?.sources ?? (subject.runsJobs && stored ? changedReads(subject, facts) : []);
  const missing = newlyMissing(subject, facts);
  const { effect, cause, reason } = outcomeOf(subject, facts, sources.length > 0);
  const item = {
    kind,
    namespace,
    name,
    cause,
    sources: sources.map(keyed),
    paths: paths.length > 0 ? paths : undefined,
  };
  if (missing.length > 0) {
    const needs = missing.map(({ id, keys }) => withKeys(id, keys)).join(', ');
    return {
      ...item,
      effect: 'missing',
      reason: `new pods could not start without ${needs}`,
      pods,
      missing: missing.map(keyed),
    };
  }
  return (
    effect && {
      ...item,
      effect,
      reason,
      pods: ['roll', 'wait', 'create'].includes(effect) ? pods : 0,
      pinned: preview?.pinned,
    }
  );
}

function outcomeOf(
  { runsJobs }: Consuming,
  { stored, paths, preview }: PlanFacts,
  hasConfig: boolean,
): Partial<Pick<PlanItem, 'effect' | 'cause' | 'reason'>> {
  if (!stored) return { effect: 'create' };
  if (runsJobs && !preview)
    return hasConfig ? { effect: 'none', reason: 'its next Job reads the change' } : {};
  if (runsJobs)
    return {
      effect: preview?.effect === 'roll' ? 'run' : preview?.effect,
      reason: preview?.reason,
    };
  const held =
    stored.progress?.heldBy &&
    `its pods are held back by ${{ pause: 'a pause', OnDelete: 'OnDelete', partition: 'a partition' }[stored.progress.heldBy]}`;
  // Pacing never holds back a change to the pod template, which takes the config with it.
  if (paths.length > 0)
    return {
      effect: 'roll',
      cause: hasConfig && preview?.effect !== 'cancel' ? 'both' : 'template',
      reason: held,
    };
  if (!preview || preview.effect === 'cancel') return { effect: preview?.effect };
  return { effect: preview.effect, cause: 'config', reason: preview.reason ?? held };
}

function changedReads({ references }: Consuming, { sources }: PlanFacts) {
  return references.flatMap((reference) => {
    const { before = null, after = null } = sources.get(reference.id) ?? {};
    const keys = changedKeys(asReferenced(reference), before, after);
    return keys.length > 0 ? { id: reference.id, keys } : [];
  });
}

/** A kubelet needs a key whether or not confighash watches it. What was lacking before is not this change's doing. */
function newlyMissing(subject: Consuming, { stored, sources }: PlanFacts) {
  return subject.references.flatMap((reference) => {
    const { id } = reference;
    const [versions, dependency] = [sources.get(id), asReferenced(reference)];
    if (!versions || !isMissing(dependency, versions.after)) return [];
    const keys = missingKeys(dependency, versions.after);
    const wasSo =
      subject === stored &&
      isMissing(dependency, versions.before) &&
      (!versions.before ||
        (versions.after !== null &&
          isDeepStrictEqual(keys, missingKeys(dependency, versions.before))));
    return wasSo ? [] : { id, keys };
  });
}

/** Whether an item is one of those that `--fail-on` names. A roll counts even if it would wait, or could not end. */
export const isOfKind = ({ effect, cause }: PlanItem, wanted: string) =>
  effect === wanted || (wanted === 'roll' && cause !== undefined);
