// What a whole change would do to one workload: its config, its own manifest, or its deletion.
import { isDeepStrictEqual } from 'node:util';
import type { Consumer } from '../../drift/declared-workload.js';
import { asReferenced } from '../../pinning/pins.js';
import { changedKeys, isMissing, missingKeys } from '../../sources/dependency.js';
import { addressOf, type Source, type SourceAddress, type SourceId } from '../../sources/source.js';
import type { Preview } from './preview.js';
import { ENDS_ABORT } from '../../reporting/argo-rollouts.js';
import { withKeys } from '../../reporting/lists.js';

type SourceKeys = SourceAddress & { keys: string[] };

export interface PlanItem {
  kind: string;
  namespace: string;
  name: string;
  /**
   * - `missing`: its pods could no longer start. `wait`: its roll would be deferred.
   * - `run`: a Job would start. `none`: later Jobs would read the change.
   * - `cancel`: a roll is owed now, and would no longer be.
   */
  effect: 'missing' | 'roll' | 'wait' | 'create' | 'delete' | 'run' | 'cancel' | 'none';
  /** Why it would roll, now or later. */
  cause?: 'config' | 'template' | 'both';
  reason?: string;
  /** How many pods would be replaced, started or stopped. */
  pods: number;
  sources: SourceKeys[];
  /** The paths that change in its pod template. */
  paths?: string[];
  /** What it needs, with the keys if it names any. */
  missing?: SourceKeys[];
  pinned?: true;
  /** Set if it rolls for config alone, and only after the readers of a lower order. */
  order?: number;
  /** Only makers of Secrets change, so the effect comes only if they give it new values. */
  uncertain?: true;
  /** Config that is kept from it now, and that its new pod template would take along. */
  takesAlong?: (SourceAddress & Pick<KeptOut, 'state'>)[];
}

/** A source whose live content a workload's pods don't have, and why. */
export interface KeptOut {
  id: SourceId;
  state: 'refused' | 'halted' | 'deferred';
}

/** A source as it is, and as it would be. */
export interface Versions {
  before: Source | null;
  after: Source | null;
  /** The makers whose change this is, such as `externalsecret/db`. */
  makers?: string[];
}

export interface PlanInput {
  stored: Consumer | undefined;
  declared: Consumer | undefined;
  isPruned: boolean;
  paths: string[];
  /** How many pods its manifest asks for, if it says. */
  replicas: number | undefined;
  /** What the rule makes of the changed sources. Undefined if confighash doesn't roll it for them. */
  preview: Preview | undefined;
  /** Known only if its pod template changes. */
  keptOut: KeptOut[];
  /** The sources that could be read. */
  sources: ReadonlyMap<SourceId, Versions>;
}

/** Undefined if the change does nothing to it. */
export function planItem(input: PlanInput): PlanItem | undefined {
  const { stored, declared, paths, preview } = input;
  const consumer = declared && (paths.length > 0 || !stored) ? declared : stored;
  if (!consumer) return undefined;
  const { kind, namespace, name } = consumer;
  const pods = input.replicas ?? (stored ?? consumer).progress?.wanted ?? 0;
  if (input.isPruned) return { kind, namespace, name, effect: 'delete', pods, sources: [] };

  const keyed = ({ id, keys }: { id: SourceId; keys: string[] }) => ({
    ...addressOf(id, namespace),
    keys,
  });
  const sources = preview?.sources ?? changedReads(consumer, input);
  const missing = newlyMissing(consumer, input);
  const along = takenAlong(consumer, input);
  const { effect, cause, reason } = outcomeOf(consumer, input, sources.length + along.length > 0);
  const ids = sources.map(({ id }) => id);
  const makers = decidingMakers(ids, input);
  const reasons = [
    makers && `only if ${makers.join(' or ')} gives it new values`,
    ...along.map(({ id, state }) => `it takes along ${id}, ${KEPT_OUT[state]}`),
    reason,
    ...(cause === 'config' ? cautions(consumer, ids, input) : []),
  ];
  const item = {
    kind,
    namespace,
    name,
    cause,
    sources: sources.map(keyed),
    paths: unlessEmpty(paths),
    takesAlong: unlessEmpty(along.map(({ id, state }) => ({ ...addressOf(id, namespace), state }))),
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
      reason: reasons.filter(Boolean).join('; ') || undefined,
      uncertain: makers && true,
      pods: ['roll', 'wait', 'create'].includes(effect) ? pods : 0,
      ...settingsOf(preview, cause),
    }
  );
}

/** A new pod template waits for no order. */
const settingsOf = (preview: Preview | undefined, cause: PlanItem['cause']) => ({
  pinned: preview?.pinned,
  order: cause === 'config' ? preview?.order : undefined,
});

const unlessEmpty = <T>(list: T[]) => (list.length > 0 ? list : undefined);

/** The makers of the changed sources, if nothing but makers changes. */
function decidingMakers(ids: SourceId[], { paths, sources }: PlanInput): string[] | undefined {
  const makers = ids.map((id) => sources.get(id)?.makers ?? []);
  const isCertain = paths.length > 0 || makers.some((each) => each.length === 0);
  return isCertain ? undefined : unlessEmpty([...new Set(makers.flat())]);
}

/** What a roll for these sources would do that nobody may want. */
const cautions = ({ reloads }: Consumer, ids: SourceId[], { preview }: PlanInput) => [
  preview?.endsAbort && ENDS_ABORT,
  ids.length > 0 &&
    ids.every((id) => reloads?.includes(id)) &&
    'a sidecar would reload this without a restart',
];

const KEPT_OUT = {
  refused: 'which was refused after a rollback',
  halted: 'which was halted after a failed rollout',
  deferred: 'whose roll is deferred',
};

/** A deploy gives its pods the live config. What the change itself rewrites is no longer what was kept out. */
function takenAlong(
  { references, runsJobs }: Consumer,
  { keptOut, sources }: PlanInput,
): KeptOut[] {
  return keptOut.filter(({ id }) => {
    const reference = references.find((each) => each.id === id);
    const { before = null, after = null } = sources.get(id) ?? {};
    return (
      !runsJobs && reference && changedKeys(asReferenced(reference), before, after).length === 0
    );
  });
}

function outcomeOf(
  { runsJobs }: Consumer,
  { stored, paths, preview }: PlanInput,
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

/** What changes for the later Jobs of a CronJob, which has no preview. */
function changedReads({ references, runsJobs }: Consumer, { stored, sources }: PlanInput) {
  if (!runsJobs || !stored) return [];
  return references.flatMap((reference) => {
    const { before = null, after = null } = sources.get(reference.id) ?? {};
    const keys = changedKeys(asReferenced(reference), before, after);
    return keys.length > 0 ? { id: reference.id, keys } : [];
  });
}

/** The sources and keys that this change makes missing. A pod needs them, watched or not. */
function newlyMissing(consumer: Consumer, { stored, sources }: PlanInput) {
  return consumer.references.flatMap((reference) => {
    const { id } = reference;
    const [versions, dependency] = [sources.get(id), asReferenced(reference)];
    if (!versions || !isMissing(dependency, versions.after)) return [];
    const keys = missingKeys(dependency, versions.after);
    const wasMissing =
      consumer === stored &&
      isMissing(dependency, versions.before) &&
      (!versions.before ||
        (versions.after !== null &&
          isDeepStrictEqual(keys, missingKeys(dependency, versions.before))));
    return wasMissing ? [] : { id, keys };
  });
}

/** For `--fail-on`. `roll` also matches a roll that would wait, or could not finish. */
export const hasEffect = ({ effect, cause, takesAlong = [] }: PlanItem, wanted: string) =>
  effect === wanted ||
  (wanted === 'roll' && cause !== undefined) ||
  (wanted === 'refused' && takesAlong.some(({ state }) => state !== 'deferred'));
