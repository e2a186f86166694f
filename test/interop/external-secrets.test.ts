import { beforeAll, expect, test } from '@jest/globals';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { externalSecret, rotateAsInGuide, STATUS } from '../support/makers.js';
import { needs } from '../support/needs.js';
import { installCrdsOf, startProgram } from '../support/neighbours.js';
import { keyOf, reading, secret, workload } from '../support/objects.js';

needs(
  'control-plane',
  'helm3',
  'external-secrets',
)('beside External Secrets', () => {
  const cluster = useCluster({ own: true });
  beforeAll(async () => {
    await installCrdsOf(cluster.plane, 'external-secrets');
    await serveAsChart(cluster, { webhook: { timeoutSeconds: 30 } }, '--lease-duration=15s');
    const live = `--live-addr=127.0.0.1:${await freePort()}`;
    startProgram(cluster.plane, 'external-secrets', ['--metrics-addr=0', live, '--concurrent=4']);
  });

  const store = (values) => ({
    apiVersion: 'external-secrets.io/v1',
    kind: 'SecretStore',
    metadata: { name: 'store' },
    spec: {
      provider: { fake: { data: Object.entries(values).map(([key, value]) => ({ key, value })) } },
    },
  });
  const maker = (keys = { value: 'a', version: 'version' }, spec?) =>
    externalSecret('credentials', keys, spec);
  const web = workload('Deployment', 'web', reading('secret/credentials'));

  async function open(made = maker(), ...others) {
    const scene = await cluster.runningScene();
    await scene.put(store({ a: 'one', b: 'two', version: 'v1' }), made);
    expect(await scene.run('wait es/credentials --timeout=90s')).toMatchObject({ code: 0 });
    await scene.deploy(web, ...others);
    const gate = (line, object) =>
      cluster.confighash([...line.split(' '), '-f-', '-n', scene.namespace], {
        input: JSON.stringify(object),
      });
    return { scene, gate };
  }

  test.concurrent('a refresh rolls nothing, and a new value once', async () => {
    const { scene } = await open(maker(undefined, { refreshInterval: '1s' }));
    const refreshed = async () => (await scene.get(maker())).status.refreshTime;
    const before = await refreshed();
    await waitFor('a refresh', async () => (await refreshed()) > before);
    await scene.settled();
    expect(await scene.rolls([web])).toEqual([0]);
    await scene.put(store({ a: 'new', version: 'v2' }));
    await scene.until('new');
    await scene.settled();
    expect(await scene.rolls([web])).toEqual([1]);
  });

  test.concurrent(
    'wait follows a changed ExternalSecret, whose status is as the tests play it',
    async () => {
      const { scene, gate } = await open();
      const changed = maker({ value: 'b' });
      await scene.put(changed);
      expect(await gate('wait', changed)).toMatchObject({ code: 0 });
      expect(await scene.values()).toBe('two');
      const synced = { ...STATUS.ExternalSecret.synced(2), refreshTime: expect.any(String) };
      expect((await scene.get(changed)).status).toMatchObject(synced);

      const broken = maker({ value: 'absent' });
      await scene.put(broken);
      expect(await gate('wait --timeout=8s', broken)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('not synced (SecretSyncedError)'),
      });
      expect((await scene.get(broken)).status).toMatchObject({
        ...synced,
        ...STATUS.ExternalSecret.failed(),
      });
    },
  );

  test.concurrent('what plan says of a changed ExternalSecret comes true', async () => {
    const needy = workload('Deployment', 'needy', {
      env: [keyOf('secret/credentials', 'version')],
    });
    const { scene, gate } = await open(maker(), needy);
    const effects = async (object) =>
      JSON.parse((await gate('plan -ojson --field-manager=test', object)).stdout).items.map(
        ({ name, effect }) => `${name} ${effect}`,
      );
    expect(await effects(maker())).toEqual([]);
    expect(await effects(maker({ value: 'b', version: 'version' }))).toEqual(['web roll']);
    expect(await effects(maker({ value: 'b' }))).toEqual(['needy missing', 'web roll']);
    await scene.put(maker({ value: 'b' }));
    await scene.event(needy, 'SourceMissing');
    expect(Object.keys((await scene.get(secret('credentials', {}))).data)).toEqual(['value']);
  });

  test.concurrent("the guide's script passes only for the version that has arrived", async () => {
    const { scene } = await open();
    expect(await rotateAsInGuide(scene, 'v2')).toMatchObject({
      code: 1,
      stdout: expect.not.stringContaining('revoke'),
    });
    await scene.put(store({ a: 'new', version: 'v2' }));
    expect(await rotateAsInGuide(scene, 'v2')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('revoke'),
    });
    expect(await scene.values()).toBe('new');
  });
});
