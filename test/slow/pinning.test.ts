import { beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { HOLD, PIN, PINNED, PINS, SNAPSHOT_ABSENT } from '../../src/base/names.js';
import { sleep } from '../../src/support/time.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import {
  allOf,
  base64,
  configMap,
  KINDS,
  keyOf,
  reading,
  secret,
  snapshotIn,
} from '../support/objects.js';
import { config, pinned, pinnedScene } from '../support/pinned.js';
import { startWebhook } from '../support/policy.js';
import { copy as copyOf } from '../support/world.js';

needs('control-plane', 'helm3')('pins and snapshots', () => {
  const cluster = useCluster({ own: true, moreControllers: ['resourcequota'] });
  const serve = (values = { pinning: ['configmaps'] }) =>
    serveAsChart(cluster, values, '--snapshot-grace=2s');
  beforeAll(() => serve());
  const open = (...objects) => pinnedScene(cluster, ...objects);
  const namesOf = async (scene) =>
    (await scene.snapshots()).map(({ metadata }) => metadata.name).sort();

  test('every form of reference in every container reads a snapshot, and the workload keeps its own', async () => {
    const web = pinned('Deployment', 'web', {
      env: [keyOf('configmap/keys', 'a')],
      envFrom: [
        allOf('configmap/app'),
        allOf('configmap/absent', true),
        allOf('secret/db'),
        allOf('configmap/hot'),
      ],
      volumes: [
        { name: 'whole', configMap: { name: 'files' } },
        {
          name: 'mixed',
          projected: {
            sources: [{ configMap: { name: 'keys', items: [{ key: 'b', path: 'b' }] } }],
          },
        },
      ],
      volumeMounts: [
        { name: 'whole', mountPath: '/blob', subPath: 'blob' },
        { name: 'mixed', mountPath: '/mixed' },
      ],
      annotations: { 'confighash.dev/ignore-sources': 'configmap/hot:level' },
    });
    web.spec.template.spec.initContainers = [
      { name: 'init', image: 'app', env: [keyOf('configmap/keys', 'c')] },
    ];
    const scene = await open(
      configMap(
        'keys',
        { a: '1', b: '2', c: '3', unread: '4' },
        { labels: { owner: 'git' }, annotations: { tracked: 'yes' } },
      ),
      { ...configMap('files', { unread: '' }), binaryData: { blob: base64([0, 255]) } },
      configMap('hot', { level: 'info' }),
      secret('db', { p: '1' }),
      web,
    );
    const stored = await scene.get(web);
    const [pod] = await scene.pods();
    const redirected = ['keys', 'app', 'absent', 'files'].reduce(
      (text, name) => text.replaceAll(`"name":"${name}"`, `"name":"${snapshotIn(stored, name)}"`),
      JSON.stringify(stored.spec.template.spec),
    );
    const { containers, initContainers, volumes } = JSON.parse(redirected);
    expect(stored.spec.template.spec).toMatchObject(copyOf(web.spec.template.spec));
    expect(pod.spec.containers[0]).toMatchObject({
      env: containers[0].env,
      envFrom: containers[0].envFrom,
    });
    expect(pod.spec.initContainers[0].env).toEqual(initContainers[0].env);
    expect(pod.spec.volumes.slice(0, 2)).toEqual(volumes);
    expect(pod.metadata.annotations[PINNED]).toBe('true');

    const copy = (name) => scene.get(configMap(snapshotIn(stored, name), {}));
    const keys = await copy('keys');
    expect(keys).toMatchObject({
      immutable: true,
      metadata: { ownerReferences: [{ uid: stored.metadata.uid }] },
    });
    expect(keys.data).toEqual({ a: '1', b: '2', c: '3' });
    expect(JSON.stringify([keys.metadata.labels, keys.metadata.annotations])).not.toMatch(
      /git|tracked/,
    );
    expect(await copy('files')).toMatchObject({ binaryData: { blob: base64([0, 255]) } });
    expect(await scene.snapshots()).toHaveLength(4);

    await scene.annotate(web, { [HOLD]: 'true' });
    await scene.put(configMap('absent', { late: '1' }));
    await scene.deletePod(pod);
    await scene.until('one one');
    for (const { spec } of await scene.pods())
      expect(spec.containers[0].envFrom).toEqual(containers[0].envFrom);
    expect(await copy('absent')).toMatchObject({
      metadata: { annotations: { [SNAPSHOT_ABSENT]: 'true' } },
    });
  });

  test('a held workload of any kind replaces a lost pod with the old value', async () => {
    const apps = KINDS.map((kind) =>
      pinned(kind, kind.toLowerCase(), { annotations: { [HOLD]: 'true' } }),
    );
    const scene = await open(...apps);
    await scene.put(config('two'));
    await scene.settled();
    for (const pod of await scene.pods()) await scene.deletePod(pod);
    await scene.until('one one one one one');
    for (const app of apps) await scene.annotate(app, { [HOLD]: null });
    expect(await scene.run('wait configmap/app')).toMatchObject({ code: 0 });
    expect(await scene.values()).toBe('two two two two two');
    expect(await scene.rolls(apps)).toEqual([1, 1, 1]);
  });

  test('a container that another webhook injects is left alone', async () => {
    const sidecar = { name: 'sidecar', image: 'proxy', ...reading('configmap/app') };
    const stop = await startWebhook(
      cluster.plane,
      { name: 'a-mesh', label: 'mesh', forPods: true },
      () => [{ op: 'add', path: '/spec/containers/-', value: sidecar }],
    );
    const scene = await open();
    await scene.patchNamespace({ labels: { mesh: 'true' } });
    await sleep(1500);
    const stored = await scene.put(
      pinned('Deployment', 'web', { env: [keyOf('configmap/app', 'value')], envFrom: undefined }),
    );
    const { spec } = await waitFor('a pod', async () => (await scene.pods())[0]);
    stop();
    expect(spec.containers[0].env[0].valueFrom.configMapKeyRef.name).toBe(snapshotIn(stored));
    expect(spec.containers[1]).toMatchObject(copyOf(sidecar));
  });

  test('a forged pin makes no snapshot, and points the pod at nothing else', async () => {
    const web = pinned('Deployment', 'web');
    const scene = await open(configMap('other', { value: 'private' }), web);
    const { metadata, spec } = (await scene.get(web)).spec.template;
    const pins = JSON.parse(metadata.annotations[PINS]);
    const forgeries = [
      { ...pins, sources: { 'configmap/app': 'other' } },
      { ...pins, sources: { 'configmap/app': 'app-000000000000' } },
      { ...pins, of: 'Deployment/absent' },
      { ...pins, sources: { 'secret/db': 'other' } },
      'no pins',
    ];
    for (const [index, forged] of forgeries.entries()) {
      const annotations = {
        ...metadata.annotations,
        [PINS]: JSON.stringify(forged),
        [PINNED]: 'true',
      };
      const pod = await scene.put({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: `forged-${index}`, annotations },
        spec,
      });
      expect(pod.spec.containers[0].envFrom).toEqual(spec.containers[0].envFrom);
      if (index > 0) expect(pod.metadata.annotations[PINNED]).toBeUndefined();
    }
    expect(await scene.snapshots()).toHaveLength(1);
  });

  test('a pod without pins never reaches the webhook', async () => {
    const scene = await open();
    const before = await cluster.replica.metric('confighash_admissions_total');
    await scene.put({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'plain' },
      spec: { containers: [{ name: 'a', image: 'a' }] },
    });
    expect(await cluster.replica.metric('confighash_admissions_total')).toBe(before);
  });

  test('with no quota left, pods start on the live source, and status, doctor and an Event say so', async () => {
    const scene = await open();
    await scene.kubectl(['create', 'quota', 'tight', '--hard=configmaps=1']);
    await waitFor(
      'the quota',
      async () => (await scene.list('v1', 'resourcequotas'))[0].status.used,
    );
    const web = pinned('Deployment', 'web');
    await scene.put(web);
    await scene.until('one one');
    expect((await scene.event(web, 'SnapshotFailed')).message).toMatch(/exceeded quota/);
    await scene.event(web, 'PodUnpinned');
    expect((await scene.json('status')).items[0].unpinnedPods).toHaveLength(2);
    expect((await scene.run('doctor')).stdout).toMatch(
      /pinning +warning +the quota .* leaves no room/,
    );

    await scene.kubectl(['delete', 'quota', 'tight']);
    await waitFor('the snapshot', async () => (await scene.snapshots()).length === 1, 60_000);
  });

  test('while the webhook is down, a deploy that reads another key starts on the live config', async () => {
    const reads = (key) =>
      pinned('Deployment', 'web', {
        env: [keyOf('configmap/app', key)],
        envFrom: undefined,
        annotations: { [HOLD]: 'true' },
      });
    const scene = await open(configMap('app', { value: 'one', more: 'x' }), reads('value'));
    await cluster.replica.daemon.stop();
    await scene.put(reads('more'));
    await scene.revisions([reads('more')]);
    await serve();
    await scene.kubectl(['rollout', 'status', 'deploy/web']);
    for (const pod of await scene.pods()) await scene.deletePod(pod);
    await scene.until('x x', 'web', ['more']);
    await scene.settled();
    for (const { spec } of await scene.pods())
      expect(spec.containers[0].env[0].valueFrom.configMapKeyRef).toEqual({
        name: 'app',
        key: 'more',
      });
    expect((await scene.run('why deploy/web')).stdout).toContain('its pins are void');
  });

  test('a snapshot stays while a terminating or cloned pod names it, and goes after', async () => {
    const web = pinned('Deployment', 'web', { spec: { revisionHistoryLimit: 0, replicas: 1 } });
    const scene = await open(web);
    const change = async (value) => {
      await scene.put(config(value));
      await waitFor('the roll', async () => (await scene.values('web')).includes(value));
      await scene.kubectl(['rollout', 'status', 'deploy/web']);
      return snapshotIn(await scene.get(web));
    };
    const [[first], [lingering]] = [await namesOf(scene), await scene.pods()];
    const release = scene.linger(lingering);
    const second = await change('two');
    const { spec } = (await scene.pods()).find(({ metadata }) => !metadata.deletionTimestamp);
    const clone = await scene.put({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'clone' },
      spec,
    });
    const [unneeded, ...kept] = [await change('three'), await change('four'), await change('five')];

    const only = (names) =>
      waitFor('pruning', async () => String(await namesOf(scene)) === String(names.toSorted()));
    expect(kept).not.toContain(unneeded);
    await only([first, second, ...kept]);
    release();
    await scene.deletePod(clone);
    await only(kept);
    expect(cluster.replica.daemon.output()).not.toContain('cannot prune');
  });

  test('snapshots are no sources, get an owner after a restore, and go with their workload', async () => {
    const web = pinned('Deployment', 'web');
    const scene = await open(web);
    const [snapshot] = await scene.snapshots();
    const reader = pinned('Deployment', 'reader', reading(`configmap/${snapshot.metadata.name}`));
    await scene.put(reader);
    expect((await scene.json('why deploy/reader')).sources).toMatchObject([
      { state: 'ignored', reason: 'a snapshot' },
    ]);
    await scene.delete(reader);

    await scene.patch(configMap(snapshot.metadata.name, {}), {
      metadata: { ownerReferences: null },
    });
    await waitFor('an owner', async () => (await scene.snapshots())[0].metadata.ownerReferences);
    await cluster.replica.daemon.stop();
    await scene.delete(web);
    await waitFor(
      'the garbage collector',
      async () => (await scene.snapshots()).length === 0,
      60_000,
    );
    await serve();
  });

  test('turning the annotation or the flag on or off restarts nothing and breaks no pod', async () => {
    const [web, late] = [
      pinned('Deployment', 'web'),
      pinned('Deployment', 'late', { annotations: { [PIN]: 'false' } }),
    ];
    const idle = pinned('Deployment', 'idle', {
      annotations: { [PIN]: 'false' },
      spec: { replicas: 0 },
    });
    const scene = await open(web, late, idle);
    const uids = await scene.uids();
    await scene.annotate(web, { [PIN]: null });
    for (const app of [late, idle]) await scene.annotate(app, { [PIN]: 'true' });
    // Only a workload whose pods have run its config gets a baseline.
    await waitFor('the baseline', async () => (await scene.snapshots()).length === 2);
    expect((await scene.run('doctor')).stdout).toMatch(
      /pin has not taken effect on deployment [\w-]+\/idle, so/,
    );
    await serve({});
    await scene.put(web, late);
    await scene.settled();
    expect([await scene.uids(), await scene.rolls([web, late])]).toEqual([uids, [0, 0]]);
    expect(await scene.snapshots()).toHaveLength(2);
    await scene.deletePod((await scene.pods('web'))[0]);
    await scene.until('one one', 'web');

    await serve();
    await scene.annotate(web, { [PIN]: 'false' });
    await scene.annotate(late, { [PIN]: 'true' });
    await scene.put(config('two'));
    await scene.until('two two two two');
    expect([snapshotIn(await scene.get(web)), snapshotIn(await scene.get(late))]).toEqual([
      undefined,
      expect.any(String),
    ]);
  });
});
