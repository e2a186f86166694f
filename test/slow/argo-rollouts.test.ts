import { beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { ON_FAILURE, PIN, STRATEGY } from '../../src/base/names.js';
import { sleep } from '../../src/support/time.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { custom, installCrd } from '../support/custom-kinds.js';
import { Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import { reading, recordOf, stampOf, workload } from '../support/objects.js';
import { config, pinnedScene } from '../support/pinned.js';
import { pipelineKubeconfig } from '../support/pipeline.js';
import { playRollouts } from '../support/played-rollouts.js';

needs('control-plane', 'helm3')('Argo Rollouts', () => {
  const cluster = useCluster({ own: true });
  const values = {
    argoRollouts: true,
    pinning: ['configmaps'],
    maxConcurrentRollouts: 5,
    rolloutTimeout: '3s',
    compat: ['reloader'],
  };
  beforeAll(async () => {
    await installCrd(cluster.plane, 'Rollout');
    await serveAsChart(cluster, values);
  });

  const strategy = { canary: { steps: [{ setWeight: 33 }, { pause: {} }] } };
  const rollout = (name, annotations?) =>
    custom('Rollout', name, {
      ...reading('configmap/app'),
      annotations,
      spec: { replicas: 2, strategy },
    });
  const template = workload('Deployment', 'template', {
    ...reading('configmap/app'),
    spec: { replicas: 0 },
  });
  const driver = (annotations?) => {
    const { metadata, ...rest } = rollout('web', annotations);
    return {
      ...rest,
      metadata,
      spec: {
        replicas: 2,
        strategy,
        workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'template' },
      },
    };
  };

  async function open(...objects) {
    const scene = await pinnedScene(cluster);
    playRollouts(scene);
    await scene.put(...objects);
    for (const { kind, metadata } of objects)
      expect(await scene.run(`wait ${kind}/${metadata.name} --timeout=60s`)).toMatchObject({
        code: 0,
      });
    return Object.assign(scene, {
      phase: (object, phase) =>
        waitFor(phase, async () => (await scene.get(object)).status?.phase === phase),
      set: (object, status) => scene.patch(object, { status }, '/status'),
      sets: async (name) =>
        (await scene.list('apps/v1', 'replicasets')).filter(({ metadata }) =>
          metadata.name.startsWith(`${name}-`),
        ).length,
    });
  }

  test('a change goes through its canary, whose pause neither ends nor fails a wave', async () => {
    const [first, second] = [rollout('a'), rollout('b')];
    const scene = await open(first, second);
    expect(
      (
        await cluster.confighash(['plan', '-f-', '-n', scene.namespace], {
          input: JSON.stringify(config('two')),
        })
      ).stdout,
    ).toMatch(/rollout\/a +roll/);
    await scene.put(config('two'));
    await scene.phase(first, 'Paused');
    await sleep(4500);
    expect((await scene.json('status')).items).toMatchObject([
      { name: 'a', rollout: 'rolling', pods: { total: 3, stale: 2 } },
      { name: 'b', reason: expect.stringContaining('queued') },
    ]);

    await scene.set(first, { promoteFull: true });
    await scene.phase(second, 'Paused');
    await scene.set(second, { promoteFull: true });
    expect(
      await scene.run('wait configmap/app', `--kubeconfig=${await pipelineKubeconfig(scene)}`),
    ).toMatchObject({ code: 0 });
    expect([await scene.sets('a'), await scene.sets('b')]).toEqual([2, 2]);
    expect((await scene.run('history ro/a')).stdout).toMatch(
      /2 .* config +complete +configmap\/app \(value\) by test/,
    );

    const caller = await Caller.create(cluster, {
      rules: [{ apiGroups: ['confighash.dev'], resources: ['rollouts'], verbs: ['get'] }],
    });
    const { body } = await caller.ask(`/v1/namespaces/${scene.namespace}/rollouts/a`);
    expect(body).toMatchObject({
      configHash: stampOf(await scene.get(first)),
      state: 'current',
      pods: { total: 2 },
    });
  });

  test('with a workloadRef the Deployment rolls once, and progress and pods are the Rollout’s', async () => {
    const other = workload('Deployment', 'zz', reading('configmap/app'));
    const scene = await open(template, driver(), other);
    const pipeline = `--kubeconfig=${await pipelineKubeconfig(scene)}`;
    await scene.put(config('two'));
    await scene.phase(driver(), 'Paused');
    await scene.settled();
    expect(await scene.rolls([template, other])).toEqual([1, 0]);
    expect((await scene.json('status ro/web')).items).toMatchObject([
      {
        name: 'template',
        driver: { name: 'web' },
        rollout: 'rolling',
        pods: { total: 3, stale: 2 },
      },
    ]);
    expect(await scene.run('wait deploy/template --timeout=0s', pipeline)).toMatchObject({
      code: 1,
    });

    await scene.set(driver(), { promoteFull: true });
    expect(await scene.run('wait ro/web configmap/app', pipeline)).toMatchObject({ code: 0 });
    await scene.event(template, 'RolloutComplete');
    expect([await scene.rolls([template, other]), await scene.sets('web')]).toEqual([[1, 1], 2]);
    expect((await scene.json('history ro/web')).items.map(({ cause }) => cause)).toEqual([
      'created',
      'config',
    ]);
  });

  test.each([
    ['its own annotation', [rollout('web', { [STRATEGY]: 'restart' })]],
    [
      "Reloader's, with a workloadRef",
      [
        template,
        driver({
          'reloader.stakater.com/auto': 'true',
          'reloader.stakater.com/rollout-strategy': 'restart',
        }),
      ],
    ],
  ])(
    'in a long canary, a restart by %s replaces all pods and makes no revision',
    async (_title, objects) => {
      const scene = await open(...objects);
      const [holder, web] = [objects[0], objects.at(-1)];
      const { spec } = (await scene.get(holder)).spec.template;
      await scene.patch(holder, {
        spec: { template: { spec: { containers: [{ ...spec.containers[0], image: 'app:2' }] } } },
      });
      await scene.until('one one one');
      await sleep(1000);
      const before = await scene.uids();

      await scene.put(config('two'));
      expect(await scene.run('wait configmap/app --timeout=0s')).toMatchObject({ code: 1 });
      await scene.until('two two two');
      expect((await scene.uids()).filter((uid) => before.includes(uid))).toEqual([]);
      const [
        {
          spec: { restartAt },
        },
        restarted,
      ] = [await scene.get(web), await scene.uids()];
      await serveAsChart(cluster, values);
      await scene.put(config('two'));
      await scene.settled();
      expect([
        await scene.sets('web'),
        (await scene.get(web)).spec.restartAt,
        await scene.uids(),
      ]).toEqual([2, restartAt, restarted]);
      expect((await scene.json('status ro/web')).items[0].pods).toMatchObject({
        total: 3,
        stale: 0,
      });
      expect((await scene.event(holder, 'ConfigChanged')).message).toMatch(
        /^Its pods are to restart because configmap\/app/,
      );
    },
  );

  test('an aborted canary leaves the stable pods on their old config, and can be rolled back', async () => {
    const web = rollout('web', { [PIN]: 'true' });
    const scene = await open(web);
    await scene.put(config('two'));
    await scene.until('one one two');
    await scene.set(web, { abort: true });
    await scene.until('one one');
    await scene.deletePod((await scene.pods())[0]);
    await scene.until('one one');
    await scene.event(web, 'RolloutFailed');

    const uids = await scene.uids();
    await scene.annotate(web, { [ON_FAILURE]: 'rollback' });
    await scene.event(web, 'RolledBack');
    await scene.phase(web, 'Healthy');
    expect([await scene.uids(), await scene.sets('web')]).toEqual([uids, 2]);
  });

  test('an adopted Rollout that its controller writes back whole does not roll', async () => {
    const scene = await cluster.scene({ enabled: false });
    const web = rollout('web');
    web.spec.template.spec.containers.push({
      name: 'side',
      image: 'app',
      resources: { limits: { cpu: 1, memory: '1024Mi' } },
    });
    await scene.put(config('one'), web);
    await scene.enable();
    const body = await waitFor(
      'adoption',
      async () => recordOf(await scene.get(web)) && scene.get(web),
    );
    const { metadata, spec } = body.spec.template;
    metadata.creationTimestamp = null;
    spec.containers[0].resources = {};
    spec.containers[1].resources.limits = { cpu: '1', memory: '1Gi' };
    expect(
      stampOf(await cluster.plane.client.request('PUT', scene.path(web), { body })),
    ).toBeUndefined();
    await scene.put(config('two'));
    await waitFor('the roll', async () => stampOf(await scene.get(web)));
  });
});
