import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { CONFIGHASH, Replica } from '../../dev/cluster/replica.js';
import { objectPath, resourcePath } from '../../src/kube/client/paths.js';

const contentType = 'application/merge-patch+json';

/** Replaces a volume's files as the kubelet does: by swapping one symlink. */
function project(folder, files) {
  const version = mkdtempSync(join(folder, '..'));
  for (const [name, content] of files) writeFileSync(join(version, name), content);
  symlinkSync(version, join(folder, '..next'));
  renameSync(join(folder, '..next'), join(folder, '..data'));
}

/**
 * Stands in for the kubelet and kube-proxy. Each pod of an installed Deployment becomes a process
 * with the pod's own arguments, ports, volumes and ServiceAccount, on a loopback address of its own.
 */
export class Pods {
  running = [];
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

  /** Starts the pods that are new, and drains those that are gone. True once the rollout is done. */
  async sync() {
    const pods = await this.list();
    const isIn = (list, { metadata }) => list.some((pod) => pod.metadata.uid === metadata.uid);
    const started = this.running.map(({ pod }) => pod);
    await Promise.all([
      ...pods.filter((pod) => !isIn(started, pod)).map((pod) => this.#start(pod)),
      ...this.running.filter(({ pod }) => !isIn(pods, pod)).map((each) => this.stop(each)),
    ]);
    const path = resourcePath('apps/v1', 'deployments', this.namespace);
    const [{ metadata, spec, status }] = (await this.plane.client.list(path)).items;
    const counts = [status.replicas, status.updatedReplicas, status.readyReplicas];
    return (
      status.observedGeneration === metadata.generation &&
      [...counts, this.running.length].every((count) => (count ?? 0) === spec.replicas)
    );
  }

  async #start(pod) {
    const { plane, namespace } = this;
    const [container] = pod.spec.containers;
    const address = `127.${randomInt(1, 255)}.${randomInt(1, 255)}.${randomInt(2, 255)}`;
    const root = mkdtempSync(join(plane.folder, 'pod-'));
    const mounts = (container.volumeMounts ?? []).flatMap(({ name, mountPath }) => {
      const volume = pod.spec.volumes.find((each) => each.name === name);
      return volume.projected ? [] : { volume, mountPath, folder: join(root, mountPath) };
    });
    for (const mount of mounts) {
      mkdirSync(mount.folder, { recursive: true });
      for (const [name] of await this.#mount(mount)) {
        symlinkSync(join('..data', name), join(mount.folder, name));
      }
    }
    const fields = { 'metadata.namespace': namespace };
    const env = Object.fromEntries(
      container.env.map(({ name, value, valueFrom }) => [
        name,
        value ?? fields[valueFrom.fieldRef.fieldPath],
      ]),
    );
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
    this.running.push({ pod, daemon, address, portOf, mounts, metrics, metric });
    const body = { status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } };
    const path = `${resourcePath('v1', 'pods', namespace, pod.metadata.name)}/status`;
    await plane.client.request('PATCH', path, { contentType, body });
  }

  async #mount({ volume: { secret, configMap }, folder }) {
    const [kind, name] = secret ? ['secret', secret.secretName] : ['configmap', configMap.name];
    const { data } = await this.plane.client.request('GET', objectPath(kind, this.namespace, name));
    const files = Object.entries(data).map(([key, text]) => [key, secret ? atob(text) : text]);
    project(folder, files);
    return files;
  }

  /** Brings every pod's volumes up to date. */
  async remount() {
    for (const mount of this.running.flatMap(({ mounts }) => mounts)) await this.#mount(mount);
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
    for (const server of this.#servers.splice(0)) server.close();
    for (const socket of this.#sockets) socket.destroy();
    await Promise.all(this.running.splice(0).map(({ daemon }) => daemon.stop('SIGKILL')));
  }
}
