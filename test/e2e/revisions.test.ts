import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eachKind, reading, recordOf, secret, stampOf, workload } from '../support/objects.js';

const RECORD = 'confighash.dev/sources';
const db = (p) => secret('db', { p });

needs('control-plane')('beside what Kubernetes does itself', () => {
  const cluster = useCluster({ serve: [] });
  const web = workload('Deployment', 'web', reading('secret/db'));

  async function adopted(apps) {
    const scene = await cluster.scene({ enabled: false });
    await scene.put(db('1'), ...apps);
    await scene.revisions(apps);
    await scene.enable();
    for (const app of apps) await waitFor('its record', async () => recordOf(await scene.get(app)));
    return scene;
  }

  /** Waits until the API server has learnt that the webhook is not for this namespace. */
  async function disable(scene) {
    await scene.enable(false);
    const calls = () => cluster.replica.metric('confighash_admissions_total');
    await waitFor('the label to be gone', async () => {
      const before = await calls();
      await scene.patch(web, {});
      return (await calls()) === before;
    });
  }

  test('an undo to the revision from before adoption makes no new one (R1a)', async () => {
    const apps = eachKind('web', reading('secret/db'));
    const scene = await adopted(apps);
    await scene.kubectl(['set', 'image', 'deploy/web', 'sts/web', 'ds/web', 'app=app:2']);
    for (const app of apps) expect(stampOf(await scene.get(app))).toBeDefined();
    await scene.revisions(apps);
    const { stderr } = await scene.kubectl(['rollout', 'undo', 'deploy/web', 'sts/web', 'ds/web']);
    await scene.settled();
    expect([await scene.revisions(apps), stderr]).toEqual([[2, 2, 2], '']);
    await scene.put(db('2'));
    await scene.settled();
    expect(await scene.revisions(apps)).toEqual([3, 3, 3]);
  });

  test('nor does one between two such revisions', async () => {
    const scene = await cluster.scene({ enabled: false });
    await scene.put(db('1'), web);
    await scene.revisions([web]);
    await scene.kubectl(['set', 'image', 'deploy/web', 'app=app:2']);
    await scene.revisions([web]);
    await scene.enable();
    await scene.settled();
    await scene.kubectl(['rollout', 'undo', 'deploy/web']);
    expect(await scene.revisions([web])).toEqual([2]);
  });

  test('an edit that is taken back while paused makes none (R1b)', async () => {
    const scene = await adopted([web]);
    await scene.kubectl(['rollout', 'pause', 'deploy/web']);
    for (const image of ['app:2', 'app:1'])
      await scene.kubectl(['set', 'image', 'deploy/web', `app=${image}`]);
    await scene.kubectl(['rollout', 'resume', 'deploy/web']);
    expect(await scene.revisions([web])).toEqual([1]);
  });

  test('respelling an amount makes as many as it does without confighash (R1c)', async () => {
    const limited = (memory) =>
      eachKind('web', reading('secret/db')).map((app) => {
        app.spec.template.spec.containers[0].resources = { limits: { memory } };
        return app;
      });
    const apps = limited('1Gi');
    const [scene, plain] = [await adopted(apps), await cluster.scene({ enabled: false })];
    await plain.put(...apps);
    await plain.revisions(apps);
    for (const each of [scene, plain]) await each.put(...limited('1073741824'));
    expect([await scene.revisions(apps), await plain.revisions(apps)]).toEqual([
      [1, 2, 2],
      [1, 2, 2],
    ]);
  });

  test('a copy in another namespace is adopted, with its record or not (R3a)', async () => {
    const [scene, other] = [await cluster.scene(), await cluster.scene({ enabled: false })];
    const { metadata, spec } = await scene.put(db('1'), web);
    await other.put(
      {
        ...web,
        metadata: { name: 'web', annotations: { [RECORD]: metadata.annotations[RECORD] } },
        spec,
      },
      db('1'),
    );
    await other.enable();
    await other.settled();
    expect(await other.rolls([web])).toEqual([0]);
  });

  test.each([
    ['a restart has brought it (R3b)', true],
    ['nothing has', false],
  ])(
    'config that changed while the namespace was not enabled rolls once if %s',
    async (_title, restarts) => {
      const scene = await cluster.scene();
      await scene.put(db('1'), web);
      await disable(scene);
      await scene.put(db('2'));
      if (restarts) await scene.kubectl(['rollout', 'restart', 'deploy/web']);
      await scene.enable();
      await scene.settled();
      expect(await scene.rolls([web])).toEqual([1]);
    },
  );

  test("a newer release's record is kept, and acted on (R4)", async () => {
    const scene = await cluster.scene();
    const [changed, same] = ['db', 'other'].map((name) =>
      workload('Deployment', name, reading(`secret/${name}`)),
    );
    await scene.put(db('1'), secret('other', { p: '1' }), changed, same);
    await cluster.replica.daemon.stop();
    for (const app of [changed, same]) {
      const record = recordOf(await scene.get(app));
      record.sources['vault/db'] = '0123456789abcdef';
      const waiting = { reason: 'budget', since: 1, sources: ['vault/db'] };
      await scene.annotate(app, {
        [RECORD]: JSON.stringify({ ...record, waiting, future: 'kept' }),
      });
    }
    await scene.put(db('2'));
    await cluster.restart();
    await scene.settled();
    expect(cluster.writes(scene)).toEqual(['deployments/db']);
    expect(await scene.rolls([changed, same])).toEqual([1, 0]);
    expect(recordOf(await scene.get(changed)).future).toBe('kept');
  });

  test('within the settle time, only an apply rolls (R2)', async () => {
    await cluster.restart(['--settle=1h']);
    const scene = await cluster.scene();
    await scene.put(db('0'));
    await scene.kubectl(['apply', '-f-'], web);
    const labelled = (version) => ({ ...web, metadata: { name: 'web', labels: { version } } });
    const writes = [
      [0, ['annotate', 'deploy/web', 'team=shop']],
      [0, ['label', 'deploy/web', 'team=shop']],
      [0, ['patch', 'deploy/web', '-p', JSON.stringify({ spec: { replicas: 2 } })]],
      [0, ['rollout', 'pause', 'deploy/web']],
      [1, ['apply', '-f-'], labelled('1')],
      [2, ['apply', '--field-manager=argocd-controller', '-f-'], labelled('2')],
      [3, ['apply', '--server-side', '-f-'], labelled('2')],
      [4, ['apply', '--server-side', '-f-'], labelled('2')],
      [4, ['annotate', 'deploy/web', 'owner=shop']],
    ];
    for (const [index, [rolls, args, ...objects]] of writes.entries()) {
      await scene.put(db(`v${index}`));
      await scene.kubectl(args, ...objects);
      expect([args, await scene.rolls([web])]).toEqual([args, [rolls]]);
    }
  });
});
