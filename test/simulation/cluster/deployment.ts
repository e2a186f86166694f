import { timestamp } from '../clock.js';
import { WorkloadController } from './controller.js';
import { isActive, isReady } from './kubelet.js';

const sum = (sets) => sets.reduce((total, { replicas = 0 }) => total + replicas, 0);
const surgeOf = (replicas) => Math.ceil(replicas / 4);

/** The Deployment and ReplicaSet controllers, with the default surge and unavailability of 25%. */
export class DeploymentController extends WorkloadController {
  /** The `Progressing` condition. */
  #condition = { reason: undefined, at: 0 };
  #replicas;

  reconcile(spec) {
    if (spec.paused && !this.hasTimedOut) this.#setCondition('DeploymentPaused');
    else if (this.#condition.reason === 'DeploymentPaused') this.#setCondition('DeploymentResumed');

    if (spec.paused || (spec.replicas !== this.#replicas && sum(this.revisions) > 0))
      this.#scale(spec);
    this.#replicas = spec.replicas;
    if (!spec.paused && spec.strategy?.type === 'Recreate') this.#recreate(spec);
    else if (!spec.paused) this.#roll(spec);
    for (const set of this.revisions) this.#keepPods(set);

    const [pods, newest] = [this.pods.filter(isActive), this.newest];
    const counts = {
      replicas: pods.length,
      updatedReplicas: pods.filter(({ revision }) => revision === newest).length,
      readyReplicas: pods.filter(isReady).length,
      availableReplicas: pods.filter(isReady).length,
    };
    if (!spec.paused) this.#judgeProgress(spec, counts);
    const { reason, at } = this.#condition;
    return {
      ...counts,
      conditions: [{ type: 'Progressing', reason, lastUpdateTime: timestamp(at) }],
    };
  }

  get hasTimedOut() {
    return this.#condition.reason === 'ProgressDeadlineExceeded';
  }

  /** When it must look again though nothing has changed. */
  get deadline() {
    const { reason, at } = this.#condition;
    if (['NewReplicaSetAvailable', 'ProgressDeadlineExceeded', 'DeploymentPaused'].includes(reason))
      return undefined;
    return at + (this.object.spec.progressDeadlineSeconds ?? 600) * 1000 + 1000;
  }

  timeOut() {
    this.#setCondition('ProgressDeadlineExceeded');
  }

  #newSet() {
    if (!this.newest) this.#condition = { reason: 'NewReplicaSetCreated', at: this.clock.now };
    return this.useRevision();
  }

  #readyIn(set) {
    return this.pods.filter((pod) => pod.revision === set && isActive(pod) && isReady(pod)).length;
  }

  /** In mid-rollout the pods are shared out among the ReplicaSets, the largest first. */
  #scale({ replicas }) {
    const active = this.revisions.filter((set) => set.replicas > 0);
    if (active.length <= 1) {
      const set = active[0] ?? this.newest ?? this.revisions.at(-1);
      if (set) set.replicas = replicas;
      return;
    }
    if (this.newest?.replicas === replicas && this.#readyIn(this.newest) === replicas) {
      for (const set of active) if (set !== this.newest) set.replicas = 0;
      return;
    }
    const [had, allowed] = [sum(active), replicas + surgeOf(replicas)];
    active.sort((a, b) => b.replicas - a.replicas);
    for (const set of active) set.replicas = Math.floor((set.replicas * allowed) / had);
    active[0].replicas += allowed - sum(active);
  }

  #roll({ replicas }) {
    const set = this.#newSet();
    const old = this.revisions.filter((each) => each !== set && each.replicas > 0);
    const room = Math.max(replicas + surgeOf(replicas) - sum(this.revisions), 0);
    set.replicas = Math.min(replicas, (set.replicas ?? 0) + room);

    // Old pods that are unready go first, and then ready ones as long as enough stay available.
    const least = replicas - Math.floor(replicas / 4);
    const shrink = (most, spareIn) => {
      for (const each of old) {
        const count = Math.max(Math.min(most, spareIn(each)), 0);
        each.replicas -= count;
        most -= count;
      }
    };
    const spare = sum(this.revisions) - least - (set.replicas - this.#readyIn(set));
    if (spare <= 0) return;
    shrink(spare, (each) => each.replicas - this.#readyIn(each));
    shrink(this.pods.filter(isActive).filter(isReady).length - least, (each) => each.replicas);
  }

  #recreate({ replicas }) {
    const { newest } = this;
    for (const set of this.revisions) if (set !== newest) set.replicas = 0;
    if (this.pods.every(({ revision }) => revision === newest)) this.#newSet().replicas = replicas;
  }

  #keepPods(set) {
    const { replicas = 0 } = set;
    const pods = this.pods
      .filter((pod) => pod.revision === set && isActive(pod))
      .sort((a, b) => Number(isReady(b)) - Number(isReady(a)));
    for (const pod of pods.slice(replicas)) this.kubelet.delete(pod);
    for (let count = pods.length; count < replicas; count++) this.createPod(set);
  }

  /**
   * Once a rollout has completed, even with no pods, the condition stays as it is until there are old
   * pods again. So a scale-up never passes a deadline.
   */
  #judgeProgress({ replicas }, counts) {
    const isUniform = counts.replicas === counts.updatedReplicas;
    if (isUniform && this.#condition.reason === 'NewReplicaSetAvailable') return;
    const { status: old = { replicas: 0, updatedReplicas: 0, readyReplicas: 0 } } = this.object;
    const hasProgressed =
      counts.updatedReplicas > old.updatedReplicas ||
      counts.readyReplicas > old.readyReplicas ||
      counts.replicas - counts.updatedReplicas < old.replicas - old.updatedReplicas;
    if (isUniform && counts.replicas === replicas && counts.availableReplicas === replicas)
      this.#setCondition('NewReplicaSetAvailable');
    else if (hasProgressed) this.#condition = { reason: 'ReplicaSetUpdated', at: this.clock.now };
    else if (this.deadline <= this.clock.now) this.timeOut();
  }

  #setCondition(reason) {
    if (reason !== this.#condition.reason) this.#condition = { reason, at: this.clock.now };
  }
}
