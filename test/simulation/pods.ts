import { isDeepStrictEqual } from 'node:util';

/** Plays Kubernetes' workload controllers: it keeps each workload's status true to its pods. */
export class Pods {
  /** By name: `{ rollout: 'running' | 'failed' | 'complete', since, ready }`. */
  #all = new Map();

  constructor(api, clock, onEnd) {
    Object.assign(this, { api, clock, onEnd });
  }

  stateOf(name) {
    return this.#all.get(name);
  }

  templateChanged(name) {
    this.#all.set(name, { rollout: 'running', since: this.clock.now, ready: 0 });
  }

  /** Ends the rollout, or makes the pods of a scale-up ready. */
  end(name, rollout) {
    const pods = this.#all.get(name);
    const ready = rollout === 'complete' ? this.api.get(name).spec.replicas : 0;
    Object.assign(pods, {
      rollout,
      ready,
      since: pods.rollout === rollout ? pods.since : this.clock.now,
    });
    this.onEnd(name, rollout);
    this.report(name);
  }

  report(name) {
    const object = this.api.workloads.get(name);
    if (!object) return;
    const { replicas } = object.spec;
    const pods = this.#all.get(name);
    const ready = (pods.ready = Math.min(pods.ready, replicas));
    const isComplete = pods.rollout === 'complete';
    const [updated, available] = isComplete ? [replicas, ready] : [Math.min(replicas, 1), replicas];
    const reason = {
      running: 'ReplicaSetUpdated',
      failed: 'ProgressDeadlineExceeded',
      complete: 'NewReplicaSetAvailable',
    }[pods.rollout];
    const lastUpdateTime = new Date(pods.since - (pods.since % 1000)).toISOString();
    const status = {
      Deployment: {
        replicas: replicas + (isComplete ? 0 : updated),
        updatedReplicas: updated,
        availableReplicas: available,
        conditions: [{ type: 'Progressing', reason, lastUpdateTime }],
      },
      StatefulSet: {
        updatedReplicas: updated,
        availableReplicas: isComplete ? ready : replicas - updated,
      },
      DaemonSet: {
        desiredNumberScheduled: replicas,
        updatedNumberScheduled: updated,
        numberAvailable: isComplete ? ready : replicas - updated,
      },
    }[object.kind];
    const next = { ...status, observedGeneration: object.metadata.generation };
    if (isDeepStrictEqual(next, object.status)) return;
    const time = new Date(this.clock.now - (this.clock.now % 1000)).toISOString();
    this.api.update(name, (each) => {
      each.status = next;
      each.metadata.managedFields = [{ subresource: 'status', time, fieldsV1: { 'f:status': {} } }];
    });
  }
}
