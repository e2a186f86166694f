// Every upgrade runs replicas of two releases at once, and either may hold the Lease or get a review.
import { beforeAll, expect, test } from '@jest/globals';
import { outcomeByValues } from '../../dev/cluster/kubelet/runtime.js';
import { waitFor } from '../../dev/cluster/process.js';
import { registerConfighash } from '../../dev/cluster/registration.js';
import { Replica } from '../../dev/cluster/replica.js';
import { chartAccount } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { earlierRelease } from '../support/earlier-release.js';
import { needs } from '../support/needs.js';
import { configMap, eachKind, reading, recordOf, refusalOf } from '../support/objects.js';

const describeUpgrade = needs('control-plane', 'helm3', 'earlier-release');
const SETUP_MS = 600_000;

/** A workload of each kind, with one pod, that pins the ConfigMap of the same name. */
const trio = (name) =>
  eachKind(name, {
    ...reading(`configmap/${name}`),
    annotations: { 'confighash.dev/pin': 'true', 'confighash.dev/on-failure': 'rollback' },
  });
const thrice = (value) => `${value} ${value} ${value}`;

/** Gives the enclosing `describe` a namespace in which the old release has rolled `names` out on `one`. */
function useOldRelease(names, maxConcurrentRollouts) {
  const cluster = useCluster();
  let kubeconfig;
  const rig = {
    scene: undefined,
    replicas: {},
    /** The trios whose containers crash whatever they read, as when their database is down. */
    broken: new Set(),
    async start(release) {
      const command = release === 'old' ? await earlierRelease() : undefined;
      const waves = `--max-concurrent-rollouts=${maxConcurrentRollouts}`;
      const args = ['--settle=300ms', '--pinning=configmaps', '--evict', waves];
      // A new right takes a moment to apply, and the server checks its rights as it starts.
      rig.replicas[release] = await waitFor('the server', () =>
        Replica.start(cluster.plane, { command, args, kubeconfig }),
      );
    },
    sendReviewsTo: (release) =>
      registerConfighash(cluster.plane, rig.replicas[release], { pinning: true }),
    isLeader: async (release) => (await rig.replicas[release].metric('confighash_leader')) === 1,
    /** Leaves the new release alone, with the reviews and the Lease. */
    async stopOld() {
      await rig.sendReviewsTo('new');
      await rig.replicas.old.daemon.stop();
      await waitFor('the new leader', () => rig.isLeader('new'));
    },
    async rollOut(value, ...trios) {
      await rig.scene.deploy(
        ...trios.flatMap((name) => [configMap(name, { value }), ...trio(name)]),
      );
      for (const name of trios) await rig.scene.until(thrice(value), name);
    },
    /** Writes config that crashes, and waits until some workload refuses it and all pods are on `good`. */
    async fail(name, good) {
      await rig.scene.put(configMap(name, { value: 'bad' }));
      await waitFor('a refusal', async () => (await rig.stored(name)).some(refusalOf), 60_000);
      await rig.scene.until(thrice(good), name);
    },
    async crashLoop(name) {
      const loops = ({ status }) => status.containerStatuses?.[0].restartCount >= 4;
      await waitFor('crash loops', async () => (await rig.scene.pods(name)).filter(loops)[2]);
    },
    stored: (name) => Promise.all(trio(name).map((each) => rig.scene.get(each))),
    /** What an upgrade must leave as it is. */
    async state(...trios) {
      const stored = (await Promise.all(trios.map(rig.stored))).flat();
      return {
        pods: await Promise.all(trios.map((name) => rig.scene.uids(name))),
        templates: stored.map(({ spec }) => spec.template),
        refusals: stored.map(refusalOf),
      };
    },
  };
  beforeAll(async () => {
    const values = { pinning: ['configmaps'], evict: true, maxConcurrentRollouts };
    const token = await chartAccount(cluster.plane, undefined, values);
    kubeconfig = cluster.plane.writeKubeconfig('chart', token);
    await rig.start('old');
    await rig.sendReviewsTo('old');
    const start = (started) =>
      rig.broken.has(started.pod.metadata.labels.app) ? 'crash' : outcomeByValues(started);
    rig.scene = await cluster.runningScene({ kubelet: { start } });
    await rig.rollOut('one', ...names);
  }, SETUP_MS);
  return rig;
}

for (const [leader, webhook] of [
  ['old', 'new'],
  ['new', 'old'],
]) {
  describeUpgrade(`the ${leader} leader with the ${webhook} webhook`, () => {
    const names = ['untouched', 'changed', 'refused'];
    const rig = useOldRelease(names, 5);
    let before;
    beforeAll(async () => {
      await rig.rollOut('two', 'untouched');
      await rig.fail('refused', 'one');
      await rig.scene.settled();
      before = await rig.state(...names);
      await rig.start('new');
      if (leader === 'new') {
        await rig.stopOld();
        await rig.start('old');
      }
      await rig.sendReviewsTo(webhook);
    }, SETUP_MS);

    /** One of the trio refuses `bad`, and the other two are halted. */
    async function expectBadToStayOut() {
      const { scene } = rig;
      const starts = scene.kubelet.starts.length;
      await scene.put(...trio('refused'));
      for (const pod of await scene.pods('refused')) await scene.deletePod(pod);
      await scene.settled();
      await scene.until(thrice('one'), 'refused');
      expect(scene.kubelet.starts.slice(starts).filter(({ env }) => env.value === 'bad')).toEqual(
        [],
      );
      const stored = await rig.stored('refused');
      const states = stored.map((each) =>
        refusalOf(each) ? 'refused' : recordOf(each).waiting?.reason,
      );
      expect(states.sort()).toEqual(['halted', 'halted', 'refused']);
    }

    test('restarts no pod, also when the manifests are applied again', async () => {
      await rig.scene.put(...names.flatMap(trio));
      await rig.scene.settled();
      expect(await rig.state(...names)).toEqual(before);
    });

    test('keeps a refusal and a halt', expectBadToStayOut);

    test('rolls once for a change of config', async () => {
      await rig.scene.put(configMap('changed', { value: 'two' }));
      await rig.scene.until(thrice('two'), 'changed');
      expect(await rig.scene.run('wait configmap/changed')).toMatchObject({ code: 0 });
      await rig.scene.settled();
      expect(await rig.scene.rolls(trio('changed'))).toEqual([1, 1, 1]);
    });

    test('takes a bad change back, to the config that the two rolled out together', async () => {
      await rig.fail('changed', 'two');
      expect(await rig.isLeader(leader)).toBe(true);
    });

    test('the end of the upgrade restarts no pod, and keeps the refusal and the halt', async () => {
      await rig.scene.settled();
      const mixed = await rig.state(...names);
      await rig.stopOld();
      await rig.scene.settled();
      expect(await rig.state(...names)).toEqual(mixed);
      await expectBadToStayOut();
    });

    test("then rollback goes to the config that the old release's record names", async () => {
      expect(await rig.scene.run('rollback configmap/untouched')).toMatchObject({ code: 0 });
      await rig.scene.until(thrice('one'), 'untouched');
    });

    test('then a fix ends the refusal and the halt', async () => {
      await rig.scene.put(configMap('refused', { value: 'fixed' }));
      await rig.scene.until(thrice('fixed'), 'refused');
      expect((await rig.stored('refused')).filter(refusalOf)).toEqual([]);
    });
  });
}

// Without waves, the old release's record does not say that a rollout has completed.
describeUpgrade('config that the old release rolled out without waves', () => {
  const crashing = ['crashes-before', 'crashes-after', 'replaced'];
  const rig = useOldRelease([...crashing, 'next'], 0);
  const crash = async (name) => {
    rig.broken.add(name);
    for (const pod of await rig.scene.pods(name)) rig.scene.kubelet.restart(pod);
    await rig.crashLoop(name);
  };
  const rollsAndRefusals = async (name) => [
    await rig.scene.rolls(trio(name)),
    (await rig.stored(name)).filter(refusalOf),
  ];

  beforeAll(async () => {
    const { scene } = rig;
    await rig.rollOut('two', ...crashing, 'next');
    await scene.settled();
    await rig.replicas.old.daemon.stop();
    await crash('crashes-before');
    await rig.start('new');
    await rig.stopOld();
    await scene.settled();
    await crash('crashes-after');
    rig.broken.add('replaced');
    for (const pod of await scene.pods('replaced')) await scene.deletePod(pod);
    await rig.crashLoop('replaced');
  }, SETUP_MS);

  test('is where the next bad change goes back to', async () => {
    await rig.fail('next', 'two');
    await waitFor('three refusals', async () => (await rig.stored('next')).every(refusalOf));
    await rig.scene.until(thrice('two'), 'next');
    expect(await rig.scene.rolls(trio('next'))).toEqual([3, 3, 3]);
  });

  // These crash loops began before those of `next`, so the leader has had the time to act on them.
  test.each([
    ['crash-loop as the new release starts', 'crashes-before'],
    ['begin to crash after the upgrade', 'crashes-after'],
    ['are replaced after the upgrade by pods that crash', 'replaced'],
  ])('is not rolled back if its pods %s, for another reason', async (_, name) => {
    await rig.scene.settled();
    expect(await rollsAndRefusals(name)).toEqual([[1, 1, 1], []]);
    rig.broken.delete(name);
    await rig.scene.until(thrice('two'), name);
  });
});
