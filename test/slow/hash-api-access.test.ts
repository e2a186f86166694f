import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Replica } from '../../dev/cluster/replica.js';
import { startProxy } from '../faults/proxy.js';
import { argoSecret } from '../support/cluster-configs.js';
import { useCluster } from '../support/cluster.js';
import { account, Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import { reading, workload } from '../support/objects.js';

const rule = (resource, verbs, more = {}) => ({
  apiGroups: ['confighash.dev'],
  resources: [resource],
  verbs,
  ...more,
});

needs('control-plane')('access to the hash API', () => {
  const cluster = useCluster({ controllers: false });
  const at = (path, namespace = 'fleet') => `/v1/namespaces/${namespace}/${path}`;
  const as = (token, replica = cluster.replica) => new Caller(cluster.plane, replica, token);
  const statuses = (caller, paths) =>
    Promise.all(paths.map(async (path) => (await caller.ask(path)).status));
  let viewer, proxy;

  beforeAll(async () => {
    for (const name of ['fleet', 'other', 'third']) {
      const scene = await cluster.scene({ name, enabled: false });
      await scene.put(argoSecret('prod'), workload('Deployment', 'web', reading('secret/prod')));
    }
    await cluster.restart([]);
    viewer = await Caller.create(cluster);
    proxy = await startProxy(cluster.plane);
  });
  afterAll(() => proxy?.close());

  test('needs a valid token', async () => {
    const forged = `${viewer.token.slice(0, -8)}AAAAAAAA`;
    for (const token of [undefined, 'nonsense', forged, 'two words']) {
      const { status, headers, body } = await as(token).ask(at('clusters/prod'));
      expect([status, headers['www-authenticate']]).toEqual([401, 'Bearer']);
      expect(body).toMatchObject({ kind: 'Status', reason: 'Unauthorized', code: 401 });
    }
    expect(cluster.replica.daemon.output()).not.toContain(forged);
  });

  test('follows RBAC by verb, namespace, resource and name', async () => {
    const rules = [
      rule('clusters', ['get'], { resourceNames: ['prod'] }),
      rule('deployments', ['list']),
    ];
    const caller = await Caller.create(cluster, { rules, namespace: 'fleet' });
    expect(await statuses(caller, [at('clusters/prod'), at('deployments')])).toEqual([200, 200]);
    const refused = [
      at('clusters/else'),
      at('clusters/prod', 'other'),
      at('clusters'),
      '/v1/clusters',
      at('secrets/prod'),
      at('deployments/web'),
      at('deployments?watch=true'),
      at('statefulsets'),
    ];
    expect(await statuses(caller, refused)).toEqual(refused.map(() => 403));
  });

  test("follows a caller's groups", async () => {
    expect((await as(cluster.plane.serverToken).ask(at('secrets/prod'))).status).toBe(200);
  });

  test('a viewer cannot read Secrets, and a reader of Secrets is no viewer', async () => {
    const kubeconfig = cluster.plane.writeKubeconfig('viewer', viewer.token);
    const args = [`--kubeconfig=${kubeconfig}`, '-n', 'fleet', 'get', 'secret', 'prod'];
    await expect(cluster.plane.kubectl(args)).rejects.toThrow(/Forbidden/);
    expect((await viewer.ask(at('secrets/prod'))).status).toBe(200);
    const rules = [rule('secrets', ['get'], { apiGroups: [''] })];
    const reader = await Caller.create(cluster, { rules });
    expect((await reader.ask(at('secrets/prod'))).status).toBe(403);
  });

  test('a refusal is the same whether or not the object exists, and reads nothing', async () => {
    const caller = await Caller.create(cluster, { rules: [] });
    const reads = () => cluster.requests().filter(({ verb }) => verb === 'get');
    const ofThird = () => reads().filter(({ objectRef }) => objectRef?.namespace === 'third');
    const [present, absent] = [
      await caller.ask(at('clusters/prod', 'third')),
      await caller.ask(at('clusters/none', 'third')),
    ].map(({ status, body, headers }) => ({ status, body, headers: { ...headers, date: '' } }));
    expect([present.status, present]).toEqual([403, absent]);
    expect(ofThird()).toEqual([]);
    expect((await viewer.ask(at('clusters/none', 'third'))).status).toBe(404);
    expect(ofThird()).toHaveLength(1);
  });

  test('a stream ends when its binding or its ServiceAccount goes', async () => {
    const callers = [await Caller.create(cluster), await Caller.create(cluster), viewer];
    const [unbound, deleted, kept] = await Promise.all(callers.map((c) => c.watch(at('clusters'))));
    await callers[0].account.revoke();
    await callers[1].account.delete();
    await Promise.all([unbound.ended(), deleted.ended()]);
    const last = ({ events }) => [events.at(-1).type, events.at(-1).object.code];
    expect([unbound, deleted, kept].map(last)).toEqual([
      ['ERROR', 403],
      ['ERROR', 401],
      ['ADDED', undefined],
    ]);
    kept.close();
  });

  test('with --api-audiences it takes only tokens for those, and without it none of them', async () => {
    const replica = await Replica.start(cluster.plane, { args: ['--api-audiences=a,confighash'] });
    const tokens = [
      (await account(cluster.plane, { audiences: ['confighash'] })).token,
      (await account(cluster.plane, { audiences: ['vault'] })).token,
      viewer.token,
      cluster.plane.serverToken,
    ];
    const asked = (target) =>
      Promise.all(tokens.map(async (t) => (await as(t, target).ask(at('clusters'))).status));
    expect(await asked(replica)).toEqual([200, 401, 401, 401]);
    expect(await asked(cluster.replica)).toEqual([401, 401, 200, 200]);
    await replica.daemon.stop();
  });

  test('with --namespaces it reads nowhere else', async () => {
    const kubeconfig = cluster.plane.writeKubeconfig('some', cluster.plane.serverToken, proxy.url);
    const sent = [];
    proxy.onRequest = (line) => sent.push(line);
    const args = ['--namespaces=other,fleet'];
    const replica = await Replica.start(cluster.plane, { args, kubeconfig });
    const caller = as(viewer.token, replica);
    const items = await caller.list('/v1/clusters', 1);
    expect(items.map(({ namespace }) => namespace)).toEqual(['fleet', 'other']);
    const stream = await caller.watch('/v1/clusters');
    expect([(await stream.next()).object, (await stream.next()).object]).toEqual(items);
    for (const path of ['clusters', 'secrets/prod', 'deployments?watch=true']) {
      expect((await caller.ask(at(path, 'third'))).body.message).toMatch(/--namespaces/);
    }
    expect(sent.filter((line) => /third|v1\/secrets/.test(line))).toEqual([]);
    await replica.daemon.stop();
  });

  test('fails closed, streams too, and recovers', async () => {
    const kubeconfig = cluster.plane.writeKubeconfig('cut', cluster.plane.serverToken, proxy.url);
    const replica = await Replica.start(cluster.plane, { kubeconfig });
    const stream = await as(viewer.token, replica).watch(at('clusters'));
    const fresh = as((await account(cluster.plane)).token, replica);
    for (const mode of [500, 'cut']) {
      proxy.mode = mode;
      const { status, headers } = await fresh.ask(at('clusters/prod'));
      expect([status, headers['retry-after']]).toEqual([503, '1']);
    }
    await stream.ended();
    expect(stream.events.at(-1)).toMatchObject({ type: 'ERROR', object: { code: 503 } });
    proxy.mode = 'ok';
    expect((await fresh.ask(at('clusters/prod'))).status).toBe(200);
    await replica.daemon.stop();
  });

  test('--disable-api leaves the port closed, and its variable can say false', async () => {
    const off = await Replica.start(cluster.plane, { args: ['--disable-api'] });
    await expect(as(viewer.token, off).once('/v1/clusters')).rejects.toThrow(/ECONNREFUSED/);
    const on = await Replica.start(cluster.plane, { env: { CONFIGHASH_DISABLE_API: 'false' } });
    expect((await as(viewer.token, on).once('/v1/clusters')).status).toBe(200);
    await Promise.all([off.daemon.stop(), on.daemon.stop()]);
  });
});
