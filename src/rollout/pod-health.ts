import { unixTime } from '../base/duration.js';
import type { ContainerStatus, PodObject, WorkloadObject } from '../base/objects.js';
import { describePod, type Pod } from '../kinds/pod.js';

/** With the kubelet's back-off, this is about half a minute of crashes. A slow start has no restart. */
const CRASH_LOOP_RESTARTS = 3;
/** A pod's Ready condition is first set within this many seconds of its being scheduled. */
const FIRST_STATUS_S = 5;

/** How one pod of a workload is doing. */
export interface PodHealth extends Pod {
  isReady: boolean;
  /** In Unix seconds, if it is not ready. */
  unreadySince: number;
  isCrashLooping: boolean;
  /** The pod has never worked or keeps failing, and its replacement would be made from a newer pod template. */
  isStuck: boolean;
}

/** `isStuck` needs the pod's `owner`. */
export function healthOf(pod: PodObject, owner: WorkloadObject = {}): PodHealth {
  const described = describePod(pod);
  const { createdAt, terminating } = described;
  const { conditions = [], containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const [ready, scheduled] = ['Ready', 'PodScheduled'].map((wanted) =>
    conditions.find(({ type }) => type === wanted),
  );
  const isReady = ready?.status === 'True';
  const isCrashLooping =
    !isReady && [...initContainerStatuses, ...containerStatuses].some(keepsExiting);

  // A pod is unready from when it is scheduled. A later transition means that it was ready in between.
  const scheduledAt = unixTime(scheduled?.lastTransitionTime) || Infinity;
  const wasReady = unixTime(ready?.lastTransitionTime) > scheduledAt + FIRST_STATUS_S;
  const hasRestarted = containerStatuses.some(({ restartCount = 0 }) => restartCount > 0);
  const { isSuperseded, hasNeverCompleted } = revisionOf(pod, owner);
  const keepsFailing = isCrashLooping || containerStatuses.some(lacksConfig);
  const isBroken = !isReady && (!wasReady || keepsFailing || (hasRestarted && hasNeverCompleted));
  const isStuck = isSuperseded && isBroken && !terminating;
  const unreadySince = unixTime(ready?.lastTransitionTime) || createdAt;
  return { ...described, isReady, unreadySince, isCrashLooping, isStuck };
}

const keepsExiting = ({ restartCount = 0, state }: ContainerStatus) =>
  restartCount >= CRASH_LOOP_RESTARTS &&
  (state?.waiting?.reason === 'CrashLoopBackOff' || state?.terminated?.reason === 'Error');

/** The container can't start again, as when its snapshot has been deleted. */
const lacksConfig = ({ state }: ContainerStatus) =>
  state?.waiting?.reason === 'CreateContainerConfigError';

/** What a StatefulSet's status says about the revision that a pod was made from. */
function revisionOf(pod: PodObject, { metadata, spec, status = {} }: WorkloadObject) {
  const revision = pod.metadata?.labels?.['controller-revision-hash'];
  const hasNeverCompleted = revision !== status.currentRevision;
  // Below a partition, a pod is made again from the revision that it has.
  const isKept = !hasNeverCompleted && (spec?.updateStrategy?.rollingUpdate?.partition ?? 0) > 0;
  const isObserved = Number(status.observedGeneration) === metadata?.generation;
  return {
    hasNeverCompleted,
    isSuperseded: isObserved && revision !== (status.updateRevision ?? revision) && !isKept,
  };
}
