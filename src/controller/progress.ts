import type { WorkloadObject } from '../base/objects.js';
import type { WorkloadKind } from '../kinds/table.js';

export interface LiveWorkload extends WorkloadObject {
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    desiredNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberAvailable?: number;
    conditions?: { type: string; reason?: string; lastUpdateTime?: string }[];
  };
}

/** `idle`: a new template restarts nothing, as it is paused, scaled to zero or `OnDelete`. */
export type Progress = 'complete' | 'progressing' | 'failed' | 'idle';

interface Counts {
  /** Pods that a rollout replaces. */
  due: number;
  done: boolean;
}

const COUNTS: Record<WorkloadKind, (object: LiveWorkload) => Counts> = {
  Deployment({ spec: { replicas: due = 1 } = {}, status = {} }) {
    const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status;
    return {
      due,
      done: replicas === updatedReplicas && Math.min(replicas, availableReplicas) >= due,
    };
  },
  StatefulSet({ spec: { replicas = 1, updateStrategy } = {}, status = {} }) {
    const { updatedReplicas = 0, availableReplicas = 0 } = status;
    const due = replicas - (updateStrategy?.rollingUpdate?.partition ?? 0);
    return { due, done: updatedReplicas >= due && availableReplicas >= replicas };
  },
  DaemonSet({ status = {} }) {
    const {
      desiredNumberScheduled: due = 0,
      updatedNumberScheduled = 0,
      numberAvailable = 0,
    } = status;
    return { due, done: Math.min(updatedNumberScheduled, numberAvailable) >= due };
  },
};

/** Where a workload's rollout stands. A failure from before `rolledAt` (Unix seconds) is history. */
export function progressOf(kind: WorkloadKind, object: LiveWorkload, rolledAt = 0): Progress {
  const { metadata, spec, status = {} } = object;
  const { due, done } = COUNTS[kind](object);
  if (due <= 0 || spec?.paused || spec?.updateStrategy?.type === 'OnDelete') return 'idle';
  if ((status.observedGeneration ?? 0) < (metadata?.generation ?? 0)) return 'progressing';
  if (done) return 'complete';
  const exceeded = status.conditions?.find(({ reason }) => reason === 'ProgressDeadlineExceeded');
  return Date.parse(exceeded?.lastUpdateTime ?? '') >= rolledAt * 1000 ? 'failed' : 'progressing';
}
