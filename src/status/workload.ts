// A workload's status is made in two steps. `workloadStatus` needs no pods, and is all that the hash
// API and the webhook's dry run give. `withPods`, in pods.ts, adds the pods that a command has listed.
import { allowsPinning } from '../base/settings.js';
import type { Pod } from '../kinds/pod.js';
import type { Progress } from '../kinds/progress.js';
import { identityOf } from '../kinds/workload.js';
import { refusedIds } from '../pinning/refusal.js';
import { NOTHING_INHERITED } from '../policy/config-policy.js';
import type { PolicyDescription } from '../policy/describe.js';
import { resolvePolicy } from '../policy/resolve.js';
import { revisionStartOf } from '../rollout/record.js';
import { rolloutStatus, type RolloutPhase } from '../rollout/status.js';
import { isSourceId, type SourceId } from '../sources/source.js';
import { currentConfigOf } from '../stamping/config.js';
import type { Evaluation } from '../stamping/rule.js';
import type { EnabledNamespace } from '../stamping/facts.js';
import { unchangedSince, uncertainIntervals } from '../stamping/history/intervals.js';
import { emptyRecord, type WorkloadRecord } from '../stamping/record/record.js';
import { trustedRecord } from '../stamping/trusted-record.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { recordedStateOf, stateOf, type WorkloadState } from './state.js';

export interface PodStatus {
  name: string;
  /** It may run with other values than its sources hold now. */
  isStale: boolean;
  /** Set if it counts as stale because this source is absent or may not be read. */
  unknownSource?: SourceId;
  /** It is stale only until its kubelet has refreshed the files of a reloaded source. */
  awaitsFiles?: boolean;
  terminating: boolean;
  hasTemplateStamp: boolean;
  /** Its template has pins, and yet it started on the live sources. */
  missedPins: boolean;
}

/** How far the current config has reached a workload. Times are in Unix seconds. */
export interface WorkloadStatus {
  kind: string;
  namespace: string;
  name: string;
  /** The stored object. Undefined for what confighash knows only by its pods, such as a Job. */
  update?: WorkloadUpdate;
  /** The Argo Rollout that runs its pods through a `workloadRef`. */
  podOwner?: Pod['owner'];

  state: WorkloadState;
  /** The state in words. */
  reason?: string;
  /** Its roll waits because another workload's rollout has failed. */
  halted: boolean;
  /** False if the sources could not be read, so that the record was trusted. */
  verified: boolean;

  /** The stamp on the pod template, and the annotation that holds it. */
  stamp?: string;
  stampAnnotation: string;
  /** The sources for which confighash rolls it. If undefined, only a pod's age shows it stale. */
  watched?: SourceId[];
  /** The watched sources that have ignored keys, which the stamp doesn't cover. */
  partlyWatched: SourceId[];
  /** The watched sources whose files are reloaded in place, each with the time since which it is unchanged. 0 if unknown. */
  reloaded?: Record<string, number>;
  /** The watched sources that are changed, refused or missing. While there is one, all pods are stale. */
  owed: SourceId[];
  /** The sources whose present content was rolled back. */
  refused?: SourceId[];
  /** A container that started in one of these may have read other config than its stamp says. */
  uncertainIntervals: [from: number, to: number][];
  /** The snapshot of each pinned source, if new pods are to be pinned. */
  pins?: Record<string, string>;
  /** For a pinned workload: the last change to any source, and to one that is read live. */
  unchangedSince?: { all: number; live: number };

  /** Its settings, with their origins. Only the webhook's verdict has them. */
  policy?: PolicyDescription;

  /**
   * From `rolloutStatus`, or from a verdict, where an older server gives only the phase. Undefined for
   * what has no rollouts, such as a Job.
   */
  rollout?: { phase: RolloutPhase; reason?: string; since?: number; pod?: string };
  /** How many pods are stale, going by the counts in the workload's own status. */
  estimatedStalePods: number;
  /** Undefined if pods were not listed. */
  pods?: PodStatus[];
}

/** What could be learned of a stored workload. Without an evaluation, its record is trusted. */
export interface StatusInput {
  update: WorkloadUpdate;
  /** Undefined if its namespace is not enabled. */
  namespace?: EnabledNamespace;
  /** The rule's decision on an apply that changes nothing. It takes the key and the sources. */
  evaluation?: Evaluation;
  /** Why the rule is not asked at all, such as a namespace that is not enabled. */
  excluded?: string;
}

export function stateFrom({ update, evaluation, excluded }: StatusInput): WorkloadState {
  if (excluded !== undefined) return 'left-out';
  return evaluation ? stateOf(evaluation) : recordedStateOf(update);
}

/** The status without pods, and without `reason`, which reporting/status.ts words. */
export function workloadStatus(input: StatusInput, now: number) {
  const { update, namespace, evaluation } = input;
  const { incoming, record, settings } = update;
  const state = stateFrom(input);
  const policy =
    evaluation?.facts.policy ?? resolvePolicy(incoming, namespace ?? NOTHING_INHERITED, settings);
  const [stampAnnotation = settings.annotation, stamp] =
    Object.entries(update.stampsOn(incoming))[0] ?? [];
  const config =
    state === 'left-out'
      ? NOTHING_WATCHED
      : evaluation
        ? evaluatedConfig(evaluation)
        : recordedConfig(update);
  return {
    ...storedFields(update),
    state,
    halted: state === 'waiting' && (evaluation?.decision ?? record)?.waiting?.reason === 'halted',
    verified: evaluation !== undefined || state === 'left-out',
    stamp,
    stampAnnotation,
    ...config,
    pins: allowsPinning(settings) ? update.pins?.sources : undefined,
    podOwner: incoming.referencedBy && {
      kind: incoming.referencedBy.kind,
      name: incoming.referencedBy.name,
    },
    rollout: rolloutStatus(incoming, record, policy, now),
    estimatedStalePods: estimateStalePods(incoming.progress, {
      isOwed: config.owed.length > 0,
      bringsConfig: revisionStartOf(record).staleAt !== undefined,
    }),
  } satisfies WorkloadStatus;
}

export const storedFields = (update: WorkloadUpdate) => ({
  ...identityOf(update.incoming),
  update,
});

/** All pods while a roll is owed; then the old ones, if the newest revision brings new config. */
export function estimateStalePods(
  { total, updated = 0 }: Progress,
  { isOwed, bringsConfig }: { isOwed: boolean; bringsConfig: boolean },
): number {
  if (isOwed) return total;
  return bringsConfig ? Math.max(total - updated, 0) : 0;
}

type ConfigFields = Pick<
  WorkloadStatus,
  | 'watched'
  | 'partlyWatched'
  | 'reloaded'
  | 'owed'
  | 'refused'
  | 'uncertainIntervals'
  | 'unchangedSince'
>;

export const NOTHING_WATCHED: ConfigFields = {
  partlyWatched: [],
  owed: [],
  uncertainIntervals: [],
};

const withIgnoredKeys = (entries: WorkloadRecord['entries']) =>
  [...entries].filter(([, { ignored }]) => ignored.length > 0).map(([id]) => id);

function reloadedIn(entries: WorkloadRecord['entries'], writtenAt: (id: SourceId) => number) {
  const ids = [...entries].filter(([, { reloaded }]) => reloaded).map(([id]) => id);
  return ids.length > 0 ? Object.fromEntries(ids.map((id) => [id, writtenAt(id)])) : undefined;
}

function evaluatedConfig({ update, facts, decision }: Evaluation): ConfigFields {
  const current = currentConfigOf(update, facts);
  const before = trustedRecord(update, facts) ?? emptyRecord(facts.key.id);
  const refused = decision.refused && refusedIds(decision.refused);
  const owed = [...new Set([...decision.changed, ...decision.missing, ...(refused ?? [])])];
  const since = (ids: SourceId[]) =>
    Math.max(0, ...ids.map((id) => unchangedSince(facts.sources.get(id), facts)));
  const unpinned = current.watched.filter((id) => update.pins?.sources[id] === undefined);
  return {
    watched: current.watched,
    partlyWatched: withIgnoredKeys(current.entries),
    reloaded: reloadedIn(current.entries, (id) => since([id])),
    owed,
    refused,
    uncertainIntervals: uncertainIntervals({ update, facts, current, before }, owed.length > 0),
    unchangedSince: update.pins && { all: since(current.watched), live: since(unpinned) },
  };
}

function recordedConfig({ record, refusal }: WorkloadUpdate): ConfigFields {
  if (!record) return NOTHING_WATCHED;
  const { entries, missing, waiting } = record;
  const changed = waiting?.sources.filter(isSourceId) ?? [];
  return {
    watched: [...new Set([...entries.keys(), ...missing])],
    partlyWatched: withIgnoredKeys(entries),
    reloaded: reloadedIn(entries, () => 0),
    owed: [...new Set([...changed, ...missing, ...refusedIds(refusal)])],
    refused: refusal && refusedIds(refusal),
    uncertainIntervals: record.history?.uncertainIntervals ?? [],
  };
}
