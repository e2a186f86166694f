import { randomBytes } from 'node:crypto';
import { chmodSync } from 'node:fs';
import { beforeAll, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { waitFor } from '../../dev/cluster/process.js';
import { OWN_NAMESPACE, Replica } from '../../dev/cluster/replica.js';
import { objectPath } from '../../src/kube/client/paths.js';
import {
  argoConfig,
  argoSecret,
  changed,
  kubeCluster,
  kubeconfig,
  kubeSecret,
  kubeUser,
  leavesOf,
} from '../support/cluster-configs.js';
import { useCluster } from '../support/cluster.js';
import { Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import {
  allOf,
  base64,
  configMap,
  eachKind,
  reading,
  secret,
  stampOf,
  workload,
} from '../support/objects.js';

needs('control-plane')('the hash API', () => {
  const cluster = useCluster({ serve: ['--log-level=debug'], controllers: false });
  let caller;
  beforeAll(async () => (caller = await Caller.create(cluster)));

  /** A namespace, with `at` for its routes and `hash` to store a cluster Secret and ask for it. */
  async function open(enabled = false) {
    const scene = await cluster.scene({ enabled });
    const at = (path) => `/v1/namespaces/${scene.namespace}/${path}`;
    const hash = async (object) => {
      await scene.put(object);
      return caller.get(at(`clusters/${object.metadata.name}`));
    };
    return { scene, at, hash };
  }

  /** Which hashes differ. */
  const moved = (a, b) =>
    [
      a.configHash !== b.configHash && 'config',
      a.scopeHash !== b.scopeHash && 'scope',
      a.parts.connection !== b.parts.connection && 'connection',
      a.parts.credentials !== b.parts.credentials && 'credentials',
    ].filter(Boolean);

  describe('clusters', () => {
    test('every field of an Argo CD config moves the hash and one of its parts', async () => {
      const { scene, hash } = await open();
      const before = await hash(argoSecret('prod'));
      expect(before).toEqual({
        namespace: scene.namespace,
        name: 'prod',
        format: 'argocd',
        server: 'https://prod.example.com:6443',
        configHash: expect.any(String),
        scopeHash: expect.any(String),
        parts: { connection: expect.any(String), credentials: expect.any(String) },
        keyId: expect.any(String),
      });
      const isConnection = /insecure|serverName|caData|disableCompression|proxyUrl|unknown/;
      for (const path of leavesOf(argoConfig())) {
        const after = await hash(argoSecret('prod', changed(argoConfig(), path)));
        const part = isConnection.test(path.join()) ? 'connection' : 'credentials';
        expect([path, moved(before, after)]).toEqual([path, ['config', part]]);
      }
      const withData = async (data) =>
        moved(before, await hash(argoSecret('prod', undefined, data)));
      expect(await withData({ server: 'https://b.example.com' })).toEqual(['config', 'connection']);
      expect(await withData({ name: 'renamed' })).toEqual(['config']);
      expect(await withData({ namespaces: 'a' })).toEqual(['scope']);
    });

    test("every field of a kubeconfig's current user and cluster moves the hash", async () => {
      const { hash } = await open();
      const before = await hash(kubeSecret('prod'));
      const parts = { cluster: kubeCluster(), user: kubeUser() };
      for (const path of leavesOf(parts)) {
        const after = await hash(kubeSecret('prod', kubeconfig(changed(parts, path))));
        const part = path[0] === 'cluster' ? 'connection' : 'credentials';
        expect([path, moved(before, after)]).toEqual([path, ['config', part]]);
      }
    });

    test('reformatting, a refresh annotation and an unrelated context move nothing', async () => {
      const { hash } = await open();
      const reordered = Object.fromEntries(Object.entries(argoConfig()).reverse());
      const annotations = { 'argocd.argoproj.io/refresh': '2030-01-01T00:00:00Z' };
      const server = 'https://prod.example.com:6443//';
      const argo = await hash(argoSecret('argo'));
      const text = JSON.stringify(reordered, null, '\t');
      expect(await hash(argoSecret('argo', text, { server }, { annotations }))).toEqual(argo);

      const kube = await hash(kubeSecret('kube'));
      for (const config of [
        `\ufeff${stringify(kubeconfig()).replaceAll('\n', '\r\n')}`,
        JSON.stringify(kubeconfig()),
        changed(kubeconfig(), ['users', 0, 'user', 'token']),
        changed(kubeconfig(), ['contexts', 0, 'context', 'cluster']),
      ]) {
        expect(await hash(kubeSecret('kube', config))).toEqual(kube);
      }
    });

    test('kubectl edit shows in the next answer and the next list', async () => {
      const { scene, at, hash } = await open();
      const before = await hash(argoSecret('prod', { bearerToken: 'old' }));
      await caller.list(at('clusters'));
      const [from, to] = ['old', 'new'].map((bearerToken) =>
        base64(JSON.stringify({ bearerToken })),
      );
      const script = `#!/bin/sh\nsed 's|${from}|${to}|' "$1" > "$1.new" && mv "$1.new" "$1"\n`;
      const editor = cluster.plane.write('editor', script);
      chmodSync(editor, 0o700);
      const args = ['-n', scene.namespace, 'edit', 'secret', 'prod'];
      await cluster.plane.kubectl(args, { env: { KUBE_EDITOR: editor } });
      const [listed] = await caller.list(at('clusters'));
      expect(moved(before, listed)).toEqual(['config', 'credentials']);
      expect(await caller.get(at('clusters/prod'))).toEqual(listed);
    });

    test('lists find each kind of cluster Secret, broken ones too, and page', async () => {
      const { scene, at } = await open();
      const byName = ['value', 'value.yaml', 'kubeconfig', 'config'].map((key) =>
        kubeSecret(`flux-${key}`.replace(/-kubeconfig$/, '-k'), undefined, key, {}),
      );
      await scene.put(
        argoSecret('argo'),
        argoSecret('broken', '{"bearerToken":'),
        kubeSecret('capi-kubeconfig', undefined, 'value', {}),
        secret('decoy-kubeconfig', { note: 'x' }),
        ...byName,
        ...Array.from({ length: 60 }, (_, index) => secret(`filler-${index}`, { a: 'b' })),
        kubeSecret('istio', undefined, 'east', { 'istio/multiCluster': 'true' }),
        kubeSecret('marked', undefined, 'admin.conf'),
      );
      const items = await caller.list(at('clusters'));
      expect(items.map(({ name, format, error }) => [name, format, error])).toEqual([
        ['argo', 'argocd', undefined],
        ['broken', 'argocd', 'the config is not valid JSON'],
        ['capi-kubeconfig', 'kubeconfig', undefined],
        ['istio', 'kubeconfig', undefined],
        ['marked', 'kubeconfig', undefined],
      ]);
      expect((await caller.get(at('clusters?limit=2'))).items).toEqual(items.slice(0, 2));
      expect(await caller.list(at('clusters'), 2)).toEqual(items);
      const everywhere = await caller.list('/v1/clusters', 3);
      expect(everywhere.filter(({ namespace }) => namespace === scene.namespace)).toEqual(items);
      for (const { metadata } of byName) {
        expect((await caller.get(at(`clusters/${metadata.name}`))).parts).toBeDefined();
      }
      expect((await caller.ask(at('clusters/filler-1'))).body).toMatchObject({ code: 404 });
    });
  });

  test('a ConfigMap or Secret is hashed by its data alone', async () => {
    const { scene, at } = await open();
    for (const [build, resource] of [
      [configMap, 'configmaps'],
      [secret, 'secrets'],
    ]) {
      const hash = async (...args) => {
        await scene.put(build('app', ...args));
        return (await caller.get(at(`${resource}/app`))).configHash;
      };
      const first = await hash({ a: '1', b: '' });
      const others = [await hash({ a: '2', b: '' }), await hash({ a: '1' }), await hash({})];
      expect(new Set([first, ...others]).size).toBe(4);
      expect(await hash({ b: '', a: '1' }, { labels: { new: 'label' } })).toBe(first);
    }
  });

  test('every answer has an ETag, which holds until a hash changes', async () => {
    const { scene, at } = await open(true);
    await scene.put(argoSecret('prod'), workload('Deployment', 'web', reading('secret/prod')));
    const paths = ['clusters', 'clusters/prod', 'secrets/prod', 'deployments', 'deployments/web'];
    const tags = await Promise.all(paths.map(async (p) => (await caller.ask(at(p))).headers.etag));
    const statuses = () =>
      Promise.all(
        paths.map(async (path, index) => {
          const headers = { 'if-none-match': `"other", W/${tags[index]}` };
          return (await caller.ask(at(path), { headers })).status;
        }),
      );
    await scene.annotate(argoSecret('prod'), { note: 'x' });
    expect(await statuses()).toEqual(paths.map(() => 304));
    await scene.put(argoSecret('prod', { bearerToken: 'new' }));
    expect(await statuses()).toEqual(paths.map(() => 200));
  });

  describe('workloads', () => {
    test('the hash is the stamp, and the state follows a held change', async () => {
      const { scene, at } = await open(true);
      const annotations = {
        'confighash.dev/hold': 'true',
        'confighash.dev/ignore-sources': 'configmap/ca',
      };
      const options = { ...reading('secret/db', 'configmap/app', 'configmap/ca'), annotations };
      await scene.put(secret('db', { p: '1' }), configMap('app', { a: '1' }));
      for (const object of eachKind('web', options)) {
        const stored = await scene.put(object);
        const resource = `${object.kind.toLowerCase()}s`;
        const expected = {
          namespace: scene.namespace,
          name: 'web',
          configHash: stampOf(stored),
          state: 'current',
          sources: [
            { kind: 'configmap', name: 'app', state: 'current' },
            { kind: 'configmap', name: 'ca', state: 'ignored' },
            { kind: 'secret', name: 'db', state: 'current' },
          ],
          pods: { total: 0, current: 0, stale: 0 },
          rollout: 'rolling',
          verified: true,
          keyId: expect.any(String),
        };
        expect(await caller.get(at(`${resource}/web`))).toEqual(expected);
        expect(await caller.list(at(resource))).toEqual([expected]);
      }
      await scene.put(secret('db', { p: '2' }));
      const held = await caller.get(at('deployments/web'));
      expect([held.state, held.sources[2].state]).toEqual(['waiting', 'changed']);
      const web = workload('Deployment', 'web');
      await scene.annotate(web, { 'confighash.dev/hold': null });
      await waitFor('the roll', async () => stampOf(await scene.get(web)) === held.configHash);
      await scene.delete(secret('db', {}));
      const { state, sources } = await caller.get(at('deployments/web'));
      expect([state, sources[2].state]).toEqual(['missing', 'missing']);
    });

    test('a source with many keys, some binary, gives the stamp too', async () => {
      const { scene, at } = await open(true);
      const keys = (prefix, value) =>
        Object.fromEntries(Array.from({ length: 600 }, (_, index) => [prefix + index, value]));
      await scene.put({ ...configMap('big', keys('t', 'x')), binaryData: keys('b', 'AAE=') });
      const volumes = [{ name: 'big', configMap: { name: 'big' } }];
      const options = { envFrom: [allOf('configmap/big')], volumes };
      const stored = await scene.put(workload('Deployment', 'web', options));
      expect((await caller.get(at('deployments/web'))).configHash).toBe(stampOf(stored));
    });

    test('a namespace need not be enabled, and no workload fails a list', async () => {
      const { scene, at } = await open();
      const many = Array.from({ length: 1001 }, (_, index) => `secret/s${index}`);
      await scene.put(
        secret('db', { p: '1' }),
        workload('Deployment', 'bare'),
        workload('Deployment', 'many', reading(...many)),
        workload('Deployment', 'web', reading('secret/db')),
      );
      const items = await caller.list(at('deployments'), 2);
      expect(items.map(({ state, configHash, sources }) => [state, configHash, sources])).toEqual([
        ['left-out', undefined, []],
        ['left-out', undefined, []],
        ['left-out', expect.any(String), [{ kind: 'secret', name: 'db', state: 'unrecorded' }]],
      ]);
    });
  });

  describe('streams', () => {
    const brief = ({ type, object }) => `${type} ${object.name}`;

    test('begin with the current state, and speak only when a hash changes', async () => {
      const { scene, at } = await open();
      await scene.put(argoSecret('a'), kubeSecret('b'));
      const stream = await caller.watch(at('clusters'));
      const initial = [await stream.next(), await stream.next()];
      const listed = await caller.list(at('clusters'));
      expect(initial).toEqual(listed.map((object) => ({ type: 'ADDED', object })));

      await scene.annotate(argoSecret('a'), { 'argocd.argoproj.io/refresh': 'now' });
      await scene.put(kubeSecret('b', JSON.stringify(kubeconfig())), secret('other', { a: '1' }));
      await scene.put(argoSecret('c'));
      expect(brief(await stream.next())).toBe('ADDED c');
      await scene.put(argoSecret('a', { bearerToken: 'new' }));
      const { object } = await stream.next();
      expect(object).toEqual(await caller.get(at('clusters/a')));
      await scene.delete(argoSecret('c'));
      await stream.next();
      await scene.put(kubeSecret('b', undefined, 'value', {}));
      await stream.next();
      const later = stream.events.slice(2).map(brief);
      expect(later).toEqual(['ADDED c', 'MODIFIED a', 'DELETED c', 'DELETED b']);
      stream.close();
    });

    test('a workload speaks when its source changes, and when its namespace is enabled', async () => {
      const { scene, at } = await open();
      const web = workload('Deployment', 'web', reading('secret/db'));
      await scene.put(secret('db', { p: '1' }), web);
      const stream = await caller.watch(at('deployments'));
      const first = await stream.next();
      await scene.patch(web, { spec: { replicas: 3 } });
      await scene.put(secret('db', { p: '2' }));
      const second = await stream.next();
      expect(second.object).toEqual(await caller.get(at('deployments/web')));
      expect(second.object.configHash).not.toBe(first.object.configHash);
      await scene.enable();
      await waitFor('adoption', () => stream.events.at(-1).object.state === 'current');
      await scene.delete(web);
      await waitFor('the deletion', () => stream.events.at(-1).type === 'DELETED');
      stream.close();
    });

    test('share their watches, and hold none once they are closed', async () => {
      const { scene, at } = await open();
      const gauge = (name) => cluster.replica.metric(`confighash_api_${name} `);
      await waitFor('earlier streams to close', async () => (await gauge('streams')) === 0);
      const other = await Caller.create(cluster);
      const streams = await Promise.all(
        [caller, other].flatMap((each) =>
          ['clusters', 'clusters', 'deployments', 'daemonsets'].map((r) => each.watch(at(r))),
        ),
      );
      const watched = () =>
        cluster
          .requests()
          .filter((r) => r.verb === 'watch' && r.objectRef.namespace === scene.namespace)
          .map(({ objectRef }) => objectRef.resource);
      await waitFor('the watches', () => watched().length >= 4);
      expect(watched().sort()).toEqual(['configmaps', 'daemonsets', 'deployments', 'secrets']);
      expect([await gauge('streams'), await gauge('upstream_watches')]).toEqual([8, 4]);
      for (const stream of streams) stream.close();
      await waitFor('the watches to end', async () => (await gauge('upstream_watches')) === 0);
      expect(await gauge('streams')).toBe(0);
    });
  });

  test('a marker in any position reaches no response, header, log or metric', async () => {
    const { scene, at } = await open();
    const marker = 'zqmarkerqz';
    const plant = (value) => leavesOf(value).map((path) => changed(value, path, () => marker));
    const servers = [
      `https://${marker}@a.example.com`,
      `https://u:${marker}@a.example.com`,
      `https://${marker}/x@a.example.com`,
      `https://a.example.com/${marker}?${marker}#${marker}`,
      `${marker}://a.example.com`,
      marker,
    ];
    const json = JSON.stringify({ ...argoConfig(), [marker]: marker });
    const yaml = stringify(kubeconfig({ user: { token: marker, [marker]: marker } }));
    const syntax = [`"${marker}`, `*${marker} `, `!${marker} `, `\n%${marker}\n`, `\t${marker}: [`];
    const breaks = fc.sample(fc.tuple(fc.nat(), fc.constantFrom(...syntax), fc.boolean()), {
      seed: 4,
      numRuns: 40,
    });
    const broken = (text) =>
      breaks.map(([place, insert, cut]) => {
        const index = place % text.length;
        return text.slice(0, index) + insert + (cut ? '' : text.slice(index));
      });
    const keys = ['name', 'namespaces', 'project', 'shard', 'clusterResources', marker];
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': json };
    const objects = [
      ...[...plant(argoConfig()), ...broken(json)].map((config) => argoSecret('', config)),
      ...[...plant(kubeconfig()), ...broken(yaml)].map((config) => kubeSecret('', config)),
      ...servers.map((server) => argoSecret('', undefined, { server })),
      ...servers.map((server) => kubeSecret('', kubeconfig({ cluster: { server } }))),
      ...keys.map((key) => argoSecret('', json, { [key]: marker }, { annotations })),
      kubeSecret('', kubeconfig({ namespace: marker }), marker),
    ].map((each, index) => ({ ...each, metadata: { ...each.metadata, name: `c${index}` } }));

    const viewer = await Caller.create(cluster);
    const stream = await viewer.watch(at('clusters'));
    await scene.put(...objects);
    for (const { metadata } of objects) await viewer.get(at(`clusters/${metadata.name}`));
    await viewer.get(at('secrets/c0'));
    const items = await viewer.list(at('clusters'));
    await waitFor('every event', () => stream.events.length === objects.length);
    stream.close();
    expect(items).toHaveLength(objects.length);
    expect(items.filter(({ error }) => error).length).toBeGreaterThan(40);
    expect(items.filter(({ error }) => !error).length).toBeGreaterThan(60);

    const { replica } = cluster;
    const seen = viewer.transcript + replica.daemon.output() + (await replica.metrics());
    // Base64 has three forms of a text, by where it starts.
    const encoded = ['', 'x', 'xx'].map((lead) => base64(lead + marker).slice(4, 12));
    for (const text of [marker, ...encoded, viewer.token]) expect(seen).not.toContain(text);
  });

  test('two replicas agree, on pages too, and follow a new key', async () => {
    const { scene, at } = await open();
    await scene.put(
      argoSecret('a'),
      kubeSecret('b'),
      workload('Deployment', 'w', reading('secret/a')),
    );
    const replica = await Replica.start(cluster.plane);
    const second = new Caller(cluster.plane, replica, caller.token);
    const { metadata } = await caller.get(at('clusters?limit=1'));
    const paths = [
      'clusters',
      `clusters?continue=${metadata.continue}`,
      'secrets/a',
      'deployments',
    ];
    const answers = (each) =>
      Promise.all(paths.map((path) => each.ask(at(path)).then((a) => [a.body, a.headers.etag])));
    expect(await answers(second)).toEqual(await answers(caller));

    const stream = await second.watch(at('clusters'));
    const [{ object: before }] = [await stream.next(), await stream.next()];
    await cluster.plane.client.request(
      'PATCH',
      objectPath('secret', OWN_NAMESPACE, 'confighash-key'),
      {
        contentType: 'application/merge-patch+json',
        body: { data: { key: randomBytes(32).toString('base64') } },
      },
    );
    const [{ object: after }] = [await stream.next(), await stream.next()];
    expect([after.keyId, after.configHash]).not.toContain(before.keyId);
    expect(after.configHash).not.toBe(before.configHash);
    const asked = () => caller.get(at('clusters/a'));
    await waitFor('the first replica', async () => (await asked()).keyId === after.keyId);
    expect(await asked()).toEqual(after);

    expect(await replica.daemon.stop()).toBe(0);
    expect(await stream.next()).toMatchObject({ type: 'ERROR', object: { code: 503 } });
  });
});
