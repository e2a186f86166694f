import { commandFor } from '../kinds/workload-ref.js';
import type { Pod } from '../kinds/pod.js';
import { workloadRow } from '../kinds/table.js';
import { identityOf, type Workload } from '../kinds/workload.js';
import type { RolloutState } from './rollout.js';
import type { Standing } from './standing.js';
import type { Verdict } from './verdict.js';

/** How far config has got to the pods of a workload, or of another reader such as a Job. */
export interface Arrival extends Standing {
  kind: string;
  namespace: string;
  name: string;
  pods: { total: number; current: number; stale: number };
  /** Absent for a reader that has no rollouts. */
  rollout?: RolloutState;
  /** False if the sources could not be read. */
  verified: boolean;
  /** `status`: pods may not be listed, so the workload's status was used. */
  podsFrom: 'pods' | 'status';
  stalePods: string[];
  /** What would replace the stale pods. */
  remedy?: string;
  /** The snapshot of each pinned source, and the pods that started on the live sources nonetheless. */
  pins?: Record<string, string>;
  unpinnedPods?: string[];
  /** The sources whose present content was taken back. */
  refused?: string[];
  /** A pod of a revision that was taken back, and that its controller waits for. */
  stuckPod?: string;
  /** The Rollout that runs its pods. */
  driver?: Verdict['driver'];
}

/** An arrival, with what `wait` makes of it. */
export interface Judged {
  arrival: Arrival;
  /** `unknown`: pods or a source may not be read. `failed`: waiting would not help. */
  outlook: 'done' | 'waiting' | 'failed' | 'unknown';
}

/** A reader's pods, and those of them that are stale. */
export interface PodSplit {
  all: readonly Pod[];
  stale: readonly Pod[];
  /** A source that they read, and whose age can't be told. */
  unknown?: string;
}

export const countPods = (total: number, stale: number) => ({
  total,
  current: total - stale,
  stale,
});

const namesOf = (pods: readonly Pod[]) =>
  pods.map(({ name }) => name).sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));

/** `pods` is undefined if they may not be listed. */
export function judgeWorkload(
  workload: Workload,
  verdict: Verdict,
  pods: PodSplit | undefined,
  needsRollout = true,
): Judged {
  const { state, reason, rollout, verified, estimate } = verdict;
  const { all = [], stale: stalePods = [], unknown } = pods ?? {};
  const stale = pods ? stalePods.length : estimate;
  const arrival: Arrival = {
    ...identityOf(workload),
    state,
    reason,
    pods: countPods(pods?.all.length ?? workload.progress.total, stale),
    rollout,
    verified: verified && unknown === undefined,
    driver: verdict.driver,
    podsFrom: pods ? 'pods' : 'status',
    stalePods: namesOf(stalePods),
    remedy: stale > 0 ? (doubtOf(pods) ?? remedyFor(workload, verdict, stalePods)) : undefined,
    ...pinningOf(workload, verdict, all),
  };
  if (!pods || unknown !== undefined) return { arrival, outlook: 'unknown' };
  const outlook = outlookOf(workload, verdict, needsRollout);
  return { arrival, outlook: outlook === 'done' && stale > 0 ? 'waiting' : outlook };
}

function pinningOf({ progress }: Workload, verdict: Verdict, pods: readonly Pod[]) {
  const { pins, refused, annotation, stamp } = verdict;
  const running = pods.filter(({ terminating }) => !terminating);
  // Pods are replaced from the last one down, so the lowest of a revision is where that stopped.
  const [stuckPod] =
    pins && progress.isBlocked && refused
      ? namesOf(running.filter(({ stamps }) => stamps[annotation] !== stamp))
      : [];
  const unpinnedPods = pins && namesOf(running.filter(({ pinned }) => pinned === null));
  return { pins, unpinnedPods, refused, stuckPod };
}

/** Leaving its pods aside. A failed rollout is not the end while a roll is owed, which may be its fix. */
function outlookOf(
  { progress }: Workload,
  { owed, halted, rollout, refused }: Verdict,
  needsRollout: boolean,
): Judged['outlook'] {
  const isRefused = owed.some((id) => refused?.includes(id));
  if (owed.length > 0 && progress.state !== 'empty')
    return halted || isRefused ? 'failed' : 'waiting';
  if (!needsRollout || rollout === 'complete') return 'done';
  return rollout === 'failed' ? 'failed' : 'waiting';
}

/** A reader that confighash doesn't roll, and that is known only by its pods. */
export function judgeOther(
  owner: Pod['owner'],
  namespace: string,
  reason: string,
  pods: PodSplit,
): Judged {
  const { all, stale, unknown } = pods;
  const arrival: Arrival = {
    kind: owner.kind,
    namespace,
    name: owner.name,
    state: 'left-out',
    reason,
    pods: countPods(all.length, stale.length),
    verified: unknown === undefined,
    podsFrom: 'pods',
    stalePods: namesOf(stale),
    remedy:
      stale.length > 0
        ? (doubtOf(pods) ?? ending(stale) ?? `their end, or ${deletion(namespace, stale)}`)
        : undefined,
  };
  return {
    arrival,
    outlook: unknown !== undefined ? 'unknown' : stale.length > 0 ? 'waiting' : 'done',
  };
}

const doubtOf = (pods: PodSplit | undefined) =>
  pods?.unknown && `unknown, since ${pods.unknown} is absent or may not be read`;

const ending = (pods: readonly Pod[]) =>
  pods.length > 0 && pods.every(({ terminating }) => terminating)
    ? 'nothing more: they are terminating'
    : undefined;

const MAX_NAMED = 3;

/** Such as `web-0, web-1 and 7 more`. */
export function listSome(names: readonly string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}

/** It names one pod, since deleting them all at once would be an outage. */
function deletion(namespace: string, pods: readonly Pod[]): string {
  const [first = 'NAME', next] = namesOf(pods.filter(({ terminating }) => !terminating));
  return `kubectl -n ${namespace} delete pod ${first}${next ? ', and so on' : ''}`;
}

/** What its controller needs before it replaces any more pods. */
export function unblocking(workload: Workload, pods: readonly Pod[] = []): string | undefined {
  const { namespace, progress } = workload;
  return (
    progress.heldBy &&
    {
      pause: commandFor(workload, 'resume') ?? 'an end to its pause',
      OnDelete: `${deletion(namespace, pods)} (its strategy is OnDelete)`,
      partition: workloadRow(workload.kind).setting
        ? 'a lower partition'
        : 'a lower spec.updateStrategy.rollingUpdate.partition',
    }[progress.heldBy]
  );
}

function remedyFor(workload: Workload, verdict: Verdict, stale: readonly Pod[]): string {
  const { namespace, progress } = workload;
  const unblock = unblocking(workload, stale);
  const then = (first: string) => (unblock ? `${first}, then ${unblock}` : first);
  if (verdict.state === 'missing' && verdict.owed.length > 0) return 'the missing config';
  if (verdict.owed.some((id) => verdict.refused?.includes(id)))
    return then('new config, or a release');
  if (verdict.owed.length > 0)
    return then(verdict.state === 'waiting' ? 'the roll that waits' : 'the roll that is due');
  const stuck =
    progress.stuckPod && `, then kubectl -n ${namespace} delete pod ${progress.stuckPod}`;
  return (
    ending(stale) ??
    {
      rolling: then('the rollout under way'),
      failed: `a fix for the failed rollout${stuck ?? ''}`,
      stalled: unblock ?? '',
      complete: then(commandFor(workload, 'restart') ?? deletion(namespace, stale)),
    }[verdict.rollout]
  );
}

/** Such as `1 of 3 pods current, rollout stalled`. */
export function describeArrival({ pods, rollout, state, reason }: Arrival): string {
  const isOwed = ['pending', 'waiting', 'missing'].includes(state);
  return [
    `${pods.current} of ${pods.total} pods current`,
    ...(rollout && !(isOwed && rollout === 'complete') ? [`rollout ${rollout}`] : []),
    ...(isOwed ? [`${state}: ${reason ?? ''}`] : []),
  ].join(', ');
}
