import { WorkloadController } from './controller.js';
import { isActive, isReady } from './kubelet.js';

/** With `maxUnavailable: 1`. The simulation keeps the number of its nodes in `spec.replicas`. */
export class DaemonSetController extends WorkloadController {
  reconcile({ replicas: nodes, updateStrategy }) {
    const revision = this.useRevision();
    for (const pod of this.pods) if (pod.slot >= nodes) this.kubelet.delete(pod);
    for (let node = 0; node < nodes; node++)
      if (!this.pods.some(({ slot }) => slot === node)) this.createPod(revision, undefined, node);

    const pods = this.pods.filter(({ slot }) => slot < nodes);
    if (updateStrategy?.type !== 'OnDelete') {
      const old = pods.filter((pod) => pod.revision !== revision);
      const isWhole = pods.every((pod) => isReady(pod) && isActive(pod));
      for (const pod of isWhole ? old.slice(0, 1) : old.filter((each) => !isReady(each)))
        this.kubelet.delete(pod);
    }
    return {
      desiredNumberScheduled: nodes,
      currentNumberScheduled: pods.length,
      updatedNumberScheduled: pods.filter((pod) => pod.revision === revision).length,
      numberReady: pods.filter(isReady).length,
      numberAvailable: pods.filter(isReady).length,
    };
  }
}
