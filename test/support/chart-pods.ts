import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { Kubelet } from '../../dev/cluster/kubelet/kubelet.js';
import { waitFor } from '../../dev/cluster/process.js';
import { CONFIGHASH, Replica } from '../../dev/cluster/replica.js';
import { resourcePath } from '../../src/kube/client/paths.js';

/** Replaces a volume's files as the kubelet does, by swapping one symlink. Returns their names. */
function project({ mountPath, folder }, files) {
  const version = mkdtempSync(join(folder, '..'));
  const names = Object.keys(files)
    .filter((path) => dirname(path) === mountPath)
    .map((path) => basename(path));
  for (const name of names) writeFileSync(join(version, name), files[join(mountPath, name)]);
  symlinkSync(version, join(folder, '..next'));
  renameSync(join(folder, '..next'), join(folder, '..data'));
  return names;
}

/**
 * The played kubelet's runtime for confighash's own pods, and their kube-proxy. Each pod becomes a
 * process with the pod's arguments, ports, volumes and ServiceAccount, on a loopback address of its own.
 */
export class ChartPods {
  running = [];
  #kubelet;
  /** The start of each pod's process, by the pod's UID. */
  #starts = new Map();
  #failure;
  #servers = [];
  #sockets = new Set();
  #turn = 0;

  constructor(
    readonly plane,
    readonly namespace,
  ) {}

  async list() {
    const query = { labelSelector: 'app.kubernetes.io/name=confighash' };
    const path = resourcePath('v1', 'pods', this.namespace);
    const { items } = await this.plane.client.list(path, { query });
    return items.filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  /** From now on pods are started and drained. Returns once the Deployment's rollout is done. */
  async run() {
    this.#kubelet ??= await Kubelet.start(this.plane.client, {
      namespace: this.namespace,
      start: (started) => {
        const starting = this.#start(started).catch((error) => void (this.#failure = error));
        this.#starts.set(started.pod.metadata.uid, starting);
        return starting.then((replica) => (replica ? 'ready' : 'hang'));
      },
      stop: async ({ metadata }) => {
        const replica = await this.#starts.get(metadata.uid);
        if (replica) await this.stop(replica);
      },
    });
    await waitFor('the rollout', () => this.#failure ?? this.#isRolledOut(), 120_000);
    if (this.#failure) throw this.#failure;
  }

  async #isRolledOut() {
    const path = resourcePath('apps/v1', 'deployments', this.namespace);
    const [{ metadata, spec, status }] = (await this.plane.client.list(path)).items;
    const counts = [status.replicas, status.updatedReplicas, status.readyReplicas];
    return (
      status.observedGeneration === metadata.generation &&
      [...counts, this.running.length].every((count) => (count ?? 0) === spec.replicas)
    );
  }

  async #start({ pod, container, env, files }) {
    const { plane, namespace } = this;
    const address = `127.${randomInt(1, 255)}.${randomInt(1, 255)}.${randomInt(2, 255)}`;
    const root = mkdtempSync(join(plane.folder, 'pod-'));
    const mounts = container.volumeMounts.map(({ mountPath }) => ({
      mountPath,
      folder: join(root, mountPath),
    }));
    for (const mount of mounts) {
      mkdirSync(mount.folder, { recursive: true });
      for (const name of project(mount, files)) {
        symlinkSync(join('..data', name), join(mount.folder, name));
      }
    }
    const inPod = (arg) =>
      mounts.reduce(
        (text, { mountPath, folder }) => text.replace(`=${mountPath}/`, `=${folder}/`),
        arg.replace(/\$\((\w+)\)/g, (_, name) => env[name]),
      );
    const token = await plane.tokenFor(namespace, pod.spec.serviceAccountName);
    const outside = [
      `--kubeconfig=${plane.writeKubeconfig(pod.metadata.name, token)}`,
      `--host=${address}`,
    ];
    const args = [CONFIGHASH, ...container.args.map(inPod), ...outside];
    const daemon = plane.spawn('pod', process.execPath, args, env);
    const portOf = (name) => container.ports.find((port) => port.name === name).containerPort;
    const get = ({ port, path }) => fetch(`http://${address}:${portOf(port)}${path}`);
    for (const { httpGet } of [container.livenessProbe, container.readinessProbe]) {
      await daemon.until(`answer at ${httpGet.path}`, async () => (await get(httpGet)).ok);
    }
    const metrics = async () => (await get({ port: 'metrics', path: '/metrics' })).text();
    const { metric } = Replica.prototype;
    const replica = { pod, container, daemon, address, portOf, mounts, metrics, metric };
    this.running.push(replica);
    return replica;
  }

  /** Brings every pod's volumes up to date. */
  async remount() {
    for (const { pod, container, mounts } of this.running) {
      const files = await this.#kubelet.files(pod, container);
      for (const mount of mounts) project(mount, files);
    }
  }

  /** Takes it out of the Service and sends SIGTERM. Its open connections stay. */
  stop(replica) {
    this.running = this.running.filter((each) => each !== replica);
    return replica.daemon.stop();
  }

  /** Forwards the Service's address and ports to the pods that it selects, in turn. */
  async expose() {
    const path = resourcePath('v1', 'services', this.namespace);
    const [{ spec }] = (await this.plane.client.list(path)).items;
    const selected = ({ pod }) =>
      Object.entries(spec.selector).every(([name, value]) => pod.metadata.labels[name] === value);
    for (const { port, targetPort } of spec.ports) {
      const server = createServer((client) => {
        const endpoints = this.running.filter(selected);
        const target = endpoints[this.#turn++ % endpoints.length];
        if (!target) return void client.destroy();
        const upstream = connect(target.portOf(targetPort), target.address);
        this.#sockets.add(client.on('close', () => this.#sockets.delete(client)));
        client.on('error', () => upstream.destroy()).pipe(upstream);
        upstream.on('error', () => client.destroy()).pipe(client);
      });
      this.#servers.push(server);
      await once(server.listen(port, spec.clusterIP), 'listening');
    }
    return spec.clusterIP;
  }

  async close() {
    this.#kubelet?.stop();
    this.#kubelet = undefined;
    for (const server of this.#servers.splice(0)) server.close();
    for (const socket of this.#sockets) socket.destroy();
    await Promise.all(this.running.splice(0).map(({ daemon }) => daemon.stop('SIGKILL')));
  }
}
