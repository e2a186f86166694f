import { beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { HOLD, ON_FAILURE, PIN } from '../../src/base/names.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { base64, configMap, keyOf, reading, secret, workload } from '../support/objects.js';

const VALUES = { changes: true, pinning: ['configmaps'] };

needs('control-plane', 'helm3')('the log of changes', () => {
  const cluster = useCluster({ own: true, moreControllers: ['clusterrole-aggregation'] });
  beforeAll(() => serveAsChart(cluster, VALUES));

  const phases = async (scene) =>
    (await scene.json('changes')).items
      .map(({ status }) => `${status.phase} ${status.progress}`)
      .join();
  const until = (scene, wanted) =>
    waitFor(
      wanted,
      async () => {
        const found = await phases(scene);
        if (found !== wanted) throw new Error(`it has ${found}`);
        return true;
      },
      60_000,
    );

  test.concurrent(
    'says what changed, who changed it and that it arrived, to all who may view the namespace',
    async () => {
      const scene = await cluster.runningScene();
      const release = {
        annotations: {
          'meta.helm.sh/release-name': 'shop',
          'kubernetes.io/change-cause': 'set hunter2',
        },
      };
      const apps = ['a', 'b'].map((name) =>
        workload('Deployment', name, { env: [keyOf('secret/db', 'password')] }),
      );
      await scene.deploy(secret('db', { password: 'one', unread: 'one' }, release), ...apps);
      const data = { password: base64('hunter2'), unread: base64('two') };
      const written = await scene.kubectl([
        'patch',
        'secret/db',
        '--field-manager=external-secrets',
        '-ojson',
        '-p',
        JSON.stringify({ data }),
      ]);
      await until(scene, 'Complete 2/2');

      const [{ metadata, spec }] = (
        await scene.json('changes secret/db --since 1h --by external-secrets')
      ).items;
      expect(spec).toEqual({
        source: 'secret/db',
        keys: ['password'],
        manager: 'external-secrets',
        helmRelease: 'shop',
        resourceVersion: JSON.parse(written.stdout).metadata.resourceVersion,
        time: expect.stringMatching(/^20.*Z$/),
      });
      for (const filter of ['secret/other', 'deploy/c', '--phase Failed,Waiting', '--by helm'])
        expect((await scene.json(`changes ${filter}`)).items).toEqual([]);
      expect((await scene.run('changes deploy/a -oname')).stdout).toBe(
        `configchange/${metadata.name}\n`,
      );
      expect((await scene.run('history deploy/a')).stdout).toContain(
        `by external-secrets as change ${metadata.name}`,
      );
      expect((await scene.event(apps[0], 'ConfigChanged')).message).toMatch(
        `Change ${metadata.name}: Pod template`,
      );

      await scene.kubectl([
        'create',
        'rolebinding',
        'viewer',
        '--clusterrole=view',
        '--user=viewer',
      ]);
      const { stdout: table } = await waitFor('the role', () =>
        scene.kubectl(['get', 'configchanges', '--as=viewer']),
      );
      expect(table.split(/\s+/).slice(0, 13).join(' ')).toBe(
        `NAME SOURCE KEYS BY PHASE WORKLOADS AGE ${metadata.name} secret/db password external-secrets Complete 2/2`,
      );
      const { stdout: story } = await scene.kubectl(['describe', 'configchange', metadata.name]);
      expect(story).toMatch(/Name: +deployment\/b\s+Outcome: +Complete/);
      expect(story).not.toMatch(new RegExp(`hunter2|${data.password}|unread|[0-9a-f]{16}`));
      await scene.kubectl(['wait', '--for=condition=Complete', `configchange/${metadata.name}`]);
      await expect(
        scene.kubectl(['delete', 'configchanges', '--all', '--as=viewer']),
      ).rejects.toThrow(/forbidden/);
    },
  );

  test.concurrent(
    'keeps a failure through later attempts, and names who took a good change back',
    async () => {
      const scene = await cluster.runningScene();
      const annotations = { [PIN]: 'true', [ON_FAILURE]: 'rollback' };
      const web = workload('Deployment', 'web', { ...reading('configmap/app'), annotations });
      await scene.deploy(configMap('app', { value: 'one' }), web);
      await scene.put(configMap('app', { value: 'bad' }));
      await until(scene, 'RolledBack 0/1');
      await scene.put(configMap('app', { value: 'two' }));
      await until(scene, 'RolledBack 0/1,Complete 1/1');
      await scene.kubectl(['create', 'rolebinding', 'dana', '--clusterrole=edit', '--user=dana']);
      await waitFor('the role', () => scene.kubectl(['get', 'deployments', '--as=dana']));
      expect(await scene.run('rollback configmap/app --as dana')).toMatchObject({ code: 0 });
      await until(scene, 'RolledBack 0/1,RolledBack 0/1');

      const [failed, undone] = (await scene.json('changes')).items;
      expect(failed.status.workloads[0].message).toMatch(/^web-.* kept crashing$/);
      expect([failed.status.actions, undone.status.actions]).toMatchObject([
        undefined,
        [{ type: 'rollback', user: 'dana' }],
      ]);
      expect((await scene.run('changes -owide')).stdout).toContain('rollback by dana');
      const { items } = await scene.json('history deploy/web');
      expect(items.at(-1)).toMatchObject({
        cause: 'rollback',
        sources: [{ change: undone.metadata.name }],
      });
    },
  );

  test('goes on after a restart, finds what changed meanwhile, and is not needed for a roll', async () => {
    const scene = await cluster.runningScene();
    const held = workload('Deployment', 'held', {
      ...reading('configmap/held'),
      annotations: { [HOLD]: 'true' },
    });
    const web = workload('Deployment', 'web', reading('configmap/app'));
    const write = (name, value) => scene.put(configMap(name, { value }));
    await scene.deploy(
      configMap('held', { value: 'one' }),
      configMap('app', { value: 'one' }),
      held,
      web,
    );
    await write('held', 'two');
    await until(scene, 'Waiting 0/1');
    await cluster.replica.daemon.stop();
    await scene.kubectl(['label', 'configmap/held', 'team=shop']);
    await write('app', 'two');
    await serveAsChart(cluster, VALUES);
    await scene.annotate(held, { [HOLD]: null });
    await until(scene, 'Complete 1/1,Complete 1/1');
    expect((await scene.json('changes configmap/app')).items).toMatchObject([
      { spec: { keys: ['value'], manager: 'test' } },
    ]);

    await cluster.plane.kubectl(['delete', 'crd', 'configchanges.confighash.dev']);
    await write('app', 'three');
    await scene.until('three', 'web');
    expect(await scene.run('changes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('keeps no log of changes'),
    });
    expect(await scene.run('history deploy/web')).toMatchObject({ code: 0 });
    const { items } = await scene.json('doctor');
    expect(items.find(({ check }) => check === 'changes').status).toBe('failed');
    await cluster.plane.kubectl(['apply', '--server-side', '-k', 'deploy/crds']);
    await until(scene, 'Complete 1/1');
  });
});
