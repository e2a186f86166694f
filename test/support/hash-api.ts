import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { waitFor } from '../../dev/cluster/process.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';

const RBAC = 'rbac.authorization.k8s.io';
const VIEWER = {
  apiGroups: ['confighash.dev'],
  resources: ['clusters', 'configmaps', 'secrets', 'deployments', 'statefulsets', 'daemonsets'],
  verbs: ['get', 'list', 'watch'],
};

let accounts = 0;

/** A new ServiceAccount with a real token, and these rules in one namespace or in all. */
export async function account(plane, { rules = [VIEWER], namespace, audiences } = {}) {
  const name = `viewer-${++accounts}`;
  const create = (path, body) =>
    plane.client.request('POST', path, { body: { metadata: { name }, ...body } });
  await create(resourcePath('v1', 'serviceaccounts', 'default'));
  await create(resourcePath(`${RBAC}/v1`, 'clusterroles'), { rules });
  const kind = namespace ? 'rolebindings' : 'clusterrolebindings';
  const bindings = resourcePath(`${RBAC}/v1`, kind, namespace);
  await create(bindings, {
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', name, namespace: 'default' }],
  });
  const user = `system:serviceaccount:default:${name}`;
  for (const { apiGroups, resources, verbs, resourceNames } of rules.slice(0, 1)) {
    const [group, resource, verb] = [apiGroups[0], resources[0], verbs[0]];
    const resourceAttributes = { group, resource, verb, namespace, name: resourceNames?.[0] };
    const path = resourcePath('authorization.k8s.io/v1', 'subjectaccessreviews');
    const body = { spec: { user, resourceAttributes } };
    await waitFor('the binding', async () => {
      return (await plane.client.request('POST', path, { body })).status.allowed;
    });
  }
  const remove = (path) => plane.client.request('DELETE', `${path}/${name}`);
  return {
    name,
    token: await plane.tokenFor('default', name, audiences),
    revoke: () => remove(bindings),
    delete: () => remove(resourcePath('v1', 'serviceaccounts', 'default')),
  };
}

/** A caller of one replica's hash API. Paths are sent as they are written. */
export class Caller {
  /** Every header and body that it has received. */
  transcript = '';

  constructor(plane, replica, token) {
    const agent = new Agent({ keepAlive: true, ca: plane.authority.cert });
    Object.assign(this, { agent, port: replica.ports.api, token });
  }

  static async create(cluster, options?) {
    const created = await account(cluster.plane, options);
    return Object.assign(new Caller(cluster.plane, cluster.replica, created.token), {
      account: created,
    });
  }

  send(path, { headers = {}, method = 'GET', body } = {}) {
    const authorization = this.token && { authorization: `Bearer ${this.token}` };
    const { agent, port } = this;
    const options = { host: '127.0.0.1', port, agent, path, method };
    return new Promise((resolve, reject) => {
      request({ ...options, headers: { ...authorization, ...headers } }, resolve)
        .on('error', reject)
        .end(body);
    });
  }

  /** One request, whatever comes of it. */
  async once(path, options?) {
    return this.#read(await this.send(path, options));
  }

  /** Waits out the rate limit. */
  async ask(path, options?) {
    for (;;) {
      const answer = await this.once(path, options);
      if (answer.status !== 429) return answer;
      await sleep(100);
    }
  }

  /** The body of an answer that must be a 200. */
  async get(path) {
    const { status, body } = await this.ask(path);
    if (status !== 200) throw new Error(`${path}: ${JSON.stringify(body)}`);
    return body;
  }

  /** Every item of a list, page by page. */
  async list(path, limit = 500) {
    const items = [];
    for (let next = ''; next !== undefined;) {
      const page = await this.get(`${path}?limit=${limit}&continue=${next}`);
      items.push(...page.items);
      next = page.metadata.continue;
    }
    return items;
  }

  /** Opens a stream, or gives its refusal. */
  async watch(path, query = '') {
    const response = await this.send(`${path}?watch=true${query && `&${query}`}`);
    if (response.statusCode !== 200) return this.#read(response);
    const events = [];
    let [taken, ended] = [0, false];
    createInterface({ input: response })
      .on('line', (line) => {
        this.transcript += line;
        events.push(JSON.parse(line));
      })
      .on('error', () => undefined);
    response.on('close', () => (ended = true));
    return {
      status: 200,
      events,
      next: () => waitFor('an event', () => events[taken] && events[taken++], 60_000),
      ended: () => waitFor('the stream to end', () => ended, 60_000),
      close: () => response.destroy(),
    };
  }

  async #read(response) {
    const body = await text(response);
    this.transcript += `${response.rawHeaders.join('\n')}\n${body}\n`;
    const { statusCode: status, headers } = response;
    return { status, headers, body: body === '' ? undefined : JSON.parse(body) };
  }
}
