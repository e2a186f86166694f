import { once } from 'node:events';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { waitFor } from '../../dev/cluster/process.js';
import { ENABLED } from '../../src/base/names.js';
import { namespacePath, resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { configMap, KINDS, reading, stampOf, workload } from './objects.js';

let scenes = 0;

export const idOf = ({ kind, metadata }) => `${kind}/${metadata.name}`;

export const pluralOf = (kind) => kind.toLowerCase() + (kind.endsWith('s') ? 'es' : 's');

/** One namespace of a real cluster, with every version of its workloads as a watch saw them. */
export class Scene {
  plane;
  namespace;
  #versions = new Map();
  #closed = new AbortController();
  #ticks = 0;

  static async open(plane, { enabled = true, name = `scene-${++scenes}` } = {}) {
    const scene = Object.assign(new this(), { plane, namespace: name });
    const metadata = { name, labels: enabled ? { [ENABLED]: 'true' } : {} };
    const created = await plane.client.request('POST', namespacePath(), { body: { metadata } });
    for (const kind of KINDS) void scene.#follow(kind, created.metadata.resourceVersion);
    return scene;
  }

  async #follow(kind, resourceVersion) {
    const { signal } = this.#closed;
    const path = resourcePath('apps/v1', `${kind.toLowerCase()}s`, this.namespace);
    while (!signal.aborted) {
      try {
        const options = { query: { resourceVersion }, timeoutMs: 3_600_000, signal };
        for await (const { type, object } of this.plane.client.watch(path, options)) {
          resourceVersion = object.metadata.resourceVersion;
          if (type === 'ADDED') this.#versions.set(idOf(object), [object]);
          if (type === 'MODIFIED') this.#versions.get(idOf(object)).push(object);
        }
      } catch {
        await sleep(100, signal);
      }
    }
  }

  close() {
    this.#closed.abort();
  }

  path({ apiVersion, kind, metadata }, named = true) {
    const name = named ? metadata.name : undefined;
    return resourcePath(apiVersion, pluralOf(kind), this.namespace, name);
  }

  /** Server-side applies the objects in order, and returns the last as stored. */
  async put(...objects) {
    let stored;
    for (const body of objects) {
      stored = await this.plane.client.request('PATCH', this.path(body), {
        query: { fieldManager: 'test', force: true },
        contentType: 'application/apply-patch+yaml',
        body,
      });
    }
    return stored;
  }

  get(object) {
    return this.plane.client.request('GET', this.path(object));
  }

  patch(object, body, subresource = '') {
    const contentType = 'application/merge-patch+json';
    return this.plane.client.request('PATCH', this.path(object) + subresource, {
      contentType,
      body,
    });
  }

  /** Sends a JSON patch that names no field manager, so that the API server records the program's name. */
  async patchAs(program, object, patch) {
    const headers = {
      authorization: `Bearer ${this.plane.token}`,
      'content-type': 'application/json-patch+json',
      'user-agent': `${program}/v1.0.0`,
    };
    const options = { method: 'PATCH', headers, ca: this.plane.authority.cert };
    const sent = request(this.plane.url + this.path(object), options).end(JSON.stringify(patch));
    const [response] = await once(sent, 'response');
    const body = await json(response);
    if (response.statusCode !== 200) throw new Error(body.message);
    return body;
  }

  annotate(object, annotations) {
    return this.patch(object, { metadata: { annotations } });
  }

  delete(object) {
    return this.plane.client.request('DELETE', this.path(object));
  }

  patchNamespace(metadata) {
    const options = { contentType: 'application/merge-patch+json', body: { metadata } };
    return this.plane.client.request('PATCH', namespacePath(this.namespace), options);
  }

  enable(on = true) {
    return this.patchNamespace({ labels: { [ENABLED]: on ? 'true' : null } });
  }

  /** Runs kubectl here. Objects go to its standard input, for `-f -`. */
  kubectl(args, ...items) {
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    return this.plane.kubectl(['-n', this.namespace, ...args], { input });
  }

  async list(apiVersion, resource) {
    return (await this.plane.client.list(resourcePath(apiVersion, resource, this.namespace))).items;
  }

  async events(object, reason) {
    const all = await this.list('v1', 'events');
    const about = ({ kind, name }) => `${kind}/${name}` === idOf(object);
    return all.filter((event) => event.reason === reason && about(event.involvedObject));
  }

  /** Waits for the first Event with that reason. */
  event(object, reason) {
    return waitFor(`a ${reason} Event`, async () => (await this.events(object, reason))[0]);
  }

  /** Every stored version so far. */
  async versions(object) {
    const { resourceVersion } = (await this.get(object)).metadata;
    const seen = () => this.#versions.get(idOf(object)) ?? [];
    const arrived = () =>
      seen().some(({ metadata }) => metadata.resourceVersion === resourceVersion);
    await waitFor('the watch to catch up', arrived);
    return [...seen()];
  }

  /** Each pod template that it has had. */
  async templates(object) {
    const all = (await this.versions(object)).map(({ spec }) => spec.template);
    return all.filter((template, index) => !isDeepStrictEqual(template, all[index - 1]));
  }

  /** How often the stored pod template of each has changed since it was created. */
  rolls(objects) {
    return Promise.all(objects.map(async (each) => (await this.templates(each)).length - 1));
  }

  /** The ReplicaSets or ControllerRevisions that the controller manager has made for each. */
  async revisions(objects) {
    for (const object of objects) {
      await waitFor('the controller manager', async () => {
        const { metadata, status } = await this.get(object);
        return status.observedGeneration === metadata.generation;
      });
    }
    const all = [
      ...(await this.list('apps/v1', 'replicasets')),
      ...(await this.list('apps/v1', 'controllerrevisions')),
    ];
    const owners = all.map(({ metadata }) => metadata.ownerReferences[0]);
    return objects.map((each) => owners.filter((o) => `${o.kind}/${o.name}` === idOf(each)).length);
  }

  /**
   * Returns once the controller has acted on everything so far: it changes a ConfigMap of its own and
   * waits for that roll, twice, so a test of "no roll" doesn't depend on this machine's speed.
   */
  async settled() {
    const annotations = { [ENABLED]: 'true', 'confighash.dev/hold': 'false' };
    for (let round = 0; round < 2; round++) {
      const name = `sentinel-${++this.#ticks}`;
      const options = { ...reading(`configmap/${name}`), annotations, spec: { replicas: 0 } };
      const sentinel = workload('Deployment', name, options);
      const before = stampOf(await this.put(configMap(name, { tick: '1' }), sentinel));
      await this.put(configMap(name, { tick: '2' }));
      await waitFor('the controller', async () => stampOf(await this.get(sentinel)) !== before);
      await this.delete(sentinel);
    }
  }
}
