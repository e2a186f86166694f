// What is promised of single pods: which config they start on, and what `wait` says of them.
import { behaviourOn, isActive, isReady } from '../cluster/kubelet.js';
import { NOTICE_MS } from './proof.js';
import { hasRefusedContent } from './refusals.js';
import { areSame, readBy, sourceOf, without } from './values.js';

const names = (pod) => (message) => new RegExp(`\\b${pod.name}\\b`).test(message);

/** Limit: a pod that Kubernetes makes from an older revision has that revision's config. */
export function checkFirstStart(oracle, workload, pod) {
  const { refusal, config } = workload;
  if (!refusal?.isCertain || !pod.isAdmitted || pod.createdAt <= refusal.at) return;
  if (workload.configOf(pod) !== config) return;
  oracle.count('a pod that starts while config is refused');
  if (!hasRefusedContent(workload, pod.values)) return;
  oracle.count('a pod on refused config, which needs a warning');
  oracle.unwarned.add(pod);
}

export function checkWarningIsGiven(oracle, pod) {
  const workload = oracle.workloads.get(pod.owner);
  if (!workload || !isActive(pod) || workload.wasWarned(pod.createdAt, names(pod)))
    return oracle.unwarned.delete(pod);
  if (oracle.clock.now - Math.max(pod.startedAt, oracle.undisturbedSince(workload)) > NOTICE_MS)
    oracle.fail(workload, `${pod.name} started on refused config, and nobody was warned`);
}

export function checkEviction(oracle, workload, pod) {
  const expect = oracle.expecting(workload, 'an eviction');
  const isCurrent = workload.configOf(pod) === workload.config;
  const since = Math.max(pod.readyChangedAt, workload.revisedAt, oracle.undisturbedSince(workload));
  expect(oracle.evicts, 'an eviction without --evict');
  expect(
    !isReady(pod) || !isCurrent || oracle.clock.now - since < NOTICE_MS,
    `${pod.name} was evicted, though it was ready and up to date`,
  );
}

/**
 * Limit: a change that is taken back before confighash has acted on it leaves no trace. And times are
 * whole seconds, so a container from the very second of such a change seems older than it.
 */
function leftNoTrace(workload, pod, value) {
  if (!workload.isOnConfig(pod) || workload.differing().length > 0) return false;
  const changedAt = pod.changedAt[sourceOf(value)];
  const isActedOn = workload.actedOn.get(value) >= changedAt;
  return !isActedOn || Math.floor(pod.startedAt / 1000) === Math.floor(changedAt / 1000);
}

export function checkWaitPassed(oracle, workload) {
  const expect = oracle.expecting(workload, 'a wait that passes');
  const live = workload.live();
  for (const pod of workload.pods.filter(({ state }) => state === 'running' || state === 'ready')) {
    const old = without(readBy(workload.config.reads, pod.values), live);
    const isExcused = old.length > 0 && old.every((value) => leftNoTrace(workload, pod, value));
    if (isExcused) oracle.count('limit: a reverted change left no trace');
    expect(old.length === 0 || isExcused, `wait passed while ${pod.name} runs on ${old}`);
  }
  expect(
    workload.object.spec.replicas === 0 ||
      workload.pods.some(isReady) ||
      // Limit: adoption takes it that the pods have run on the config of that moment.
      workload.config.hasRunAsOther ||
      workload.proven.some(({ values }) => areSame(values, workload.config.values)),
    'wait passed, though no pod has ever been ready on this config',
  );
}

/**
 * For when all is quiet. Returns the unready pods that would work if they were replaced, for each of
 * which an Event must say so.
 */
export function checkBrokenPods(oracle, workload) {
  const { config } = workload;
  const isPinned = (value) => workload.hasSnapshots && sourceOf(value) in config.snapshots;
  const next = [
    ...config.values.filter(isPinned),
    ...workload.live().filter((value) => !isPinned(value)),
  ];
  if (behaviourOn([...next, config.image]) !== 'works') return [];
  oracle.count('a workload whose pods must be healthy');
  // Its pods wait for a fix that is halted, and the Event says how to release that.
  if (
    workload.wasHalted &&
    workload.differing().length > 0 &&
    behaviourOn(config.values) !== 'works'
  )
    return [];
  const broken = workload.pods.filter((pod) => !isReady(pod));
  // Limit: a change to the pod template alone evicts nothing.
  const onBadImage = broken.filter(
    (pod) => behaviourOn([workload.configOf(pod).image]) !== 'works',
  );
  if (onBadImage.length > 0) return onBadImage;
  // Limit: a pod that starts during a change which is then reverted, or adopted, keeps what it read.
  const isFromLive = (value) => !(sourceOf(value) in config.snapshots);
  const onOldValues = broken.filter(
    (pod) =>
      workload.isOnConfig(pod) &&
      behaviourOn(without(pod.values ?? [], config.values).filter(isFromLive)) !== 'works',
  );
  if (onOldValues.length > 0)
    return (oracle.count('limit: a pod hangs on a reverted value'), onOldValues);
  const isTold = (pod) =>
    workload.wasWarned(
      pod.createdAt,
      (message) =>
        message.includes(`delete pod ${pod.name} `) ||
        message.includes('Delete the pod that is not ready'),
    );
  if (broken.length > 0) {
    oracle.expecting(workload, 'a broken pod that an Event must name')(
      broken.some(isTold),
      `${broken.map(({ name }) => name)} stays broken, and no Event says what to do`,
    );
  }
  return broken.filter(isTold);
}
