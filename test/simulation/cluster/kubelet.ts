import { timestamp } from '../clock.js';
import { copy } from './api-server.js';
import { nameOf, readsOf } from './names.js';

const CONFIG_RETRY_MS = 10_000;
const CRASH_MS = 500;
/** The first restart comes at once, and then the wait doubles from 10 s up to 5 minutes. */
const backOffMs = (restarts) => (restarts === 0 ? 0 : Math.min(5000 * 2 ** restarts, 300_000));

/** A program crashes on a value or an image with `bad` in it, and never gets ready on one with `hang`. */
export function behaviourOn(values) {
  if (values.some((value) => value.includes('bad'))) return 'crashes';
  return values.some((value) => value.includes('hang')) ? 'hangs' : 'works';
}

/**
 * Runs pods of one container. A pod's `state` is `creating`, `blocked` (a ConfigMap or Secret is
 * missing), `running`, `ready` or `crashed`. Its `values`, such as `secret/db:x=1`, are what the
 * container read when it last started.
 */
export class Kubelet {
  /** How long a container takes to get ready. If it is undefined, the test says when. */
  startMs = () => undefined;
  stopMs = () => 200;
  behaviourOn = () => 'works';

  /** `onChange` is called with a pod and what has become of it. */
  constructor(api, clock, onChange) {
    Object.assign(this, { api, clock, onChange });
  }

  /** Makes a pod from a revision of a workload. `slot` is its ordinal, or its node. */
  create(workload, revision, name, slot?) {
    const { api, clock } = this;
    const [owner, uid] = [nameOf(workload.metadata), `uid-${api.nextVersion()}`];
    const sent = podFrom(workload, revision, {
      name,
      uid,
      creationTimestamp: timestamp(clock.now),
    });
    const pod = {
      name,
      uid,
      owner,
      slot,
      revision,
      object: api.webhookIsUp ? api.webhook.admitPod(sent) : sent,
      isAdmitted: api.webhookIsUp,
      createdAt: clock.now,
      readyChangedAt: clock.now,
      restarts: 0,
    };
    api.pods.set(owner, [...api.podsOf(owner), pod]);
    this.#enter(pod, 'creating');
    this.#next(pod, 100, () => this.#start(pod));
  }

  /** The pod runs on for its grace period. */
  delete(pod) {
    if (pod.deletedAt) return;
    pod.deletedAt = this.clock.now;
    this.clock.after(this.stopMs(), () => this.remove(pod));
    this.onChange(pod, 'terminating');
  }

  remove(pod) {
    const pods = this.api.podsOf(pod.owner);
    if (!pods.includes(pod)) return;
    pod.next = undefined;
    this.api.pods.set(
      pod.owner,
      pods.filter((each) => each !== pod),
    );
    this.onChange(pod, 'gone');
  }

  /** The container exits, as when it runs out of memory. */
  crash(pod) {
    if (pod.state !== 'running' && pod.state !== 'ready') return;
    this.#enter(pod, 'crashed');
    this.#next(pod, backOffMs(pod.restarts), () => this.#start(pod));
  }

  makeReady(pod) {
    if (!pod.values) this.#start(pod);
    if (pod.state === 'running') this.#enter(pod, 'ready');
  }

  #start(pod) {
    if (pod.deletedAt) return;
    const values = this.#read(pod);
    if (!values) {
      if (pod.state !== 'blocked') this.#enter(pod, 'blocked');
      return this.#next(pod, CONFIG_RETRY_MS, () => this.#start(pod));
    }
    if (pod.values) pod.restarts++;
    Object.assign(pod, { values, startedAt: this.clock.now, next: undefined });
    this.#enter(pod, 'running');
    const behaviour = this.behaviourOn([...values, pod.object.spec.containers[0].image]);
    const ms = behaviour === 'works' ? this.startMs() : undefined;
    if (behaviour === 'crashes') this.#next(pod, CRASH_MS, () => this.crash(pod));
    else if (ms !== undefined) this.#next(pod, ms, () => this.makeReady(pod));
  }

  /** Each value goes by the name of the source in the pod template, even if it is from a snapshot. */
  #read({ object, revision }) {
    const { namespace } = object.metadata;
    const named = readsOf(revision.template, namespace);
    const found = readsOf(object, namespace).map((read, index) => {
      const [id, key] = read.split(':');
      const data = this.api.sources.get(id)?.data;
      if (!data || (key && !(key in data))) return undefined;
      const [source] = named[index].split(':');
      return (key ? [key] : Object.keys(data)).map((each) => `${source}:${each}=${data[each]}`);
    });
    return found.includes(undefined) ? undefined : found.flat();
  }

  /** A container has one next step, so this cancels any other. */
  #next(pod, ms, step) {
    pod.next = step;
    this.clock.after(ms, () => pod.next === step && step());
  }

  #enter(pod, state) {
    if (state === 'ready' || pod.state === 'ready') pod.readyChangedAt = this.clock.now;
    Object.assign(pod, { state, version: this.api.nextVersion() });
    this.api.tell('pod', pod.name, pod);
    this.onChange(pod, state);
  }
}

/** The pod that a workload's controller sends to the API server. */
export function podFrom({ kind, metadata: { namespace, name } }, revision, metadata = {}) {
  const pod = copy(revision.template);
  const [label, owner] =
    kind === 'Deployment'
      ? ['pod-template-hash', { kind: 'ReplicaSet', name: `${name}-${revision.hash}` }]
      : ['controller-revision-hash', { kind, name }];
  pod.metadata.labels[label] = revision.hash;
  const ownerReferences = [{ apiVersion: 'apps/v1', ...owner, controller: true }];
  Object.assign(pod.metadata, metadata, { namespace, ownerReferences });
  return pod;
}

/** The pod as the API server returns it, with the status that a kubelet writes. */
export function podObject(pod) {
  const { object, state, restarts, deletedAt } = pod;
  const startedAt = pod.startedAt && timestamp(pod.startedAt);
  const reason = {
    creating: 'ContainerCreating',
    blocked: 'CreateContainerConfigError',
    crashed: 'CrashLoopBackOff',
  }[state];
  const container = {
    name: 'app',
    restartCount: restarts,
    state: reason ? { waiting: { reason } } : { running: { startedAt } },
    lastState: reason && startedAt ? { terminated: { reason: 'Error', startedAt } } : {},
  };
  return {
    metadata: {
      ...object.metadata,
      resourceVersion: pod.version,
      deletionTimestamp: deletedAt && timestamp(deletedAt),
    },
    spec: { ...object.spec, nodeName: 'node' },
    status: {
      phase: startedAt ? 'Running' : 'Pending',
      conditions: [
        { type: 'PodScheduled', status: 'True', lastTransitionTime: timestamp(pod.createdAt) },
        {
          type: 'Ready',
          status: state === 'ready' ? 'True' : 'False',
          lastTransitionTime: timestamp(pod.readyChangedAt),
        },
      ],
      containerStatuses: [container],
    },
  };
}

export const isReady = (pod) => pod.state === 'ready';
export const isActive = (pod) => !pod.deletedAt;
