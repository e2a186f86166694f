// A pod's phase and conditions, by the rules of pkg/kubelet/status/generate.go in Kubernetes.
import type { ContainerStatus, PodCondition, PodStatus } from './types.js';

/** What the kubelet knows of a pod. */
export interface PodState {
  startTime: Date;
  /** Its volumes are mounted, and it has not been shut down. */
  hasSandbox: boolean;
  isInitialized: boolean;
  /** None of its containers will run again. */
  hasEnded: boolean;
  initContainers: ContainerStatus[];
  containers: ContainerStatus[];
}

/** A pod that crash-loops is `Running`. One with a container that has never started is `Pending`. */
function phaseOf({ hasEnded, containers }: PodState): string {
  if (hasEnded)
    return containers.every(({ state }) => state?.terminated?.exitCode === 0)
      ? 'Succeeded'
      : 'Failed';
  const waitsToStart = ({ state, lastState }: ContainerStatus) =>
    state?.waiting !== undefined && !lastState?.terminated;
  return containers.some(waitsToStart) ? 'Pending' : 'Running';
}

/** A condition keeps its `lastTransitionTime` from `previous` unless its status has changed. */
export function podStatus(pod: PodState, previous: PodStatus, now: Date): PodStatus {
  const phase = phaseOf(pod);
  const condition = (type: string, isTrue: boolean, reason = ''): PodCondition => {
    const status = isTrue ? 'True' : 'False';
    const same = previous.conditions?.find((each) => each.type === type && each.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? now;
    return { type, status, reason: isTrue ? '' : reason, lastTransitionTime };
  };
  const isReady = [...pod.initContainers, ...pod.containers].every(({ ready }) => ready);
  const whyNot = { Succeeded: 'PodCompleted', Failed: 'PodFailed' }[phase] ?? 'ContainersNotReady';
  return {
    phase,
    startTime: pod.startTime,
    conditions: [
      condition('PodReadyToStartContainers', pod.hasSandbox),
      condition('Initialized', pod.isInitialized, 'ContainersNotInitialized'),
      condition('Ready', isReady, whyNot),
      condition('ContainersReady', isReady, whyNot),
      condition('PodScheduled', true),
    ],
    initContainerStatuses: pod.initContainers,
    containerStatuses: pod.containers,
  };
}
