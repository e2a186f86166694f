import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { mustRun, waitFor } from '../../dev/cluster/process.js';
import { HOLD, ON_FAILURE } from '../../src/base/names.js';
import { sleep } from '../../src/support/time.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, refusalOf, secret } from '../support/objects.js';
import { config, pinned, pinnedScene } from '../support/pinned.js';

needs(
  'control-plane',
  'helm3',
  'helm4',
)('taking a change back', () => {
  const cluster = useCluster();
  const serve = (values = {}) => serveAsChart(cluster, { pinning: ['configmaps'], ...values });
  beforeAll(() => serve());
  const open = (...objects) => pinnedScene(cluster, ...objects);
  const web = pinned('Deployment', 'web');
  const automatic = { annotations: { [ON_FAILURE]: 'rollback' } };
  const undo = (scene) => scene.kubectl(['rollout', 'undo', 'deploy/web']);
  const badPod = async (scene, old) =>
    waitFor('a new pod', async () =>
      (await scene.pods()).find(({ metadata }) => !old.includes(metadata.uid)),
    );

  async function breakIt(...objects) {
    const scene = await open(...objects);
    const uids = await scene.uids();
    await scene.put(config('bad'));
    await scene.until('bad one one');
    return { scene, uids };
  }

  test('an undo keeps the healthy pods, and holds through applies, a restart and a Secret, until the fix', async () => {
    const app = pinned('Deployment', 'web', reading('configmap/app', 'secret/db'));
    const { scene, uids } = await breakIt(secret('db', { p: '1' }), app);
    expect((await undo(scene)).stderr).toMatch(/configmap\/app is refused/);
    await scene.until('one one');
    await scene.kubectl(['apply', '-f-'], config('bad'), app);
    await scene.put(config('bad'), app);
    await serve();
    await scene.settled();
    expect([await scene.uids(), await scene.rolls([app])]).toEqual([uids, [2]]);
    expect((await scene.kubectl(['diff', '-f-'], config('bad'), app)).stdout).toBe('');
    expect((await scene.run('status')).stdout).toMatch(
      /waiting .*configmap\/app is refused.*confighash release deployment\/web/,
    );
    expect(await scene.run('wait configmap/app')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cannot arrive'),
    });
    expect((await scene.json('history deploy/web')).items.at(-1).cause).toBe('rollback');

    await scene.put(secret('db', { p: '2' }));
    expect(await scene.run('wait secret/db')).toMatchObject({ code: 0 });
    await scene.kubectl(['rollout', 'restart', 'deploy/web']);
    await scene.kubectl(['rollout', 'status', 'deploy/web']);
    await scene.until('one one');

    await scene.put(config('two'));
    expect(await scene.run('wait configmap/app')).toMatchObject({ code: 0 });
    expect([
      await scene.values(),
      await scene.rolls([app]),
      refusalOf(await scene.get(app)),
    ]).toEqual(['two two', [5], undefined]);
  });

  test("a sync that takes over kubectl's fields, as Flux does, rolls nothing", async () => {
    const { scene, uids } = await breakIt(web);
    await undo(scene);
    const { managedFields } = (await scene.get(web)).metadata;
    const taken = managedFields
      .filter(({ manager }) => manager !== 'test')
      .map((each) =>
        each.manager === 'kubectl' ? { ...each, manager: 'test', operation: 'Apply' } : each,
      );
    expect(taken.some(({ manager }) => manager === 'test')).toBe(true);
    await cluster.plane.client.request('PATCH', scene.path(web), {
      query: { fieldManager: 'test' },
      contentType: 'application/json-patch+json',
      body: [{ op: 'replace', path: '/metadata/managedFields', value: taken }],
    });
    await scene.put(config('bad'), web);
    await scene.settled();
    expect([await scene.uids(), await scene.rolls([web])]).toEqual([uids, [2]]);
    expect(refusalOf(await scene.get(web))).toBeDefined();
  });

  test('an undo while the webhook is down is honoured afterwards', async () => {
    const { scene, uids } = await breakIt(web);
    await cluster.replica.daemon.stop();
    await sleep(1500);
    await undo(scene);
    await serve();
    await scene.settled();
    await scene.until('one one');
    expect([await scene.uids(), await scene.rolls([web])]).toEqual([uids, [2]]);
  });

  test('rollback takes back every consumer, history shows the difference, and release lets it in', async () => {
    const held = pinned('StatefulSet', 'held', { annotations: { [HOLD]: 'true' } });
    const scene = await open(web, held);
    const plan = await cluster.confighash(['plan', '-f-', '-n', scene.namespace], {
      input: JSON.stringify(config('two')),
    });
    expect(plan.stdout).toMatch(/deployment\/web +roll .*pinned/);
    await scene.put(config('two'));
    await scene.until('two two', 'web');
    expect((await scene.run('history deploy/web --diff')).stdout).toMatch(/^-one\n\+two\n/m);
    expect((await scene.run('why deploy/web')).stdout).toMatch(
      /configmap\/app +current +app-[0-9a-f]{12}/,
    );

    await scene.run('rollback configmap/app --dry-run');
    expect(await scene.rolls([web])).toEqual([1]);
    expect((await scene.json('rollback configmap/app')).items.map(({ result }) => result)).toEqual([
      'rolled-back',
      'refused',
    ]);
    await scene.annotate(held, { [HOLD]: null });
    await scene.run('wait deploy/web');
    await scene.kubectl(['rollout', 'status', 'deploy/web']);
    expect((await scene.json('rollback configmap/app')).items.map(({ result }) => result)).toEqual([
      'unchanged',
      'unchanged',
    ]);
    await scene.settled();
    await scene.until('one one one one');
    expect(await scene.run('rollback secret/db')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('only ConfigMaps'),
    });

    expect(await scene.run('release configmap/app')).toMatchObject({ code: 0 });
    await scene.until('two two two two');
  });

  test('a new key rolls neither a held nor a refusing workload, and neither is current', async () => {
    const held = pinned('Deployment', 'held', {
      annotations: { [HOLD]: 'true' },
      spec: { replicas: 0 },
    });
    const { scene, uids } = await breakIt(web, held);
    await undo(scene);
    await cluster.plane.kubectl(['-n', 'confighash-system', 'delete', 'secret', 'confighash-key']);
    await serve();
    await scene.put(web, held);
    await scene.settled();
    expect([await scene.uids(), await scene.rolls([web, held])]).toEqual([uids, [2, 0]]);
    expect((await scene.json('status')).items.map(({ state }) => state)).toEqual([
      'waiting',
      'waiting',
    ]);
    await scene.put(config('two'));
    await scene.until('two two');
  });

  test.each(['helm3', 'helm4'])(
    '%s upgrades and rolls back with one roll each, and keeps a refusal',
    async (tool) => {
      const { plane } = cluster;
      const scene = await open();
      await scene.delete(config('one'));
      mkdirSync(join(plane.folder, 'chart/templates'), { recursive: true });
      plane.write('chart/Chart.yaml', 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
      plane.write(
        'chart/templates/all.yaml',
        [config('{{ .Values.value }}'), web].map((each) => JSON.stringify(each)).join('\n---\n'),
      );
      const helm = (...args) =>
        mustRun(toolBinary(tool), ['-n', scene.namespace, ...args], { env: plane.env });
      const upgrade = (value) =>
        helm('upgrade', '--install', 'web', join(plane.folder, 'chart'), `--set=value=${value}`);

      await upgrade('one');
      await scene.run('wait deploy/web');
      const uids = await scene.uids();
      await upgrade('bad');
      await scene.until('bad one one');
      await helm('rollback', 'web', '1');
      await scene.until('one one');
      expect([await scene.uids(), await scene.revisions([web])]).toEqual([uids, [2]]);

      await upgrade('bad');
      await scene.until('bad one one');
      await undo(scene);
      await upgrade('bad');
      await scene.settled();
      expect(await scene.uids()).toEqual(uids);
      await upgrade('two');
      await scene.until('two two');
      expect(await scene.rolls([web])).toEqual([5]);
    },
  );

  test('a StatefulSet is told which pod to delete, or has it evicted', async () => {
    const db = pinned('StatefulSet', 'db');
    const scene = await open(db);
    const [{ metadata }] = await scene.pods();
    await scene.put(config('bad'));
    await scene.until('bad one');
    await scene.run('wait sts/db --timeout=1s');
    expect((await scene.run('rollback sts/db')).stdout).toContain('delete pod db-1');
    expect((await scene.event(db, 'PodStuck')).message).toContain('db-1');
    expect((await scene.json('status')).items[0].stuckPod).toBe('db-1');

    await serve({ evict: true });
    expect((await scene.event(db, 'PodEvicted')).message).toContain('db-1');
    await scene.until('one one');
    expect(await scene.uids()).toContain(metadata.uid);
  });

  test('in waves a crashing canary is rolled back, 19 others are untouched, and one Event tells it', async () => {
    await serve({ maxConcurrentRollouts: 5 });
    const apps = Array.from({ length: 20 }, (_, index) =>
      pinned('Deployment', `app-${index}`, { ...automatic, spec: { replicas: 1 } }),
    );
    const scene = await open(...apps);
    const uids = await scene.uids();
    scene.kubelet.restartLimit = 1;
    await scene.put(config('bad'));
    const pod = await badPod(scene, uids);
    const canary = apps.find(({ metadata }) => metadata.name === pod.metadata.labels.app);

    // One restart, as a liveness probe can cause in a slow start, is no failure.
    await sleep(7000);
    expect(await scene.rolls([canary])).toEqual([1]);
    scene.kubelet.restartLimit = Infinity;
    expect((await scene.event(canary, 'RolledBack')).message).toMatch(
      /configmap\/app \(value\) failed \(.* kept crashing\), and was rolled back. 19 other workloads wait/,
    );

    await serve({ maxConcurrentRollouts: 5 });
    await waitFor(
      'the halt',
      async () =>
        (await scene.json('status')).items.filter(({ reason }) => /halted|failed/.test(reason))
          .length === 20,
    );
    expect((await scene.rolls(apps)).filter(Boolean)).toEqual([2]);
    expect(await scene.uids()).toEqual(uids);
    const warnings = (await scene.list('v1', 'events')).filter(
      ({ type, source }) => type === 'Warning' && source.component === 'confighash',
    );
    expect(warnings.map(({ reason }) => reason)).toEqual(['RolledBack']);

    await scene.put(config('two'));
    await scene.until(Array(20).fill('two').join(' '));
  });
});
