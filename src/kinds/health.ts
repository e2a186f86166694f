import { unixTime } from '../base/duration.js';
import type { ContainerStatus, PodObject, WorkloadObject } from '../base/objects.js';
import { describePod, type Pod } from './pod.js';

/** The kubelet's back-off makes this about half a minute of crashes. A slow start has no restart. */
const CRASHES = 3;

/** How one pod of a workload is doing. */
export interface PodHealth extends Pick<Pod, 'name' | 'uid' | 'stamps' | 'terminating'> {
  isReady: boolean;
  /** A container of it keeps exiting. */
  crashes: boolean;
  /** It has never worked, and its controller would make it from a newer pod template now. */
  isStuck: boolean;
}

export function healthOf(pod: PodObject, owner: WorkloadObject): PodHealth {
  const { name, uid, stamps, terminating } = describePod({ metadata: pod.metadata });
  const { conditions = [], containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const [ready, scheduled] = ['Ready', 'PodScheduled'].map((wanted) =>
    conditions.find(({ type }) => type === wanted),
  );
  const isReady = ready?.status === 'True';
  const crashes = !isReady && [...initContainerStatuses, ...containerStatuses].some(keepsExiting);

  // A pod is unready from when it is scheduled. A later change means that it was ready in between.
  const wasReady =
    unixTime(ready?.lastTransitionTime) > (unixTime(scheduled?.lastTransitionTime) || Infinity) + 5;
  const restarts = containerStatuses.some(({ restartCount = 0 }) => restartCount > 0);
  const { isSuperseded, isTried } = revisionOf(pod, owner);
  const isBroken = !isReady && (!wasReady || crashes || (restarts && isTried));
  return {
    name,
    uid,
    stamps,
    terminating,
    isReady,
    crashes,
    isStuck: isSuperseded && isBroken && !terminating,
  };
}

const keepsExiting = ({ restartCount = 0, state }: ContainerStatus) =>
  restartCount >= CRASHES &&
  (state?.waiting?.reason === 'CrashLoopBackOff' || state?.terminated?.reason === 'Error');

/** `isTried`: no rollout of the pod's revision has completed. */
function revisionOf(pod: PodObject, { metadata, spec, status = {} }: WorkloadObject) {
  const revision = pod.metadata?.labels?.['controller-revision-hash'];
  const isTried = revision !== status.currentRevision;
  // Below a partition, a pod is made again from the revision that it has.
  const isKept = !isTried && (spec?.updateStrategy?.rollingUpdate?.partition ?? 0) > 0;
  const isObserved = Number(status.observedGeneration) === metadata?.generation;
  return {
    isTried,
    isSuperseded: isObserved && revision !== (status.updateRevision ?? revision) && !isKept,
  };
}
