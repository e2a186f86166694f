// A refusal through deploys, restores and outages, and the pods that confighash must mend.
import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { outcomeByValues } from '../../dev/cluster/kubelet/runtime.js';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { KINDS, recordOf, refusalOf } from '../support/objects.js';
import { config, pinned } from '../support/pinned.js';
import {
  emptyScene,
  eventSaying,
  guarded,
  healthy,
  refusing,
  serveProtected,
  startsOn,
  statusOf,
  UNPINNED,
  withImage,
  WRITERS,
} from '../support/proven.js';

const HOLD = 'confighash.dev/hold';
const EVICT = 'confighash.dev/evict';
const page = (name) => readFileSync(`docs/reference/${name}.md`, 'utf8');

needs('control-plane', 'helm3')('refused config', () => {
  const cluster = useCluster();
  beforeAll(() => serveProtected(cluster));

  describe('and a deploy', () => {
    test.concurrent.each([
      ['Deployment', 'server-side apply', {}],
      ['Deployment', 'client-side apply', {}],
      ['Deployment with Recreate', 'patch', { strategy: { type: 'Recreate' } }],
      ['StatefulSet', 'server-side apply', {}],
      ['DaemonSet', 'patch', {}],
    ])(
      'to a %s by %s is warned, and keeps its image when the config crashes again',
      async (title, writer, spec) => {
        const app = guarded(title.split(' ')[0], 'web', { spec });
        const scene = await refusing(cluster, app);
        const { stderr } = await WRITERS[writer](scene, withImage(app, 'app:2'));
        await scene.until('one+app:2 one+app:2', 'web', ['value', 'image']);
        expect(stderr).toMatch(/Warning: .*configmap\/app/);
        expect(refusalOf(await scene.get(app))).toBeDefined();
      },
    );

    test.concurrent('whose image the config needed ends the refusal', async () => {
      const start = (started) =>
        started.container.image === 'app:2' ? 'ready' : outcomeByValues(started);
      const app = guarded('Deployment', 'web');
      const scene = await refusing(cluster, app, { start });
      await scene.deploy(withImage(app, 'app:2'));
      expect([await scene.values(), refusalOf(await scene.get(app))]).toEqual([
        'bad bad',
        undefined,
      ]);
    });

    test.concurrent(
      'that brings untried config is not rolled back, and its Event says what to run',
      async () => {
        const app = guarded('Deployment', 'web', { annotations: { [HOLD]: 'true' } });
        const scene = await healthy(cluster, [app]);
        await scene.put(config('bad'), withImage(app, 'app:2'));
        expect((await scene.event(app, 'RolloutFailed')).message).toMatch(
          /rollout undo|confighash rollback/,
        );
        await scene.settled();
        expect([await scene.values(), await scene.rolls([app])]).toEqual(['bad one one', [1]]);
      },
    );
  });

  describe('and a workload that is made again', () => {
    /** What a backup tool restores: the object without what belonged to its first life. */
    const backupOf = ({ metadata: { name, labels, annotations }, ...object }) => ({
      ...object,
      metadata: { name, labels, annotations },
      status: undefined,
    });

    test.concurrent.each(KINDS)(
      'stays out when a %s is restored into another namespace',
      async (kind) => {
        const app = guarded(kind, 'web');
        const original = await refusing(cluster, app);
        const objects = [
          await original.get(config('bad')),
          ...(await original.snapshots()),
          await original.get(app),
        ];
        const scene = await emptyScene(cluster);
        await scene.kubectl(['create', '-f-'], ...objects.map(backupOf));
        await scene.until('one one');
        await scene.settled();
        expect(scene.appsThatRead('bad')).toEqual([]);
        expect(await statusOf(scene, app)).toMatchObject({ state: 'waiting' });

        await scene.put(config('two'));
        await scene.until('two two');
      },
    );

    test.concurrent.each([
      ['Deployment', 'client-side apply'],
      ['Deployment', 'server-side apply'],
      ['StatefulSet', 'client-side apply'],
      ['DaemonSet', 'server-side apply'],
    ])('stays out when a %s is orphaned, and made again by %s', async (kind, writer) => {
      const app = guarded(kind, 'web');
      const scene = await refusing(cluster, app);
      const crashes = startsOn(scene, 'bad');
      await scene.kubectl(['delete', kind, 'web', '--cascade=orphan']);
      await WRITERS[writer](scene, app);
      await scene.settled();
      await scene.revisions([app]);
      await scene.until('one one');
      expect(startsOn(scene, 'bad')).toBe(crashes);

      await scene.put(config('two'));
      await scene.until('two two');
    });

    test.concurrent('is lost by replace --force, of which the manual warns', async () => {
      expect(page('pinning').includes('replace --force')).toBe(true);
    });

    test.concurrent(
      'an adopted StatefulSet keeps its pods if it is created as ignored, as the limits advise',
      async () => {
        const app = pinned('StatefulSet', 'web', UNPINNED);
        const scene = await healthy(cluster, [app], { enabled: false });
        await scene.enable();
        await waitFor('adoption', async () => recordOf(await scene.get(app)));
        const uids = await scene.uids();
        await scene.kubectl(['delete', 'sts', 'web', '--cascade=orphan']);
        const annotations = { ...app.metadata.annotations, 'confighash.dev/ignore': 'true' };
        await scene.deploy({ ...app, metadata: { ...app.metadata, annotations } });
        await scene.deploy(app);
        expect([recordOf(await scene.get(app)), await scene.uids()]).toEqual([
          expect.any(Object),
          uids,
        ]);
      },
    );
  });

  describe('and a broken pod', () => {
    const onDelete = (spec = {}) => ({
      annotations: { [EVICT]: 'true' },
      spec: { updateStrategy: { type: 'OnDelete' }, ...spec },
    });

    test.concurrent.each([
      ['StatefulSet', {}],
      ['StatefulSet with parallel pods', { podManagementPolicy: 'Parallel' }],
      ['DaemonSet', {}],
    ])('of an OnDelete %s is evicted again after the rollback', async (title, spec) => {
      const app = guarded(title.split(' ')[0], 'web', onDelete(spec));
      const scene = await healthy(cluster, [app]);
      const uids = await scene.uids();
      await scene.put(config('bad'));
      await scene.event(app, 'RolledBack');
      await scene.until('one one');
      expect((await scene.uids()).filter((uid) => uids.includes(uid))).toHaveLength(1);
    });

    test.concurrent.each([
      ['DaemonSet', 'bad', 'bad one'],
      ['DaemonSet', 'two', 'two two'],
      ['StatefulSet', 'two', 'two two'],
    ])(
      'of an OnDelete %s is evicted when %s is taken back by hand',
      async (kind, value, reached) => {
        const scene = await healthy(cluster, [pinned(kind, 'web', onDelete())]);
        await scene.put(config(value));
        await scene.until(reached);
        expect(await scene.run(`rollback ${kind}/web`)).toMatchObject({ code: 0 });
        await scene.until('one one');
      },
    );

    test.concurrent.each(KINDS)(
      'of a %s that lost its snapshot is replaced, and an Event says why',
      async (kind) => {
        const app = guarded(kind, 'web', { annotations: { [HOLD]: 'true' } });
        const scene = await healthy(cluster, [app]);
        await scene.put(config('two'));
        await scene.event(app, 'RollDeferred');
        for (const snapshot of await scene.snapshots()) await scene.delete(snapshot);
        const [spared, broken] = await scene.pods();
        scene.kubelet.restart(broken);

        await scene.until('one two');
        expect(await scene.uids()).toContain(spared.metadata.uid);
        await eventSaying(scene, broken.metadata.name, /snapshot/i);
      },
    );
  });

  // These stop the server, so they run alone.
  describe('and a pod that starts while the webhook is down', () => {
    /** Replaces one pod in each scene during an outage, so that it reads the live `bad`. */
    async function duringOutage(scenes) {
      await cluster.replica.daemon.stop();
      try {
        for (const scene of scenes) await scene.deletePod((await scene.pods()).at(-1));
        for (const scene of scenes) await scene.until('bad one');
      } finally {
        await serveProtected(cluster);
      }
    }

    test('is evicted, and comes back pinned', async () => {
      const scenes = await Promise.all(
        KINDS.map((kind) => refusing(cluster, guarded(kind, 'web'))),
      );
      const spared = await Promise.all(scenes.map(async (scene) => (await scene.pods())[0]));
      await duringOutage(scenes);
      for (const [index, scene] of scenes.entries()) {
        await scene.until('one one');
        expect(await scene.uids()).toContain(spared[index].metadata.uid);
        for (const { metadata } of await scene.pods())
          expect(metadata.annotations['confighash.dev/pinned']).toBe('true');
      }
    });

    test('is named by status, wait and an Event where eviction is forbidden', async () => {
      const app = guarded('Deployment', 'web', { annotations: { [EVICT]: 'false' } });
      const scene = await refusing(cluster, app);
      await duringOutage([scene]);
      const { metadata } = scene.kubelet.starts.findLast(({ env }) => env.value === 'bad').pod;
      await eventSaying(scene, metadata.name);
      expect((await statusOf(scene, app)).unpinnedPods).toEqual([metadata.name]);
      expect(await scene.run('wait deploy/web --timeout=0s')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(metadata.name),
      });
      expect(await scene.uids()).toContain(metadata.uid);
    });
  });
});
