import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { sleep } from '../../src/support/time.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eachKind, reading, recordOf, secret, stampOf, workload } from '../support/objects.js';

const LIMIT = '--max-concurrent-rollouts=5';
const LONG = 240_000;

needs('control-plane')('waves', () => {
  const cluster = useCluster({ serve: [LIMIT] });

  const consumers = (count, spec?) =>
    Array.from({ length: count }, (_, index) =>
      workload('Deployment', `app-${index}`, { ...reading('secret/db'), spec }),
    );
  const stored = async (scene) => {
    const lists = ['deployments', 'statefulsets', 'daemonsets'].map((each) =>
      scene.list('apps/v1', each),
    );
    return (await Promise.all(lists)).flat();
  };
  const isAvailable = ({ metadata, status }) =>
    status.observedGeneration === metadata.generation &&
    (status.availableReplicas ?? status.numberAvailable) === 1 &&
    (status.updatedReplicas ?? status.updatedNumberScheduled) === 1 &&
    (status.replicas ?? 1) === 1;
  const until = (scene, what, count, check) =>
    waitFor(
      what,
      async () => (await sleep(300), await stored(scene)).filter(check).length === count,
      LONG,
    );
  const halted = (object) => recordOf(object).waiting?.reason === 'halted';
  const rolled = async (scene, apps) => (await scene.rolls(apps)).filter(Boolean).length;

  async function deploy(apps) {
    const scene = await cluster.runningScene();
    await scene.put(secret('db', { p: 'first' }), ...apps);
    await until(scene, 'the first rollouts', apps.length, isAvailable);
    return { scene, rotate: (p) => scene.put(secret('db', { p })) };
  }

  test('200 consumers roll one first, then at most 5 at a time, across a kill -9', async () => {
    const apps = [...consumers(197), ...eachKind('mixed', reading('secret/db'))];
    const { scene, rotate } = await deploy(apps);
    const idle = [
      workload('Deployment', 'paused', { ...reading('secret/db'), spec: { paused: true } }),
      workload('Deployment', 'zero', { ...reading('secret/db'), spec: { replicas: 0 } }),
      workload('DaemonSet', 'manual', {
        ...reading('secret/db'),
        spec: { updateStrategy: { type: 'OnDelete' } },
      }),
    ];
    const before = stampOf(await scene.put(...idle));
    await rotate('second');
    await scene.put(...apps.slice(0, 20));
    await waitFor(
      'half of them',
      async () => (await cluster.replica.metric('confighash_rolls_total')) > 100,
      LONG,
    );
    await cluster.replica.daemon.stop('SIGKILL');
    await cluster.restart();
    await until(
      scene,
      'every rollout',
      apps.length,
      (each) => stampOf(each) !== before && isAvailable(each),
    );

    // etcd numbers all writes in one sequence, so the versions give the true order of events.
    const steps = [];
    for (const app of apps) {
      const versions = (await scene.versions(app)).filter((each) => stampOf(each) !== before);
      steps.push([versions[0], 1], [versions.find(isAvailable), -1]);
    }
    steps.sort(([a], [b]) => a.metadata.resourceVersion - b.metadata.resourceVersion);
    let unfinished = 0;
    const counts = steps.map(([, step]) => (unfinished += step));
    expect(counts.slice(0, 2)).toEqual([1, 0]);
    expect(Math.max(...counts)).toBe(5);
    expect(new Set(await scene.rolls([...apps, ...idle]))).toEqual(new Set([1]));
    await cluster.restart();
  }, 900_000);

  test('a Secret that breaks its consumers stops after the first of 50, until it is fixed', async () => {
    const apps = consumers(50);
    const { scene, rotate } = await deploy(apps);
    for (const app of apps) await scene.patch(app, { spec: { progressDeadlineSeconds: 8 } });
    await rotate('hang');
    await until(scene, 'the halt', 49, halted);
    await cluster.restart();
    await scene.put(...apps);
    await scene.settled();
    expect(await rolled(scene, apps)).toBe(1);

    const first = apps[(await scene.rolls(apps)).indexOf(1)];
    const other = apps.find((app) => app !== first);
    const reason = `the rollout of deployment/${first.metadata.name} failed`;
    expect(await scene.event(other, 'RolloutHalted')).toMatchObject({
      type: 'Warning',
      message: expect.stringContaining(reason),
    });
    expect((await cluster.confighash(['status', '-n', scene.namespace])).stdout).toContain(reason);

    for (const app of apps) await scene.patch(app, { spec: { progressDeadlineSeconds: 600 } });
    await rotate('fixed');
    const fixed = stampOf(await scene.put(workload('Deployment', 'fresh', reading('secret/db'))));
    await until(scene, 'the fix', 51, (each) => stampOf(each) === fixed);
    expect(await scene.rolls(apps)).toEqual(apps.map((app) => (app === first ? 2 : 1)));
  }, 600_000);

  test('a rollout that times out frees its slot and halts its change, until a release or a revert', async () => {
    await cluster.restart(['--max-concurrent-rollouts=1', '--rollout-timeout=10s']);
    const apps = eachKind('web', reading('secret/db'));
    const unrelated = workload('Deployment', 'unrelated', reading('secret/other'));
    const { scene, rotate } = await deploy(apps);
    const release = (...args) => cluster.confighash(['release', '-n', scene.namespace, ...args]);
    await scene.put(secret('other', { p: '1' }), unrelated);
    await until(scene, 'its first rollout', 4, isAvailable);
    await rotate('hang');
    await until(scene, 'the halt', 2, halted);
    await scene.put(secret('other', { p: '2' }));
    await until(
      scene,
      'the unrelated rollout',
      1,
      (each) => recordOf(each).rolls && isAvailable(each),
    );
    expect(await rolled(scene, apps)).toBe(1);

    expect(await release('secret/other')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no roll is halted for secret/other'),
    });
    const { items } = JSON.parse((await release('sts/web', '-ojson')).stdout);
    expect(items).toEqual([{ kind: 'StatefulSet', namespace: scene.namespace, name: 'web' }]);
    await waitFor('the released roll', async () => (await rolled(scene, apps)) === 2);

    await rotate('first');
    await until(scene, 'the revert', 0, (each) => recordOf(each).waiting);
    await waitFor(
      'the rolls back',
      async () => (await scene.rolls(apps)).filter((count) => count === 2).length === 2,
      LONG,
    );
    expect((await scene.rolls(apps)).sort()).toEqual([0, 2, 2]);
  }, 600_000);
});
