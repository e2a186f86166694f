// Waves together with pinning, and the deadline by which config must be proven.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { outcomeByValues } from '../../dev/cluster/kubelet/runtime.js';
import { waitFor } from '../../dev/cluster/process.js';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { chartAccount } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { custom, installCrd } from '../support/custom-kinds.js';
import { Caller } from '../support/hash-api.js';
import { startHoldingProxy } from '../support/holding-proxy.js';
import { playRollouts } from '../support/played-rollouts.js';
import { needs } from '../support/needs.js';
import { KINDS, reading, recordOf, workload } from '../support/objects.js';
import { config, pinned } from '../support/pinned.js';
import {
  canaryOf,
  emptyScene,
  expectWaitToFail,
  guarded,
  healthy,
  isHalted,
  password,
  serveProtected,
  statusOf,
  UNPINNED,
  WITH_SECRET,
  withImage,
  WRITERS,
} from '../support/proven.js';

/** Enough slots that no story waits for another. */
const WAVES = { maxConcurrentRollouts: 50 };
const pair = (kind, options?) => ['a', 'b'].map((name) => guarded(kind, name, options));

needs('control-plane', 'helm3')('waves with pinning', () => {
  const cluster = useCluster();
  beforeAll(() => serveProtected(cluster, WAVES));
  const untilHalted = (scene, app) =>
    waitFor('the halt', async () => isHalted(await scene.get(app)));

  /** The canary refuses `bad`, and the other consumer is halted. */
  async function halting(kind) {
    const apps = pair(kind, WITH_SECRET);
    const scene = await healthy(cluster, apps);
    await scene.put(config('bad'));
    const { canary, followers } = await canaryOf(scene, apps, 'bad');
    const [halted] = followers;
    await scene.event(canary, 'RolledBack');
    await untilHalted(scene, halted);
    await scene.until('one one one one');
    return { scene, halted, name: halted.metadata.name };
  }

  describe('a halted consumer', () => {
    test.concurrent.each(['Deployment', 'StatefulSet'])(
      '%s that had no replicas wakes on its proven config',
      async (kind) => {
        const [awake, asleep] = pair(kind);
        const scene = await healthy(cluster, [awake, asleep]);
        await scene.patch(asleep, { spec: { replicas: 0 } });
        await scene.until('', 'b');
        await scene.put(config('bad'));
        await scene.event(awake, 'RolledBack');
        await scene.patch(asleep, { spec: { replicas: 2 } });
        await scene.until('one one', 'b');
        expect(scene.appsThatRead('bad')).toEqual(['a']);
      },
    );

    test.concurrent.each([
      ['Deployment', 'server-side apply'],
      ['StatefulSet', 'client-side apply'],
      ['DaemonSet', 'patch'],
    ])(
      '%s is warned of a deploy by %s, and keeps its image when the config crashes',
      async (kind, writer) => {
        const { scene, halted, name } = await halting(kind);
        const { stderr } = await WRITERS[writer](scene, withImage(halted, 'app:2'));
        await scene.until('one+app:2 one+app:2', name, ['value', 'image']);
        expect(stderr).toMatch(/Warning: .*configmap\/app/);
      },
    );

    test.concurrent.each(KINDS)(
      '%s stays on its proven config through rollout restart',
      async (kind) => {
        const { scene, name } = await halting(kind);
        const old = await scene.uids(name);
        await scene.kubectl(['rollout', 'restart', `${kind}/${name}`]);
        await waitFor('new pods', async () => {
          const uids = await scene.uids(name);
          return scene.appsThatRead('bad').includes(name) || !uids.some((uid) => old.includes(uid));
        });
        expect(scene.appsThatRead('bad')).not.toContain(name);
        await scene.until('one one', name);
      },
    );

    test.concurrent.each(KINDS)(
      '%s gets a rotated Secret with its old snapshot, and the fix later',
      async (kind) => {
        const { scene, name } = await halting(kind);
        const all = (text) =>
          scene.until(Array(4).fill(text).join(' '), undefined, ['value', 'password']);
        await scene.put(password('new'));
        await all('one+new');
        expect(scene.appsThatRead('bad')).not.toContain(name);
        await scene.put(config('two'));
        await all('two+new');
      },
    );
  });

  describe('a bad Secret', () => {
    async function failing() {
      const apps = pair('Deployment', WITH_SECRET);
      const scene = await healthy(cluster, apps);
      await scene.put(password('bad'));
      const { canary, followers } = await canaryOf(scene, apps, 'bad');
      await scene.event(canary, 'RolloutFailed');
      return { scene, canary, follower: followers[0] };
    }

    test.concurrent('halts the others with an Event, until it is restored', async () => {
      const { scene, canary, follower } = await failing();
      const { name } = canary.metadata;
      expect((await scene.event(follower, 'RolloutHalted')).message).toContain(
        `deployment/${name}`,
      );
      expect((await statusOf(scene, follower)).reason).toContain(`deployment/${name}`);
      await scene.put(password('old'));
      await scene.until('old old old old', undefined, ['password']);
      expect(scene.appsThatRead('bad')).toEqual([name]);
    });

    test.concurrent('is what rollback says to restore', async () => {
      const { scene, canary } = await failing();
      const { code, stdout, stderr } = await scene.run(`rollback deploy/${canary.metadata.name}`);
      expect(stdout + stderr).toMatch(/restore\b.*secret\/db/i);
      expect(stdout + stderr).not.toContain('rollout undo');
      expect(code).toBe(1);
    });
  });

  // This restarts the server, so it runs alone.
  describe('a key that is lost while the canary crashes', () => {
    test('stops neither the rollback nor the halt', async () => {
      const apps = [...pair('Deployment'), guarded('Deployment', 'c')];
      const scene = await healthy(cluster, apps);
      const uids = await scene.uids();
      scene.kubelet.restartLimit = 1;
      await scene.put(config('bad'));
      const { canary, followers } = await canaryOf(scene, apps, 'bad');
      await cluster.plane.kubectl(['-n', OWN_NAMESPACE, 'delete', 'secret', 'confighash-key']);
      await serveProtected(cluster, WAVES);
      await scene.settled();
      scene.kubelet.restartLimit = Infinity;

      await scene.event(canary, 'RolledBack');
      for (const follower of followers) await untilHalted(scene, follower);
      await scene.until('one one one one one one');
      expect([await scene.uids(), scene.appsThatRead('bad')]).toEqual([
        uids,
        [canary.metadata.name],
      ]);

      await scene.put(config('two'));
      await scene.until('two two two two two two');
    });
  });
});

needs('control-plane', 'helm3')('the deadline of a rollout', () => {
  const DEADLINE_S = 12;
  const cluster = useCluster();
  beforeAll(() => serveProtected(cluster, { ...WAVES, rolloutTimeout: `${DEADLINE_S}s` }));
  const slowOnTwo = (isSlow) => async (started) => {
    if (started.env.value === 'two' && isSlow(started.pod.metadata.labels.app)) await sleep(3000);
    return outcomeByValues(started);
  };

  test.concurrent.each([
    ['Deployment', { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } }],
    ['StatefulSet', {}],
  ])(
    'starts again with each step that a %s makes, so a slow canary halts nobody',
    async (kind, spec) => {
      const apps = pair(kind, { spec: { replicas: 7, ...spec } });
      let canary;
      const scene = await healthy(cluster, apps, {
        start: slowOnTwo((name) => (canary ??= name) === name),
      });
      await scene.put(config('two'));
      expect(await scene.run('wait configmap/app --timeout=90s')).toMatchObject({ code: 0 });
      const reasons = (await scene.list('v1', 'events')).map(({ reason }) => reason);
      expect(reasons.filter((reason) => /^Roll.*(Halted|Failed|Back)$/.test(reason))).toEqual([]);
      for (const app of apps) expect((await scene.versions(app)).some(isHalted)).toBe(false);
    },
  );

  test.concurrent('is told on a stream of the hash API, though nothing was written', async () => {
    const app = pinned('StatefulSet', 'web', UNPINNED);
    const scene = await healthy(cluster, [app]);
    const caller = await Caller.create(cluster);
    const path = `/v1/namespaces/${scene.namespace}/statefulsets`;
    const stream = await caller.watch(path);
    try {
      await scene.put(config('hang'));
      await waitFor('GET to say so', async () => {
        await sleep(1000);
        return (await caller.get(`${path}/web`)).rollout === 'failed';
      });
      await waitFor('the stream to say so', () => stream.events.at(-1).object.rollout === 'failed');
      expect(stream.events.at(-1).type).toBe('MODIFIED');
    } finally {
      stream.close();
    }
  });

  /** A workload that got the value at zero replicas longer ago than the deadline, and now wakes. */
  async function wakingOn(kind, value) {
    const spec = kind === 'Deployment' ? { progressDeadlineSeconds: DEADLINE_S } : {};
    const app = guarded(kind, 'web', { spec });
    const scene = await healthy(cluster, [app], { start: slowOnTwo(() => true) });
    await scene.patch(app, { spec: { replicas: 0 } });
    await scene.until('');
    await scene.put(config(value));
    await scene.event(app, 'ConfigChanged');
    await sleep((DEADLINE_S + 1) * 1000);
    await scene.patch(app, { spec: { replicas: 2 } });
    return { scene, app };
  }

  test.concurrent.each(['Deployment', 'StatefulSet'])(
    'runs from the first pod of a %s that wakes from zero',
    async (kind) => {
      const { scene, app } = await wakingOn(kind, 'two');
      expect(await scene.run('wait configmap/app --timeout=60s')).toMatchObject({ code: 0 });
      await scene.until('two two');
      expect(await scene.rolls([app])).toEqual([1]);
    },
  );

  test.concurrent.each(['Deployment', 'StatefulSet'])(
    'fails a %s whose pods hang as it wakes from zero',
    async (kind) => {
      const { scene, app } = await wakingOn(kind, 'hang');
      await expectWaitToFail(scene, 'configmap/app');
      await scene.event(app, 'RolledBack');
      await scene.until('one one');
    },
  );
});

needs('control-plane', 'helm3')('a canary that is an Argo Rollout', () => {
  const cluster = useCluster({ own: true });
  const values = { ...WAVES, argoRollouts: true };

  test('stays the only one while a new leader cannot list Rollouts', async () => {
    const { plane } = cluster;
    await installCrd(plane, 'Rollout');
    await serveProtected(cluster, values);
    const reads = reading('configmap/app');
    const strategy = { canary: { steps: [{ setWeight: 33 }, { pause: {} }] } };
    const canary = custom('Rollout', 'a', { ...reads, spec: { replicas: 2, strategy } });
    const follower = workload('Deployment', 'b', {
      ...reads,
      annotations: { 'confighash.dev/hold': 'true' },
    });
    const scene = await emptyScene(cluster);
    playRollouts(scene);
    await scene.deploy(config('one'), canary, follower);
    await scene.put(config('two'));
    await scene.until('one one two', 'a');
    await scene.annotate(follower, { 'confighash.dev/hold': null });
    await waitFor(
      'its place in the queue',
      async () => recordOf(await scene.get(follower)).waiting?.reason !== 'hold',
    );

    const proxy = await startHoldingProxy(plane);
    try {
      const rollouts = /argoproj\.io\/.*\/rollouts\?/;
      proxy.failing = rollouts;
      const token = await chartAccount(plane, undefined, {
        ...values,
        pinning: ['configmaps'],
        evict: true,
      });
      const kubeconfig = plane.writeKubeconfig('proxied', token, proxy.url);
      const flags = [
        '--argo-rollouts',
        '--max-concurrent-rollouts=50',
        '--pinning=configmaps',
        '--evict',
      ];
      const outage = async () => {
        await waitFor('a failed list', () => proxy.seen.some((url) => rollouts.test(url)));
        await sleep(8000);
        proxy.failing = undefined;
      };
      await Promise.all([cluster.restart(flags, { kubeconfig }), outage()]);
      await scene.settled();
      expect(await scene.rolls([follower])).toEqual([0]);

      await scene.patch(canary, { status: { promoteFull: true } }, '/status');
      await scene.until('two two two');
    } finally {
      proxy.close();
    }
  });
});
