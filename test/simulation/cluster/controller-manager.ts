import { DaemonSetController } from './daemonset.js';
import { DeploymentController } from './deployment.js';
import { isActive, isReady } from './kubelet.js';
import { StatefulSetController } from './statefulset.js';

const CONTROLLERS = {
  Deployment: DeploymentController,
  StatefulSet: StatefulSetController,
  DaemonSet: DaemonSetController,
};

/** Runs a workload's controller soon after the workload or one of its pods has changed. */
export class ControllerManager {
  /** By the name of the workload. */
  controllers = new Map();
  #queued = new Set();
  #deadlines = new Map();

  /** `onSync` is called with the name of a workload whose status has just been written. */
  constructor({ api, kubelet, clock, delay, onSync }) {
    Object.assign(this, { api, kubelet, clock, delay, onSync });
    api.watchers.add((kind, name, object) => {
      if (!(kind in CONTROLLERS)) return;
      if (!object) return this.#collectGarbage(name);
      if (!this.controllers.has(name))
        this.controllers.set(name, new CONTROLLERS[kind](name, this));
      this.wake(name);
    });
  }

  wake(name) {
    if (this.#queued.has(name)) return;
    this.#queued.add(name);
    this.clock.after(this.delay(), () => {
      this.#queued.delete(name);
      this.#sync(name);
    });
  }

  /** For scripts: in no time, all pods get ready and the controller does all that it can. */
  complete(name) {
    const { api, kubelet } = this;
    for (let before; before !== api.get(name);) {
      before = api.get(name);
      this.#sync(name);
      for (const pod of api.podsOf(name)) {
        if (!isActive(pod)) kubelet.remove(pod);
        else if (!isReady(pod)) kubelet.makeReady(pod);
      }
      this.#sync(name);
    }
  }

  /** For scripts: a Deployment's progress deadline passes now. */
  fail(name) {
    this.#sync(name);
    this.controllers.get(name).timeOut();
    this.#sync(name);
  }

  #sync(name) {
    const controller = this.controllers.get(name);
    if (!controller) return;
    controller.sync();
    this.onSync(name);
    const { deadline } = controller;
    if (deadline === undefined || deadline === this.#deadlines.get(name)) return;
    this.#deadlines.set(name, deadline);
    this.clock.after(deadline - this.clock.now, () => this.wake(name));
  }

  /** Its pods go with a workload, and so do the ConfigMaps that it owns. */
  #collectGarbage(name) {
    const { api } = this;
    this.controllers.delete(name);
    for (const pod of api.podsOf(name)) this.kubelet.remove(pod);
    const uids = new Set([...api.workloads.values()].map(({ metadata }) => metadata.uid));
    for (const [id, { object }] of api.sources)
      if (object.metadata.ownerReferences?.every(({ uid }) => !uids.has(uid)))
        api.putSource(id, undefined);
  }
}
