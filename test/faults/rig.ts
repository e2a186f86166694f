import { ControlPlane } from '../../dev/cluster/control-plane.js';
import { waitFor } from '../../dev/cluster/process.js';
import { HAS_PINS, registerWebhook } from '../../dev/cluster/registration.js';
import { Replica } from '../../dev/cluster/replica.js';
import { ENABLED } from '../../src/base/names.js';
import { reading, stampOf, workload } from '../support/objects.js';
import { Scene } from '../support/scene.js';
import { startBalancer, startProxy } from './proxy.js';

const ARGS = [
  ...['--settle=400ms', '--flap-limit=0', '--lease-duration=4s', '--watch-timeout=3s'],
  ...['--max-concurrent-rollouts=4', '--pinning=configmaps', '--evict'],
];
export const LONGEST_WATCH_MS = 5500;

// Watches of these go straight to etcd, so that a compaction really ends them with a 410.
const UNCACHED = ['secrets', 'deployments.apps', 'statefulsets.apps', 'daemonsets.apps'];

/** Two replicas under a ServiceAccount, behind a balancer, that reach the API server by a proxy. */
export class Rig {
  plane;
  proxy;
  replicas = [];
  #balancer;
  #kubeconfig;
  #scene;
  #args = ARGS;

  async start({ keepsLog = false } = {}) {
    // The control plane inherits these. It has memory to spare, and no fault touches etcd's disk.
    Object.assign(process.env, { GOGC: '400', ETCD_UNSAFE_NO_FSYNC: 'true' });
    const sizes = UNCACHED.map((resource) => `${resource}#0`).join(',');
    const apiServerArgs = [`--watch-cache-sizes=${sizes}`, '--etcd-compaction-interval=0'];
    const plane = (this.plane = await ControlPlane.start({ apiServerArgs }));
    if (keepsLog) {
      await plane.kubectl(['apply', '--server-side', '-k', 'deploy/crds']);
      this.#args = [...ARGS, '--changes'];
    }
    this.proxy = await startProxy(plane);
    await plane.kubectl(['create', 'serviceaccount', 'confighash']);
    this.#kubeconfig = plane.writeKubeconfig(
      'proxied',
      await plane.tokenFor('default', 'confighash'),
      this.proxy.url,
    );
    await this.grant(true);
    this.#balancer = await startBalancer(() => this.#running().map(({ ports }) => ports.webhook));
    const webhook = { url: this.#balancer.url, label: ENABLED };
    const pods = { name: 'confighash-pods', forPods: true, matchConditions: HAS_PINS };
    await registerWebhook(plane, { ...webhook, ...pods });
    await registerWebhook(plane, { ...webhook, name: 'confighash' });
    this.#scene = await Scene.open(plane);
    this.#scene.close();
    await this.recover();
  }

  async stop() {
    this.proxy?.close();
    this.#balancer?.close();
    await this.plane?.stop();
  }

  async grant(granted) {
    const binding = ['clusterrolebinding', 'confighash'];
    const role = ['--clusterrole=cluster-admin', '--serviceaccount=default:confighash'];
    await this.plane.kubectl(granted ? ['create', ...binding, ...role] : ['delete', ...binding]);
  }

  leader() {
    return waitFor(
      'a leader',
      async () => {
        for (const each of this.#running()) if (await each.metric('confighash_leader')) return each;
      },
      60_000,
    );
  }

  /** Ends any fault of the proxy, replaces dead replicas, and waits until the webhook answers. */
  async recover() {
    this.proxy.mode = 'ok';
    this.replicas = this.#running();
    const options = { args: this.#args, kubeconfig: this.#kubeconfig };
    const start = async () => this.replicas.push(await Replica.start(this.plane, options));
    await Promise.all(Array.from({ length: 2 - this.replicas.length }, start));
    const body = workload('Deployment', 'probe', reading('secret/none', 'configmap/none'));
    const dryRun = { body, query: { dryRun: 'All' } };
    const probe = () => this.plane.client.request('POST', this.#scene.path(body, false), dryRun);
    await waitFor(
      'the webhook',
      async () => (await Promise.all([1, 2, 3, 4].map(probe))).every(stampOf),
      60_000,
    );
  }

  #running() {
    return this.replicas.filter(({ daemon }) => daemon.running);
  }
}
