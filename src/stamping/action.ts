// For two sorts of workload a change makes no new revision. A CronJob runs one Job, and an Argo Rollout
// may ask for its pods to be restarted. The rule leaves the pod template alone, and notes what is due
// in an annotation. The leader then does that, and removes the annotation.
import { DUE, PINS } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import { workloadRow, type WorkloadRow } from '../kinds/table.js';
import type { Workload } from '../kinds/workload.js';
import { seconds } from '../pacing/deferral.js';
import type { WatchPolicy } from '../policy/policy.js';
import type { HashKey } from '../sources/key.js';

export type Action = NonNullable<WorkloadRow['action']>;

/** Undefined if a change is to be stamped on the pod template. */
export function actionOf(
  workload: Workload,
  stored: Workload | undefined,
  { strategy }: WatchPolicy,
): Action | undefined {
  const { action } = workloadRow(podOwnerOf(workload).kind);
  if (action !== 'restart') return action;
  // Restarted pods would read their snapshots again, so one more revision must drop the pins.
  return strategy.value === 'restart' && !stored?.templateAnnotations[PINS] ? action : undefined;
}

/** Such as `1893456000-3f9c2b71d0`: the time, and a digest by which a Job is named. */
export function formatDue(key: HashKey, config: string, now: number): string {
  const at = String(seconds(now));
  return `${at}-${key.digest('due', [config, at]).slice(0, 10)}`;
}

export function parseDue(annotations: Strings): { at: number; id: string } | undefined {
  const [, at, id] = /^(\d{1,11})-([0-9a-f]{10})$/.exec(annotations[DUE] ?? '') ?? [];
  return id === undefined ? undefined : { at: Number(at), id };
}
