import { isDeepStrictEqual } from 'node:util';

/** What the played controllers have in common. Each instance looks after one workload. */
export class WorkloadController {
  /** ReplicaSets or ControllerRevisions, `{ hash, template }`. The one that was used last is the last. */
  revisions = [];
  #serial = 0;

  constructor(name, { api, kubelet, clock }) {
    Object.assign(this, { name, api, kubelet, clock });
  }

  get object() {
    return this.api.get(this.name);
  }

  get pods() {
    return this.api.podsOf(this.name);
  }

  /** The revision of the present pod template, if it has been made. */
  get newest() {
    const { template } = this.object.spec;
    return this.revisions.findLast((each) => isDeepStrictEqual(each.template, template));
  }

  /** Acts once on what is stored, and writes the status. */
  sync() {
    const status = this.reconcile(this.object.spec);
    const { metadata, spec } = this.object;
    this.api.updateStatus(this.name, { ...status, observedGeneration: metadata.generation });
    const unused = this.revisions
      .slice(0, -1)
      .filter((each) => !each.replicas && !this.pods.some(({ revision }) => revision === each));
    const dropped = unused.slice(0, -spec.revisionHistoryLimit);
    this.revisions = this.revisions.filter((each) => !dropped.includes(each));
  }

  /** A pod template that comes back gets its old revision. */
  useRevision() {
    const revision = this.newest ?? {
      hash: `r${++this.#serial}`,
      template: this.object.spec.template,
    };
    this.revisions = [...this.revisions.filter((each) => each !== revision), revision];
    return revision;
  }

  createPod(revision, suffix = `${revision.hash}-p${++this.#serial}x`, slot?) {
    this.kubelet.create(this.object, revision, `${this.object.metadata.name}-${suffix}`, slot);
  }
}
