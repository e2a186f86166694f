import { beforeAll, expect, test } from '@jest/globals';
import { ARGO_VALUES, argoScene, argoStories, rollout } from '../support/argo-stories.js';
import { useCluster } from '../support/cluster.js';
import { installCrd, playCloneSets } from '../support/custom-kinds.js';
import { KRUISE_VALUES, kruiseStories } from '../support/kruise-stories.js';
import { needs } from '../support/needs.js';
import { config } from '../support/pinned.js';
import { playPlugin, playRollouts } from '../support/played-rollouts.js';
import { serveProtected } from '../support/proven.js';

needs('control-plane', 'helm3')('beside a played Argo Rollouts and OpenKruise', () => {
  const cluster = useCluster({ own: true });
  beforeAll(async () => {
    await installCrd(cluster.plane, 'Rollout');
    // Without Kruise's conversion webhook, its own CRD would drop a `v1alpha1` partition.
    await installCrd(cluster.plane, 'CloneSet', { isLoose: true });
    await serveProtected(cluster, { ...ARGO_VALUES, ...KRUISE_VALUES });
  });

  argoStories(cluster, { play: playRollouts, plugin: playPlugin });
  kruiseStories(cluster, playCloneSets);

  test.concurrent('an abort that Argo overlooks halts the wave all the same', async () => {
    let stop;
    const argo = { play: (scene) => (stop = playRollouts(scene)), plugin: playPlugin };
    const both = [rollout('a'), rollout('b')];
    const scene = await argoScene(cluster, argo, both);
    await scene.put(config('two'));
    const [canary, other] = await scene.canaryFirst(both);
    await stop();
    await scene.plugin(`abort ${canary.metadata.name}`);
    await scene.event(other, 'RolloutHalted');
    expect((await scene.get(canary)).status.phase).toBe('Paused');
  });
});
