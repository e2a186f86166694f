/** Stories that run twice: beside the real OpenKruise in test/interop, and a played one in test/slow. */
import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { PIN } from '../../src/base/names.js';
import { custom } from './custom-kinds.js';
import { reading, stampOf } from './objects.js';
import { config } from './pinned.js';
import { statusOf } from './proven.js';

export const KRUISE_VALUES = {
  workloadKinds: ['apps.kruise.io/v1alpha1/clonesets'],
  maxConcurrentRollouts: 100,
};

/** `play` starts a controller for one scene, if need be. */
export function kruiseStories(cluster, play?) {
  const cloneSet = (updateStrategy, annotations?) =>
    custom('CloneSet', 'web', {
      ...reading('configmap/app'),
      annotations,
      spec: { replicas: 2, updateStrategy },
    });

  async function changed(web) {
    const scene = await cluster.runningScene();
    play?.(scene);
    await scene.deploy(config('one'), web);
    await scene.until('one one');
    const [pod] = await scene.pods();
    await waitFor(
      'a later second',
      () => Date.now() > Date.parse(pod.metadata.creationTimestamp) + 2000,
    );
    await scene.put(config('two'));
    await scene.event(web, 'ConfigChanged');
    return scene;
  }

  test.concurrent('a CloneSet rolls once, and applying it again rolls nothing', async () => {
    const web = cloneSet({ type: 'ReCreate' });
    const scene = await changed(web);
    expect(await scene.run('wait clone/web')).toMatchObject({ code: 0 });
    const [uids, stamp] = [await scene.uids(), stampOf(await scene.get(web))];
    expect(stampOf(await scene.put(web))).toBe(stamp);
    await scene.settled();
    expect([await scene.values(), await scene.uids()]).toEqual(['two two', uids]);
  });

  test.concurrent.each(['true', 'false'])(
    'pods that are updated in place stay stale (pin: %s)',
    async (pin) => {
      const web = cloneSet({ type: 'InPlaceIfPossible' }, { [PIN]: pin });
      const scene = await changed(web);
      expect((await scene.event(web, 'RolloutComplete')).message).toContain('keep the old config');
      expect((await scene.pods()).map((pod) => stampOf({ spec: { template: pod } }))).toEqual(
        Array(2).fill(stampOf(await scene.get(web))),
      );
      expect((await statusOf(scene, web)).pods).toMatchObject({ total: 2, stale: 2 });
      expect(await scene.run('wait configmap/app --timeout=0s')).toMatchObject({ code: 1 });
      for (const pod of await scene.pods()) await scene.deletePod(pod);
      expect(await scene.run('wait configmap/app')).toMatchObject({ code: 0 });
      expect(await scene.values()).toBe('two two');
    },
  );

  test.concurrent('a partition of 100% stalls the rollout', async () => {
    const web = cloneSet({ type: 'ReCreate', partition: '100%' });
    const scene = await changed(web);
    await scene.event(web, 'RolloutStalled');
    expect(await statusOf(scene, web)).toMatchObject({
      rollout: 'stalled',
      remedy: 'lower its partition',
    });
  });
}
