import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { sleep } from '../../src/support/time.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import {
  configMap,
  eachKind,
  reading,
  recordOf,
  secret,
  stampOf,
  workload,
} from '../support/objects.js';

const HOLD = 'confighash.dev/hold';

needs('control-plane')('pacing', () => {
  const cluster = useCluster({
    serve: ['--flap-limit=3/25s', '--compat=reloader,wave', '--shared-namespaces=shared'],
  });
  const waitingOf = async (scene, app) => recordOf(await scene.get(app)).waiting;

  test('a Secret that is rewritten without end rolls a few times, warns, and its last value arrives', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/db'));
    await scene.put(secret('db', { p: '0' }), ...apps);
    let value = 0;
    const rewrite = () => scene.put(secret('db', { p: String(++value) }));
    const tripped = async () =>
      (await Promise.all(apps.map((app) => scene.events(app, 'Flapping')))).every(
        (all) => all.length,
      );
    await waitFor('the breaker', async () => (await rewrite()) && tripped(), 60_000);
    const writes = cluster.writes(scene).length;
    for (let round = 0; round < 20; round++) await rewrite().then(() => sleep(100));
    await scene.kubectl(['apply', '-f-'], ...apps);
    expect([await scene.rolls(apps), cluster.writes(scene).length]).toEqual([[3, 3, 3], writes]);
    expect((await scene.event(apps[0], 'Flapping')).type).toBe('Warning');
    expect(await cluster.replica.metric('confighash_rolls_waiting{reason="flap"}')).toBe(3);

    const last = stampOf(await scene.put(workload('Deployment', 'fresh', reading('secret/db'))));
    for (const app of apps)
      await waitFor('the last value', async () => stampOf(await scene.get(app)) === last, 60_000);
    expect(await scene.rolls(apps)).toEqual([4, 4, 4]);
  });

  test('a deferred roll survives kill -9: one roll when due, none if the config was reverted', async () => {
    const scene = await cluster.scene();
    const annotations = { 'confighash.dev/min-interval': '15s' };
    const [due, reverted] = ['due', 'reverted'].map((name) =>
      eachKind(name, { ...reading(`secret/${name}`), annotations }),
    );
    const config = (p) => [secret('due', { p }), secret('reverted', { p })];
    await scene.put(...config('1'), ...due, ...reverted, ...config('2'));
    await scene.settled();
    await scene.put(...config('3'));
    await scene.settled();
    const { reason, until } = await waitingOf(scene, due[0]);
    expect(reason).toBe('min-interval');

    await cluster.replica.daemon.stop('SIGKILL');
    await scene.put(secret('reverted', { p: '2' }));
    await cluster.restart();
    for (const app of [...due, ...reverted])
      await waitFor('the wait to end', async () => !(await waitingOf(scene, app)), 60_000);
    expect(recordOf(await scene.get(due[0])).rolls.at(-1)).toBeGreaterThanOrEqual(until);
    expect(await scene.rolls([...due, ...reverted])).toEqual([2, 2, 2, 1, 1, 1]);
  });

  test("a hold on the namespace stops the very next roll, but not someone's own change", async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/db'));
    await scene.put(secret('db', { p: '1' }), ...apps);
    await scene.patchNamespace({ annotations: { [HOLD]: 'true' } });
    await scene.put(secret('db', { p: '2' }), ...apps);
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([0, 0, 0]);
    expect((await scene.event(apps[0], 'RollDeferred')).message).toBe(
      `The roll for secret/db waits: ${HOLD} is set`,
    );

    await scene.kubectl(['set', 'image', 'deploy/web', 'app=app:2']);
    expect(await scene.rolls(apps)).toEqual([1, 0, 0]);
    await scene.patchNamespace({ annotations: { [HOLD]: null } });
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([1, 1, 1]);
  });

  test('a roll waits for its window, and comes when that opens', async () => {
    const scene = await cluster.scene();
    const opens = Math.ceil((Date.now() + 8000) / 60_000) * 60;
    const annotations = {
      'confighash.dev/window': `${new Date(opens * 1000).getUTCMinutes()} * * * * Asia/Tokyo 10m`,
    };
    const app = workload('Deployment', 'web', { ...reading('secret/db'), annotations });
    await scene.put(secret('db', { p: '1' }), app, secret('db', { p: '2' }));
    expect(await waitFor('the wait', () => waitingOf(scene, app))).toMatchObject({
      reason: 'window',
      until: opens,
    });
    await waitFor('the window', async () => (await scene.rolls([app]))[0], 100_000);
    expect(recordOf(await scene.get(app)).rolls[0]).toBeGreaterThanOrEqual(opens);
  });

  test("Reloader's patterns and Wave's shared objects are followed, with no edit to the template", async () => {
    const shared = await cluster.scene({ enabled: false, name: 'shared' });
    const scene = await cluster.scene({ enabled: false });
    const apps = [
      workload('Deployment', 'pattern', {
        annotations: { 'configmap.reloader.stakater.com/reload': 'flags-.*' },
      }),
      workload('DaemonSet', 'wave', {
        annotations: {
          'wave.pusher.com/update-on-config-change': 'true',
          'wave.pusher.com/extra-secrets': 'shared/ca',
        },
      }),
    ];
    await shared.put(secret('ca', { crt: '1' }));
    await scene.put(...apps);
    await scene.enable();
    await scene.settled();
    await scene.put(configMap('flags-new', { a: '1' }));
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([0, 0]);
    await scene.put(configMap('flags-new', { a: '2' }));
    await shared.put(secret('ca', { crt: '2' }));
    await scene.settled();
    await scene.delete(configMap('flags-new'));
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([1, 1]);
  });

  test('--adopt restart stamps running workloads at once, and once', async () => {
    await cluster.restart(['--adopt=restart']);
    const scene = await cluster.scene({ enabled: false });
    const apps = eachKind('web', reading('secret/db'));
    await scene.put(secret('db', { p: '1' }), ...apps);
    await scene.enable();
    expect((await scene.event(apps[0], 'ConfigChanged')).message).toMatch(/--adopt restart/);
    await scene.settled();
    expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
  });
});
