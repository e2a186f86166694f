import type { WorkloadObject } from '../base/objects.js';
import { WORKLOAD_TABLE, type Counts, type WorkloadKind } from './table.js';

/** How far a workload's pods have caught up with its pod template. */
export interface Progress {
  /** `empty`: it wants no pods. */
  state: 'complete' | 'progressing' | 'empty';
  /** Nothing replaces its pods, because it is paused, `OnDelete` or wholly behind a partition. */
  frozen: boolean;
  stuckPod: Counts['stuckPod'];
  /** When its controller saw the rollout pass its deadline, or complete. In Unix seconds. */
  failedAt: number | undefined;
  completedAt: number | undefined;
}

export function progressOf(kind: WorkloadKind, object: WorkloadObject): Progress {
  const { metadata, spec, status = {} } = object;
  const { wanted, due, done, stuckPod } = WORKLOAD_TABLE[kind].counts(object);
  // Until its controller has seen the latest spec, the status may be about an older template.
  const isObserved = (status.observedGeneration ?? 0) >= (metadata?.generation ?? 0);
  const timeOf = (reason: string) => {
    const time = status.conditions?.find((each) => each.reason === reason)?.lastUpdateTime;
    return isObserved && time ? Date.parse(time) / 1000 : undefined;
  };
  const isComplete = isObserved && done && due > 0;
  return {
    state: wanted === 0 ? 'empty' : isComplete ? 'complete' : 'progressing',
    frozen: due <= 0 || spec?.paused === true || spec?.updateStrategy?.type === 'OnDelete',
    stuckPod,
    failedAt: timeOf('ProgressDeadlineExceeded'),
    completedAt: timeOf('NewReplicaSetAvailable'),
  };
}
