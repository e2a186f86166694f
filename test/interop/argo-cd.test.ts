import { cpSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { HOLD } from '../../src/base/names.js';
import { Application, startArgoCd } from '../support/argo-cd.js';
import { CHART } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { Caller } from '../support/hash-api.js';
import { HOOK, sceneWithHooks } from '../support/hook.js';
import { needs } from '../support/needs.js';
import { KINDS, reading, secret, workload } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { guarded, serveProtected, withImage } from '../support/proven.js';
import { Release } from '../support/release.js';
import { yamlIn } from '../support/snippets.js';

const GUIDE = 'guides/argo-cd';
const MODES = {
  'client-side': [],
  'server-side': ['ServerSideApply=true'],
  replacing: ['Replace=true'],
};

needs(
  'control-plane',
  'helm3',
  'helm4',
  'argo-cd',
)('beside Argo CD', () => {
  const cluster = useCluster({ own: true, moreControllers: ['job', 'disruption'] });
  const web = guarded('Deployment', 'web');
  let argo;

  beforeAll(async () => {
    // The other suites' settle time is shorter than a sync takes.
    await serveProtected(cluster, { settle: '1500ms' });
    const [{ data: healthChecks }] = yamlIn(GUIDE, 'resource.customizations');
    argo = await startArgoCd(cluster, {
      ...healthChecks,
      'application.resourceTrackingMethod': 'annotation+label',
    });
  });

  /** A namespace that Argo CD has synced these objects to, with `one` in `configmap/app`. */
  async function open(objects, syncPolicy?) {
    const scene = await sceneWithHooks(cluster);
    const app = new Application(argo.home, scene.namespace, { syncPolicy });
    await app.commit([config('one'), ...objects]);
    await app.shows('Synced Healthy');
    return { scene, app };
  }

  /** Runs `plan` or `diff` on what is in Git. */
  const judge = (command, scene, app) =>
    scene.run(command, '-f', `${app.repository.folder}/app.yaml`, '-ojson', ...MANAGER);
  const MANAGER = ['--field-manager', 'argocd-controller'];

  test.concurrent.each(Object.keys(MODES))(
    '%s: a commit rolls once, a refusal stays, and it is in sync throughout',
    async (mode) => {
      const { scene, app } = await open([web], { syncOptions: MODES[mode] });
      await app.commit([config('two'), web]);
      await scene.until('two two');
      const next = withImage(web, 'app:2');
      await app.commit([config('three'), next]);
      await scene.until('three three');
      await app.shows('Synced Healthy');
      expect(await scene.revisions([web])).toEqual([3]);
      expect(await judge('diff', scene, app)).toMatchObject({ code: 0 });

      await scene.event(web, 'RolloutComplete');
      await scene.run('wait deploy/web');
      const uids = await scene.uids();
      await app.commit([config('bad'), next]);
      await scene.event(web, 'RolledBack');
      await scene.until('three three');
      const snapshots = (await scene.snapshots()).length;
      await app.refresh();
      await app.shows('Synced Degraded');
      await scene.settled();
      expect([await scene.uids(), (await scene.snapshots()).length]).toEqual([uids, snapshots]);
    },
  );

  test.concurrent.each(KINDS)("the guide's health check follows a %s", async (kind) => {
    const each = guarded(kind, 'web');
    const { scene, app } = await open([each]);
    await app.commit([config('bad'), each]);
    await scene.event(each, 'RolledBack');
    await scene.until('one one');
    await app.shows('Synced Degraded');
    await app.commit([config('hang'), each]);
    await app.shows('Synced Progressing');
    await app.commit([config('two'), each]);
    await scene.until('two two');
    await app.shows('Synced Healthy');
  });

  test.concurrent('config in an earlier sync wave runs with the old image', async () => {
    const early = (value) => {
      const object = config(value);
      object.metadata.annotations = { 'argocd.argoproj.io/sync-wave': '-1' };
      return object;
    };
    const { scene, app } = await open([web]);
    await app.commit([early('two'), withImage(web, 'app:2')]);
    await scene.until('two+app:2 two+app:2', 'web', ['value', 'image']);
    expect(await scene.revisions([web])).toEqual([3]);
  });

  test.concurrent('a hold from kubectl stays, unless a sync replaces the workload', async () => {
    for (const [mode, hold] of [
      ['client-side', 'true'],
      ['server-side', 'true'],
      ['replacing', undefined],
    ]) {
      const { scene, app } = await open([web], { syncOptions: MODES[mode] });
      await scene.kubectl(['annotate', 'deploy/web', `${HOLD}=true`]);
      await app.commit([config('two'), web]);
      expect([mode, (await scene.get(web)).metadata.annotations[HOLD]]).toEqual([mode, hold]);
    }
  });

  test.concurrent(
    "the guide's hook holds a sync, fails a bad one, and lets the fix by",
    async () => {
      const [{ spec }] = yamlIn(GUIDE, 'syncPolicy');
      const { scene, app } = await open([web, ...HOOK], spec.syncPolicy);
      await app.commit([config('two'), web, ...HOOK]);
      expect(await scene.values('web')).toBe('two two');

      await app.push([config('bad'), web, ...HOOK]);
      await app.until('a failed attempt', ({ operationState }) => operationState.retryCount > 0);
      await app.push([config('three'), web, ...HOOK]);
      const { operationState } = await app.synced();
      // It is still the operation that began with the bad commit, so no retries were sat out.
      expect(operationState.retryCount).toBeGreaterThan(0);
      expect(await scene.values('web')).toBe('three three');
    },
  );

  test.concurrent('plan knows that a key removed from stringData stays', async () => {
    const db = (stringData) => ({ ...secret('db', {}), data: undefined, stringData });
    const reader = workload('Deployment', 'web', reading('secret/db'));
    const { scene, app } = await open([db({ a: '1', b: '2' }), reader]);
    await app.commit([config('one'), db({ a: '1' }), reader]);
    expect(Object.keys((await scene.get(db({}))).data)).toEqual(['a', 'b']);
    const { code, stdout } = await judge('plan', scene, app);
    expect([code, stdout]).toEqual([0, expect.not.stringContaining('"roll"')]);
  });

  test("invalidating a cluster's cache rewrites its Secret, and moves no hash", async () => {
    const caller = await Caller.create(cluster);
    const look = async () => ({
      data: (await argo.home.get(secret('local', {}))).data,
      hash: (await caller.get('/v1/namespaces/argocd/clusters/local')).configHash,
    });
    const before = await look();
    const id = encodeURIComponent(cluster.plane.url);
    const answer = await fetch(`${argo.url}/api/v1/clusters/${id}/invalidate-cache`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
    });
    expect(answer.status).toBe(200);
    const after = await look();
    expect([after.data.name, after.data.config]).not.toContain(before.data.name);
    expect(after.data.config).not.toBe(before.data.config);
    expect(after.hash).toBe(before.hash);
  });

  test('it installs the chart, which then works and stays in sync', async () => {
    await cluster.plane.kubectl(['delete', 'mutatingwebhookconfigurations', '--all']);
    await cluster.replica.daemon.stop();
    const release = new Release(cluster.plane);
    await release.createNamespace();
    const valuesObject = { tls: { mode: 'selfManaged' }, webhook: { timeoutSeconds: 30 } };
    const source = { helm: { releaseName: 'confighash', valuesObject } };
    const app = new Application(argo.home, release.namespace, { source });
    cpSync(CHART, app.repository.folder, { recursive: true });
    await app.commit();
    await release.run();
    await release.reachable(await cluster.scene());
    await waitFor(
      'the CA',
      async () => (await release.registration()).webhooks[0].clientConfig.caBundle,
    );
    await app.refresh();
    await app.shows('Synced Healthy');
    await release.pods.close();
  });
});
