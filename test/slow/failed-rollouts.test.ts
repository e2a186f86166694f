import { beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { MIN_INTERVAL, PIN } from '../../src/base/names.js';
import { chartAccount } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { account, Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import { configMap, reading, workload } from '../support/objects.js';
import { pipelineKubeconfig } from '../support/pipeline.js';

const config = (value) => configMap('app', { value });
const app = (kind, options = {}) =>
  workload(kind, 'web', { ...reading('configmap/app'), spec: { replicas: 2 }, ...options });

/** The chart's defaults, under which the server may not list pods. */
function useServer(...args) {
  const cluster = useCluster({ serve: [] });
  beforeAll(async () => {
    const kubeconfig = cluster.plane.writeKubeconfig('chart', await chartAccount(cluster.plane));
    await cluster.restart(args, { kubeconfig });
  });
  return cluster;
}

needs('control-plane', 'helm3')('what the commands see', () => {
  const cluster = useServer('--rollout-timeout=7m');

  test.each(['Deployment', 'StatefulSet'])('a crash loop fails a %s at once', async (kind) => {
    const scene = await cluster.runningScene();
    const pipeline = `--kubeconfig=${await pipelineKubeconfig(scene)}`;
    await scene.deploy(config('one'), app(kind));
    await scene.put(config('bad'));

    // The pipeline's status comes from the webhook, and the administrator's from the sources.
    for (const args of [[`${kind}/web`, pipeline], ['configmap/app']]) {
      const { code, stderr } = await scene.run('wait --timeout=60s', ...args);
      const pod = /cannot arrive\n.*rollout failed: pod (\S+) is in a crash loop/.exec(stderr)?.[1];
      const bad = (await scene.pods()).filter(
        (each) => scene.kubelet.lastStart(each)?.env.value === 'bad',
      );
      expect([code, pod]).toEqual([1, bad[0].metadata.name]);
    }
    const failed = { rollout: 'failed', rolloutReason: 'CrashLoop' };
    expect((await scene.json('status')).items).toMatchObject([failed]);
    expect(await scene.json(`why ${kind}/web`)).toMatchObject(failed);
    expect((await scene.json(`history ${kind}/web`)).items.at(-1).outcome).toBe('failed');
  });

  test('the old pods of a crash loop do not fail the deploy that fixes it', async () => {
    const scene = await cluster.runningScene({
      kubelet: {
        start: ({ container }) =>
          ({ 'app:broken': 'crash', 'app:slow': 'hang' })[container.image] ?? 'ready',
      },
    });
    const deploy = (image) => scene.kubectl(['set', 'image', 'deploy/web', `app=${image}`]);
    await scene.put(config('one'), app('Deployment'));
    await deploy('app:broken');
    const rollout = async () => (await scene.json('status')).items[0];
    await scene.kubectl(['scale', 'deploy/web', '--replicas=0']);
    await waitFor('no pods', async () => (await scene.pods()).length === 0);
    await scene.kubectl(['scale', 'deploy/web', '--replicas=2']);
    await waitFor('the crash loop', async () => (await rollout()).rolloutReason === 'CrashLoop');

    // The crashing pods have the same stamp as the new one, and stay until that is ready.
    await deploy('app:slow');
    await waitFor('a new pod', async () => (await scene.pods()).length === 3);
    expect(await rollout()).toMatchObject({ rollout: 'rolling' });
    await deploy('app:fixed');
    expect(await scene.run('wait deploy/web --timeout=60s')).toMatchObject({ code: 0 });
  });

  test('why gives the settings in force, or says that they are unknown', async () => {
    const scene = await cluster.runningScene();
    const { namespace } = scene;
    await scene.kubectl(['annotate', 'namespace', namespace, `${MIN_INTERVAL}=30m`]);
    await scene.deploy(config('one'), app('Deployment', { annotations: { [PIN]: 'false' } }));
    const as = async (...verbs) => {
      const rules = [{ apiGroups: ['apps'], resources: ['deployments'], verbs }];
      const { name, token } = await account(cluster.plane, { rules, namespace });
      return `--kubeconfig=${cluster.plane.writeKubeconfig(name, token)}`;
    };
    const [editor, viewer] = [await as('get', 'patch'), await as('get')];

    const { policy } = await scene.json('why deploy/web');
    expect(policy).toMatchObject({
      minInterval: { value: '30m', from: `Namespace/${namespace}` },
      pin: { value: false, from: 'Deployment/web' },
      rolloutTimeout: { value: '7m', from: '--rollout-timeout' },
    });
    expect((await scene.run('why deploy/web')).stdout).toMatch(/^minInterval +30m +Namespace\//m);
    expect((await scene.json(`why deploy/web ${editor}`)).policy).toEqual(policy);

    expect((await scene.json(`why deploy/web ${viewer}`)).policy).toBeNull();
    const { stdout } = await scene.run('why deploy/web', viewer);
    expect(stdout).toMatch(/^Settings: +unknown/m);
    expect(stdout).not.toContain('rolloutTimeout');
  });
});

needs('control-plane', 'helm3')("the hash API's stream", () => {
  const cluster = useServer('--rollout-timeout=5s');

  test('tells of a rollout that passes its deadline while no object changes', async () => {
    const scene = await cluster.runningScene();
    const db = app('StatefulSet');
    await scene.deploy(config('one'), db);
    const caller = await Caller.create(cluster);
    const stream = await caller.watch(`/v1/namespaces/${scene.namespace}/statefulsets`);
    expect(await stream.next()).toMatchObject({ type: 'ADDED', object: { rollout: 'complete' } });

    await scene.put(config('hang'));
    await scene.until('hang one');
    const version = async () => (await scene.get(db)).metadata.resourceVersion;
    await waitFor('its status', async () => (await scene.get(db)).status.updatedReplicas === 1);
    const before = await version();
    await waitFor('the failure', () => stream.events.at(-1).object.rollout === 'failed', 30_000);
    expect(stream.events.slice(-2)).toMatchObject([
      { object: { rollout: 'rolling' } },
      { type: 'MODIFIED' },
    ]);
    expect(await version()).toBe(before);
    stream.close();
  });
});
