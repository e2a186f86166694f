import { Kubelet } from '../../dev/cluster/kubelet/kubelet.js';
import { outcomeByValues } from '../../dev/cluster/kubelet/runtime.js';
import { waitFor } from '../../dev/cluster/process.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { Scene } from './scene.js';

export const isReady = ({ status }) =>
  status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;

/** A listed pod lacks these two fields, which a request for it needs. */
const typed = (pod) => ({ apiVersion: 'v1', kind: 'Pod', ...pod });

function summaryOf(pod) {
  const { metadata, status } = pod;
  if (metadata.deletionTimestamp) return `${metadata.name} is terminating`;
  const reason = status.containerStatuses?.[0].state.waiting?.reason ?? 'unready';
  return `${metadata.name} is ${isReady(pod) ? 'ready' : reason}`;
}

/** A namespace whose pods the played kubelet runs. `app` picks pods by that label. */
export class RunningScene extends Scene {
  kubelet;
  #lingering = new Map();

  /** `kubelet` has the options of dev/cluster/kubelet. */
  static async open(plane, { kubelet = {}, ...options } = {}) {
    const scene = await super.open(plane, options);
    scene.kubelet = await Kubelet.start(plane.client, {
      namespace: scene.namespace,
      stop: ({ metadata }) => scene.#lingering.get(metadata.uid),
      ...kubelet,
    });
    return scene;
  }

  close() {
    this.kubelet.stop();
    super.close();
  }

  /** Runs confighash here. */
  run(line, ...flags) {
    const args = [CONFIGHASH, ...line.split(' '), '-n', this.namespace, ...flags];
    return this.plane.run(process.execPath, args);
  }

  async json(line) {
    return JSON.parse((await this.run(line, '-ojson')).stdout);
  }

  /** Applies the objects, and returns once `confighash wait` passes for the workloads among them. */
  async deploy(...objects) {
    await this.put(...objects);
    const names = objects
      .filter(({ spec }) => spec?.template)
      .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    if (names.length === 0) return;
    const { code, stderr } = await this.run(`wait ${names.join(' ')} --timeout=90s`);
    if (code !== 0) throw new Error(stderr);
  }

  /** Terminating pods count. */
  async pods(app?) {
    const all = (await this.list('v1', 'pods')).map(typed);
    return all.filter(({ metadata }) => app === undefined || metadata.labels?.app === app);
  }

  async uids(app?) {
    return (await this.pods(app)).map(({ metadata }) => metadata.uid).sort();
  }

  /**
   * What each pod read when it last started, sorted, such as `bad one one`. A key stands for the
   * variable or file whose name ends with it, or `image` for the image. Several give `one+app:2`.
   */
  async values(app?, keys?) {
    return this.#valuesOf(await this.pods(app), keys);
  }

  /** Waits until `values` gives that, no pod is terminating, and all that can be ready are. */
  until(wanted, app?, keys?, timeoutMs = 60_000) {
    const isSteady = (pod) => {
      const started = this.kubelet.lastStart(pod);
      const canBeReady = started && outcomeByValues(started) === 'ready';
      return !pod.metadata.deletionTimestamp && (isReady(pod) || !canBeReady);
    };
    const check = async () => {
      const pods = await this.pods(app);
      const found = this.#valuesOf(pods, keys);
      if (found === wanted && pods.every(isSteady)) return true;
      throw new Error(`they have ${found}: ${pods.map(summaryOf).join(', ')}`);
    };
    return waitFor(`pods with ${wanted}`, check, timeoutMs);
  }

  /** The `app` of each pod that has ever started with that value, each once and sorted. */
  appsThatRead(value) {
    const starts = this.kubelet.starts.filter(({ env, files }) =>
      Object.values({ ...env, ...files }).includes(value),
    );
    return [...new Set(starts.map(({ pod }) => pod.metadata.labels.app))].sort();
  }

  /** Once deleted, the pod stays terminating until the function that this returns is called. */
  linger({ metadata }) {
    let release;
    this.#lingering.set(metadata.uid, new Promise((resolve) => (release = resolve)));
    return release;
  }

  /** Deletes a pod, and returns once it is gone. */
  async deletePod(pod) {
    await this.delete(pod);
    await waitFor('the pod to go', async () => !(await this.uids()).includes(pod.metadata.uid));
  }

  async snapshots() {
    const all = await this.list('v1', 'configmaps');
    return all
      .filter(({ metadata }) => metadata.labels?.['confighash.dev/snapshot'])
      .map((each) => ({ apiVersion: 'v1', kind: 'ConfigMap', ...each }));
  }

  #valuesOf(pods, keys = ['value']) {
    const valueOf = (pod) => {
      const started = this.kubelet.lastStart(pod);
      if (!started) return 'unstarted';
      const read = Object.entries({ ...started.env, ...started.files });
      read.push(['image', started.container.image]);
      return keys.map((key) => read.find(([name]) => name.endsWith(key))?.[1] ?? 'none').join('+');
    };
    return pods.map(valueOf).sort().join(' ');
  }
}
