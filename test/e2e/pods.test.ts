// The headline stories, down to what pods read. test/slow has the many variations of each.
import { beforeAll, expect, test } from '@jest/globals';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, secret, snapshotIn, workload } from '../support/objects.js';
import { config, pinned, pinnedScene } from '../support/pinned.js';
import { pipelineKubeconfig } from '../support/pipeline.js';

needs('control-plane', 'helm3')("with running pods and the chart's own rights", () => {
  const cluster = useCluster();
  beforeAll(() => serveAsChart(cluster, { pinning: ['configmaps'] }));

  test.concurrent('wait passes only when no pod is left with the old password', async () => {
    const web = workload('Deployment', 'web', { ...reading('secret/db'), spec: { replicas: 2 } });
    const scene = await pinnedScene(cluster, secret('db', { value: 'old' }), web);
    const pipeline = `--kubeconfig=${await pipelineKubeconfig(scene)}`;
    const [slow] = await scene.pods();
    const release = scene.linger(slow);

    await scene.put(secret('db', { value: 'new' }));
    await scene.event(web, 'RolloutComplete');
    expect(await scene.run('wait secret/db --timeout=0s', pipeline)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(slow.metadata.name),
    });

    release();
    expect(await scene.run('wait secret/db', pipeline)).toMatchObject({ code: 0 });
    expect([await scene.values(), await scene.rolls([web])]).toEqual(['new new', [1]]);
  });

  test.concurrent('a pinned pod that is replaced or restarted keeps its config', async () => {
    const web = pinned('Deployment', 'web', { annotations: { 'confighash.dev/hold': 'true' } });
    const scene = await pinnedScene(cluster, web);
    await scene.put(config('two'));
    await scene.event(web, 'RollDeferred');

    const [replaced, restarted] = await scene.pods();
    const before = scene.kubelet.lastStart(restarted);
    scene.kubelet.restart(restarted);
    await scene.deletePod(replaced);
    await scene.until('one one');
    expect(scene.kubelet.lastStart(restarted)).not.toBe(before);
    const name = snapshotIn(await scene.get(web));
    for (const { spec } of await scene.pods())
      expect(spec.containers[0].envFrom).toEqual([{ configMapRef: { name } }]);

    await scene.annotate(web, { 'confighash.dev/hold': null });
    await scene.until('two two');
  });

  test.concurrent('a bad change is rolled back, by itself or by hand, until the fix', async () => {
    const annotations = { 'confighash.dev/on-failure': 'rollback' };
    const automatic = pinned('Deployment', 'automatic', { annotations });
    const scene = await pinnedScene(cluster, automatic, pinned('Deployment', 'manual'));
    const uids = await scene.uids();

    await scene.put(config('bad'));
    await scene.event(automatic, 'RolledBack');
    await scene.until('bad one one', 'manual');
    expect(await scene.run('rollback deploy/manual')).toMatchObject({ code: 0 });
    await scene.until('one one one one');
    expect(await scene.uids()).toEqual(uids);
    expect(await scene.run('wait configmap/app')).toMatchObject({ code: 1 });

    await scene.put(config('two'));
    expect(await scene.run('wait configmap/app')).toMatchObject({ code: 0 });
    expect(await scene.values()).toBe('two two two two');
  });
});
