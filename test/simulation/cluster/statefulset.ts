import { WorkloadController } from './controller.js';
import { isActive, isReady } from './kubelet.js';

const isHealthy = (pod) => isReady(pod) && isActive(pod);

export class StatefulSetController extends WorkloadController {
  /** The hash of the last revision whose rollout completed. */
  #current;

  reconcile(spec) {
    const revision = this.useRevision();
    const isRolling = spec.updateStrategy?.type !== 'OnDelete';
    const isScaled =
      spec.podManagementPolicy === 'Parallel'
        ? this.#scaleAtOnce(spec, revision)
        : this.#scaleInOrder(spec, revision);
    if (isScaled && isRolling) this.#replaceNext(spec, revision);

    const { pods } = this;
    const ready = pods.filter(isReady).length;
    const updated = pods.filter((pod) => isActive(pod) && pod.revision === revision).length;
    const isComplete = [pods.length, ready, updated].every((count) => count === spec.replicas);
    if (!this.#current || (isRolling && isComplete)) this.#current = revision.hash;
    return {
      replicas: pods.length,
      readyReplicas: ready,
      availableReplicas: ready,
      updatedReplicas: updated,
      currentRevision: this.#current,
      updateRevision: revision.hash,
    };
  }

  #podAt(ordinal) {
    return this.pods.find(({ slot }) => slot === ordinal);
  }

  #scaleAtOnce({ replicas }, revision) {
    for (let ordinal = 0; ordinal < replicas; ordinal++)
      if (!this.#podAt(ordinal)) this.createPod(revision, ordinal, ordinal);
    for (const pod of this.pods) if (pod.slot >= replicas) this.kubelet.delete(pod);
    return true;
  }

  /** `OrderedReady` does nothing more while a pod is unready, even if a newer revision would mend it. */
  #scaleInOrder({ replicas }, revision) {
    for (let ordinal = 0; ordinal < replicas; ordinal++) {
      if (!this.#podAt(ordinal)) this.createPod(revision, ordinal, ordinal);
      if (!isHealthy(this.#podAt(ordinal))) return false;
    }
    const surplus = this.pods.filter(({ slot }) => slot >= replicas);
    const last = surplus.sort((a, b) => a.slot - b.slot).at(-1);
    if (last && (isReady(last) || last === surplus.find((pod) => !isHealthy(pod))))
      this.kubelet.delete(last);
    return !last;
  }

  /** From the highest ordinal down, each after the last is healthy. */
  #replaceNext({ replicas }, revision) {
    for (let ordinal = replicas - 1; ordinal >= 0; ordinal--) {
      const pod = this.#podAt(ordinal);
      if (pod.revision !== revision) this.kubelet.delete(pod);
      if (!isHealthy(pod)) return;
    }
  }
}
