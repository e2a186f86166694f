// Which config counts as good, and what a rollback goes back to.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { outcomeByValues } from '../../dev/cluster/kubelet/runtime.js';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, KINDS, reading, recordOf, refusalOf } from '../support/objects.js';
import { config, pinned } from '../support/pinned.js';
import {
  emptyScene,
  expectWaitToFail,
  guarded,
  healthy,
  password,
  refusing,
  serveProtected,
  startsOn,
  statusOf,
  UNPINNED,
  WITH_SECRET,
} from '../support/proven.js';
import { upgradeWithPins } from '../support/upgrade.js';

/** Long enough for the leader, which looks at pods every few seconds, to have acted on a crash loop. */
const GRACE_MS = 8000;

/** A program that crashes on any config while `isDown` is set, as when its database is away. */
function withOutage() {
  const outage = {
    isDown: false,
    start: (started) => (outage.isDown ? 'crash' : outcomeByValues(started)),
  };
  return outage;
}

const untilCrashLoop = (scene, pod) =>
  waitFor(
    'a crash loop',
    async () => (await scene.get(pod)).status.containerStatuses[0].restartCount > 3,
  );

needs('control-plane', 'helm3')('proven config', () => {
  const cluster = useCluster();
  beforeAll(() => serveProtected(cluster));

  const untilRolled = (scene, app, count) =>
    waitFor('the roll', async () => (await scene.rolls([app]))[0] >= count);

  /** Scales a workload to zero, and gives it that value meanwhile. */
  async function changeAtZero(scene, app, value) {
    await scene.patch(app, { spec: { replicas: 0 } });
    await scene.until('');
    await scene.put(config(value));
    await untilRolled(scene, app, 1);
    await scene.kubectl(['rollout', 'status', `${app.kind}/web`]);
  }

  describe('a rollback', () => {
    test.concurrent.each([
      ['StatefulSet', 'a scale-up'],
      ['Deployment', 'a scale-up'],
      ['StatefulSet', 'a lost pod'],
      ['DaemonSet', 'a lost pod'],
    ])('takes a %s to its last config, though %s left a pod unavailable', async (kind, cause) => {
      let gate = Promise.resolve();
      let open;
      const start = async (started) => {
        if (started.env.value === 'two') await gate;
        return outcomeByValues(started);
      };
      const app = guarded(kind, 'web');
      const scene = await healthy(cluster, [app], { start });
      await scene.put(config('two'));
      expect(await scene.run('wait configmap/app')).toMatchObject({ code: 0 });
      const [pods, onOne] = [await scene.pods(), startsOn(scene, 'one')];

      gate = new Promise((resolve) => (open = resolve));
      if (cause === 'a scale-up') await scene.patch(app, { spec: { replicas: 3 } });
      else await scene.deletePod(pods.pop());
      await waitFor('the slow pod', () => startsOn(scene, 'two') === 3);
      await scene.put(config('bad'));
      await untilRolled(scene, app, 2);
      await scene.revisions([app]);
      open();

      await scene.event(app, 'RolledBack');
      await scene.until(cause === 'a scale-up' ? 'two two two' : 'two two');
      expect(startsOn(scene, 'one')).toBe(onOne);
      expect(await scene.uids()).toEqual(
        expect.arrayContaining(pods.map(({ metadata }) => metadata.uid)),
      );
    });

    test.concurrent.each(['Deployment', 'StatefulSet'])(
      'takes back config that a %s got at zero replicas, once its pods crash',
      async (kind) => {
        const app = guarded(kind, 'web');
        const scene = await healthy(cluster, [app]);
        await changeAtZero(scene, app, 'bad');
        await scene.patch(app, { spec: { replicas: 2 } });
        await expectWaitToFail(scene, 'configmap/app');
        await scene.event(app, 'RolledBack');
        await scene.until('one one');
      },
    );

    test.concurrent('skips config that no pod ever ran', async () => {
      const app = guarded('Deployment', 'web');
      const scene = await healthy(cluster, [app]);
      await changeAtZero(scene, app, 'hang');
      await scene.put(config('bad'));
      await untilRolled(scene, app, 2);
      await scene.patch(app, { spec: { replicas: 2 } });
      await scene.until('one one');
    });

    test.concurrent.each([
      ...KINDS.map((kind) => [kind, 'came before its ConfigMap']),
      ['Deployment', 'was adopted'],
      ['StatefulSet', 'was adopted'],
    ])('is possible at the first change of a %s that %s', async (kind, origin) => {
      const app = guarded(kind, 'web');
      const isAdopted = origin === 'was adopted';
      const scene = await emptyScene(cluster, { enabled: !isAdopted });
      if (isAdopted) {
        await scene.put(config('one'), app);
        await scene.until('one one');
        await scene.enable();
        await waitFor('adoption', async () => recordOf(await scene.get(app)));
      } else await scene.kubectl(['apply', '-f-'], app, config('one'));
      expect(await scene.run(`wait ${kind}/web`)).toMatchObject({ code: 0 });
      const uids = await scene.uids();
      await waitFor('a snapshot', async () => (await scene.snapshots()).length > 0);
      expect([await scene.uids(), await scene.rolls([app])]).toEqual([uids, [0]]);

      await scene.put(config('bad'));
      await scene.event(app, 'RolledBack');
      await scene.until('one one');
    });

    test.concurrent.each([
      ...KINDS.map((kind) => [kind, 'with']),
      ['Deployment', 'after'],
      ['StatefulSet', 'after'],
    ])('of a %s keeps a Secret that was rotated %s the bad change', async (kind, when) => {
      const app = guarded(kind, 'web', WITH_SECRET);
      const scene = await healthy(cluster, [app]);
      if (when === 'with')
        await Promise.all([scene.put(config('bad')), scene.put(password('new'))]);
      else {
        scene.kubelet.restartLimit = 1;
        await scene.put(config('bad'));
        await waitFor('a crash', () => startsOn(scene, 'bad') > 0);
        await scene.put(password('new'));
        await untilRolled(scene, app, 2);
        scene.kubelet.restartLimit = Infinity;
      }
      await scene.event(app, 'RolledBack');
      await scene.until('one+new one+new', 'web', ['value', 'password']);
    });

    test.concurrent.each(['two', 'one'])(
      'of two ConfigMaps lets the innocent one in again when the bad one becomes %s',
      async (fix) => {
        const app = guarded('Deployment', 'web', reading('configmap/app', 'configmap/extra'));
        const extra = (level) => configMap('extra', { level });
        const scene = await healthy(cluster, [extra('old'), app]);
        await scene.annotate(app, { 'confighash.dev/hold': 'true' });
        await scene.put(config('bad'), extra('new'));
        await scene.annotate(app, { 'confighash.dev/hold': null });
        await scene.event(app, 'RolledBack');
        await scene.until('one+old one+old', 'web', ['value', 'level']);

        await scene.put(config(fix));
        await scene.until(`${fix}+new ${fix}+new`, 'web', ['value', 'level']);
        expect(refusalOf(await scene.get(app))).toBeUndefined();
      },
    );

    test.concurrent(
      'says that the workload is safe and what to fix, before any way to release',
      async () => {
        const app = guarded('Deployment', 'web');
        const scene = await refusing(cluster, app);
        const [advice] = (await scene.event(app, 'RolledBack')).message.split('confighash release');
        expect(advice).toMatch(/\b(safe|healthy|runs|running|serv(es|ing))\b/i);
        expect(advice).toMatch(/\b(fix|correct)\b.*configmap\/app/is);
      },
    );

    test.concurrent.each(KINDS)(
      'never follows a later crash of a %s whose config was proven',
      async (kind) => {
        const [app, outage] = [guarded(kind, 'web'), withOutage()];
        const scene = await healthy(cluster, [app], outage);
        await scene.put(config('two'));
        await scene.event(app, 'RolloutComplete');
        await scene.until('two two');

        outage.isDown = true;
        const [pod] = await scene.pods();
        scene.kubelet.restart(pod);
        await untilCrashLoop(scene, pod);
        await sleep(GRACE_MS);
        expect([await scene.rolls([app]), await scene.values()]).toEqual([[1], 'two two']);
      },
    );
  });

  describe('without a rollback', () => {
    const each = (kinds) =>
      kinds.flatMap((kind) => [
        ['a pinned', kind, {}],
        ['an unpinned', kind, UNPINNED],
      ]);

    test.concurrent.each(each(KINDS))(
      'a crash loop of %s %s shows as failed, and ends wait at once',
      async (_title, kind, options) => {
        const app = pinned(kind, 'web', options);
        const scene = await healthy(cluster, [app]);
        await scene.put(config('bad'));
        await expectWaitToFail(scene, 'configmap/app');
        expect(await statusOf(scene, app)).toMatchObject({ rollout: 'failed' });
        expect(await scene.rolls([app])).toEqual([1]);
      },
    );

    test.concurrent.each(each(['Deployment', 'StatefulSet']))(
      '%s %s that crashes as it wakes from zero shows as failed',
      async (_title, kind, options) => {
        const app = pinned(kind, 'web', options);
        const scene = await healthy(cluster, [app]);
        await changeAtZero(scene, app, 'bad');
        await scene.patch(app, { spec: { replicas: 2 } });
        await expectWaitToFail(scene, `${kind}/web`);
        expect(await statusOf(scene, app)).toMatchObject({ rollout: 'failed' });
      },
    );

    test.concurrent('failed config that gets there after all is proven', async () => {
      const [app, outage] = [pinned('Deployment', 'web'), withOutage()];
      const scene = await healthy(cluster, [app], outage);
      outage.isDown = true;
      await scene.put(config('two'));
      await scene.event(app, 'RolloutFailed');
      outage.isDown = false;
      await scene.until('two two');
      await scene.event(app, 'RolloutComplete');
      expect(await scene.run('wait configmap/app')).toMatchObject({ code: 0 });

      await scene.put(config('bad'));
      await scene.until('bad two two');
      expect(await scene.run('rollback deploy/web')).toMatchObject({ code: 0 });
      await scene.until('two two');
    });
  });
});

needs('control-plane', 'helm3')('config that an older release recorded', () => {
  const cluster = useCluster({ controllers: false });

  test('counts as proven: an unrelated crash takes nothing back, and a bad change returns to it', async () => {
    const outage = withOutage();
    const scene = await upgradeWithPins(cluster, outage);
    await scene.settled();
    const apps = KINDS.map((kind) => pinned(kind, 'rolled'));

    outage.isDown = true;
    const pods = await scene.pods('rolled');
    for (const pod of pods) scene.kubelet.restart(pod);
    for (const pod of pods) await untilCrashLoop(scene, pod);
    await sleep(GRACE_MS);
    outage.isDown = false;
    await scene.until('two two two', 'rolled');
    expect(await scene.rolls(apps)).toEqual([0, 0, 0]);

    await scene.put(configMap('rolled', { value: 'bad' }));
    await waitFor('a rollback', async () => (await scene.rolls(apps)).includes(2));
    await scene.until('two two two', 'rolled');
  });
});
