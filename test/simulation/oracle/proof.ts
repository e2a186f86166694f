// Works out from the pods whether a workload's config is proven, or has failed.
import { isActive, isReady } from '../cluster/kubelet.js';
import { areSame } from './values.js';

/** Clocks differ between replicas, and Kubernetes rounds its times. */
export const SLACK_MS = 2500;
/** An undisturbed leader notes a proof within this time, in spite of settling and lost requests. */
export const NOTICE_MS = 12_000;

const isCrashLooping = (pod) => pod.restarts >= 3 && !isReady(pod);

/** A Deployment's own deadline counts, but in a wave `--rollout-timeout` may come first. */
export function deadlinesOf({ object: { kind, spec } }, timeoutMs) {
  const own = kind === 'Deployment' ? (spec.progressDeadlineSeconds ?? 600) * 1000 : timeoutMs;
  return { earliest: Math.min(own, timeoutMs) - SLACK_MS, latest: own + SLACK_MS };
}

/** Sets `proof`, and lists the config among the proven ones. */
export function updateProof(workload, now, undisturbedSince) {
  const { config, pods, object } = workload;
  if (config.proof === 'certain') return;
  const { soakMs, movedAt } = workload;
  const soakedAt = soakMs > 0 ? movedAt + soakMs : 0;
  if (now - Math.max(config.steadySince ?? now, undisturbedSince, soakedAt) >= NOTICE_MS)
    config.proof = 'certain';

  const isSteady =
    pods.length > 0 &&
    pods.length === object.spec.replicas &&
    pods.every((pod) => isBeyondDoubt(workload, pod)) &&
    workload.hasSnapshots;
  config.steadySince = isSteady ? (config.steadySince ?? now) : undefined;

  // Limit: a pod that missed its pins counts as proof of its revision, whatever it has read.
  const isProof = (pod) => workload.runsConfigMaps(pod) || (workload.isPinned && !pod.isAdmitted);
  if (config.proof || !workload.readyPods.some(isProof)) return;
  config.proof = 'likely';
  workload.proven.push(config);
}

/** Without pins, only a pod's age shows that it has what its sources hold. */
function isBeyondDoubt(workload, pod) {
  const { config, api } = workload;
  const isYounger = (read) =>
    pod.createdAt > api.sources.get(read.split(':')[0])?.writtenAt + SLACK_MS;
  const isPinned = (read) => read.split(':')[0] in config.snapshots;
  const hasAllPins = config.reads.every((read) => read.startsWith('secret/') || isPinned(read));
  return (
    isReady(pod) &&
    isActive(pod) &&
    workload.configOf(pod) === config &&
    areSame(pod.values, config.values) &&
    (hasAllPins ? pod.isAdmitted : config.reads.every(isYounger))
  );
}

/** Sets `mayHaveFailed` once confighash may call the config failed, and `failedAt` once it must. */
export function updateFailure(workload, now, deadlines) {
  const { config, pods, object } = workload;
  const own = pods.filter((pod) => workload.isOnConfig(pod));
  if (object.spec.replicas > 0) config.triedSince ??= now;
  config.mayHaveFailed ||=
    workload.hasTimedOut ||
    own.some(isCrashLooping) ||
    now - config.triedSince >= deadlines.earliest;

  const broken = own.filter(
    (pod) =>
      workload.configOf(pod) === config &&
      isActive(pod) &&
      !isReady(pod) &&
      workload.runsConfigMaps(pod),
  );
  const isHeldBack = object.spec.paused || workload.isOnDelete;
  const isLate = !isHeldBack && now - workload.movedAt >= deadlines.latest;
  const hasFailed = broken.some((pod) => isLate || isCrashLooping(pod));
  config.failedAt = hasFailed ? (config.failedAt ?? now) : undefined;
}
