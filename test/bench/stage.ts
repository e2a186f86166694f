import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import pMap from 'p-map';
import { ControlPlane } from '../../dev/cluster/control-plane.js';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { registerConfighash, registerWebhook } from '../../dev/cluster/registration.js';
import { Replica } from '../../dev/cluster/replica.js';
import { sleep } from '../../src/support/time.js';
import { startProxy } from '../faults/proxy.js';
import { configMap, reading, secret, stampOf, workload } from '../support/objects.js';
import { Scene } from '../support/scene.js';
import { completeRollouts } from './rollouts.js';

const BASELINES = fileURLToPath(new URL('baselines.js', import.meta.url));

const PER_NAMESPACE = 250;

export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const times = (ratio) => `${ratio.toFixed(2)}x`;
export const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** In MB of 10^6 bytes. `VmHWM` is the peak of the resident set, and `VmRSS` its present size. */
export function memoryOf({ pid }, field = 'VmHWM') {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Math.round((Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) * 1024) / 1e6);
}

/** A source with five keys of 40 bytes. */
export function sourceOf(id, salt = '') {
  const [kind, name] = id.split('/');
  const data = Object.fromEntries(
    range(5).map((key) => [`KEY_${key}`, `${salt}${name}-${key}`.padEnd(40, '.')]),
  );
  return (kind === 'secret' ? secret : configMap)(name, data);
}

export const consumerOf = (name, ids, annotations?) =>
  workload('Deployment', name, { ...reading(...ids), annotations });

/** A control plane with confighash, for one benchmark. With no controller manager, nothing else runs. */
export class Stage {
  plane;
  replica;
  args;
  /** The namespaces that `populate` has filled. */
  populated = [];
  #ended = new AbortController();

  /** `args` are confighash's flags. Without them it is not started. */
  static async run(args, benchmark) {
    const stage = new Stage();
    stage.args = args;
    stage.plane = await ControlPlane.start({ controllers: false });
    try {
      if (args) {
        stage.replica = await Replica.start(stage.plane, { args });
        await registerConfighash(stage.plane, stage.replica);
      }
      return await benchmark(stage);
    } finally {
      stage.#ended.abort();
      await stage.plane.stop();
    }
  }

  /** A namespace that confighash serves, or else the baseline of that name, or else nobody. */
  async scene(server = 'confighash') {
    const scene = await Scene.open(this.plane, { enabled: server === 'confighash' });
    scene.close();
    if (server !== 'confighash') await scene.patchNamespace({ labels: { [server]: 'true' } });
    return scene;
  }

  installCrds() {
    return this.plane.kubectl(['apply', '--server-side', '-k', 'deploy/crds']);
  }

  /** From now on each rollout of a Deployment completes, after `ms`. */
  playRollouts({ ms = 0, onRollout = () => {} } = {}) {
    const { signal } = this.#ended;
    completeRollouts(this.plane, { ms, onRollout, signal }).catch(() => undefined);
  }

  async startBaseline(design) {
    const { plane, replica } = this;
    const port = await freePort();
    const { cert, key } = replica.files;
    const args = [design, String(port), cert, key, plane.kubeconfig];
    const daemon = plane.spawn(design, process.execPath, [BASELINES, ...args]);
    await waitFor(design, () => daemon.output().includes('listening'), 600_000);
    await registerWebhook(plane, {
      name: design,
      label: design,
      url: `https://127.0.0.1:${port}/`,
    });
    await sleep(1000);
    return Object.assign(daemon, { port });
  }

  create(scene, objects) {
    return pMap(
      objects,
      async (body) => {
        await this.plane.client.request('POST', scene.path(body, false), { body });
      },
      { concurrency: 8 },
    );
  }

  /** Adds workloads `app-N` until there are that many: 250 to a namespace, each with a ConfigMap and a Secret of that name. */
  async populate(workloads) {
    const idsOf = (index) => [`configmap/app-${index}`, `secret/app-${index}`];
    const sources = range(PER_NAMESPACE).flatMap((index) => idsOf(index).map((id) => sourceOf(id)));
    const apps = range(PER_NAMESPACE).map((index) => consumerOf(`app-${index}`, idsOf(index)));
    const scenes = this.populated;
    while (scenes.length < workloads / PER_NAMESPACE) {
      const scene = await this.scene();
      for (const objects of [sources, apps]) await this.create(scene, objects);
      scenes.push(scene);
    }
    return scenes;
  }

  /** Changes the Secret of that name. Returns the time until the workload of that name is stamped. */
  async timeRoll(scene, name, pollMs = 50) {
    const stamp = async () => stampOf(await scene.get(consumerOf(name, [])));
    const before = await stamp();
    return timed(async () => {
      await scene.put(sourceOf(`secret/${name}`, performance.now()));
      while ((await stamp()) === before) await sleep(pollMs);
    });
  }

  /** Secrets of 500 kB that nothing references, like Helm's releases. */
  async addBallast(scenes, megabytes) {
    const release = 'x'.repeat(500_000);
    for (const index of range(megabytes * 2)) {
      const body = secret(
        `sh.helm.release.v1.app.v${index}`,
        { release },
        { labels: { owner: 'helm' } },
      );
      await this.create(scenes[index % scenes.length], [body]);
    }
  }

  /** Replaces confighash. Returns how long it took to be ready, and to have checked every workload. */
  async restart(workloads, options = {}, meanwhile = undefined) {
    await this.replica.daemon.stop();
    const { ports } = this.replica;
    const readyMs = await timed(
      async () =>
        (this.replica = await Replica.start(this.plane, { ports, args: this.args, ...options })),
    );
    const current = () => this.replica.metric('confighash_workloads{state="current"}');
    const [syncMs, result] = await Promise.all([
      timed(() => waitFor('a full sync', async () => (await current()) >= workloads, 600_000)),
      meanwhile?.(),
    ]);
    return { readyMs, syncMs, result };
  }

  /** Restarts it behind a proxy. `requests` grows with all that it asks of the API server. */
  async restartWatched(workloads) {
    const { plane } = this;
    const proxy = await startProxy(plane);
    const requests = [];
    proxy.onRequest = (line) => requests.push(line);
    const kubeconfig = plane.writeKubeconfig('proxied', plane.serverToken, proxy.url);
    await this.restart(workloads, { kubeconfig });
    return { requests, proxy };
  }

  /** The median time to change a field of each scene's Deployment, taken turn by turn. */
  async interleave(scenes, name, rounds, field = '/spec/template/spec/containers/0/image') {
    const samples = scenes.map(() => []);
    const warmUp = rounds / 2;
    for (const round of range(warmUp + rounds)) {
      for (const turn of range(scenes.length)) {
        // Each update leaves work behind, so none always follows the same other.
        const index = (turn * (round % 2 ? 1 : scenes.length - 1) + (round >> 1)) % scenes.length;
        const body = [
          {
            op: 'add',
            path: field,
            value: `v${performance.now()}`,
          },
        ];
        const path = scenes[index].path(consumerOf(name, []));
        const options = { contentType: 'application/json-patch+json', body };
        const ms = await timed(() => this.plane.client.request('PATCH', path, options));
        if (round >= warmUp) samples[index].push(ms);
      }
    }
    return samples.map(median);
  }
}
