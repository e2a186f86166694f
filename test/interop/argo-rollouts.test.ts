import { beforeAll, expect, test } from '@jest/globals';
import { ON_FAILURE, PIN } from '../../src/base/names.js';
import {
  ARGO_VALUES,
  argoScene,
  argoStories,
  rollout,
  withWorkloadRef,
} from '../support/argo-stories.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { installCrdsOf, runProgram, startProgram } from '../support/neighbours.js';
import { refusalOf } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { serveProtected } from '../support/proven.js';

needs(
  'control-plane',
  'helm3',
  'argo-rollouts',
)('beside Argo Rollouts', () => {
  const cluster = useCluster({ own: true });
  beforeAll(async () => {
    await installCrdsOf(cluster.plane, 'argo-rollouts');
    await serveProtected(cluster, ARGO_VALUES);
    startProgram(cluster.plane, 'rollouts-controller', ['--leader-elect=false']);
  });

  const argo = {
    async plugin({ plane, namespace }, args) {
      const result = await runProgram(plane, 'kubectl-argo-rollouts', [...args, '-n', namespace]);
      if (result.code !== 0) throw new Error(result.stderr);
    },
  };
  const open = (...objects) => argoScene(cluster, argo, objects);
  const PINNED = { [PIN]: 'true' };

  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web' },
    spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
  };
  const blueGreen = { activeService: 'web', autoPromotionEnabled: false, scaleDownDelaySeconds: 1 };

  test.concurrent.each([
    ['a canary', [rollout('web')]],
    ['blue-green', [service, rollout('web', {}, { strategy: { blueGreen } })]],
    ['a workloadRef', withWorkloadRef()],
  ])(
    'a change is one revision with %s, and status names its next step',
    async (_title, objects) => {
      const scene = await open(...objects);
      await scene.put(config('two'));
      await scene.phase(objects.at(-1), 'Paused');
      const [{ remedy }] = (await scene.json('status ro/web')).items;
      await scene.plugin(/^kubectl argo rollouts (promote web) -n/.exec(remedy)[1]);
      await scene.passes('configmap/app');
      expect([await scene.values(), await scene.sets()]).toEqual(['two two', 2]);
    },
  );

  test.concurrent('a wave goes on once its canary is promoted', async () => {
    const both = [rollout('a'), rollout('b')];
    const scene = await open(...both);
    await scene.put(config('two'));
    const [first, second] = await scene.canaryFirst(both);
    await scene.settled();
    expect(await scene.sets(second.metadata.name)).toBe(1);
    await scene.promote(first);
    await scene.promote(second);
    await scene.passes('configmap/app');
  });

  test.concurrent('an abort is rolled back, to the stable pods', async () => {
    const web = rollout('web', { ...PINNED, [ON_FAILURE]: 'rollback' });
    const scene = await open(web);
    const uids = await scene.uids();
    await scene.put(config('two'));
    await scene.abort(web);
    expect((await scene.event(web, 'RolledBack')).message).toMatch(/is safe.*was aborted/);
    await scene.phase(web, 'Healthy');
    await scene.until('one one');
    expect([await scene.uids(), await scene.sets()]).toEqual([uids, 2]);
    expect(await scene.events(web, 'RolloutFailed')).toEqual([]);
  });

  test.concurrent('with a rollbackWindow, a rollback skips the steps', async () => {
    const web = rollout('web', PINNED, { rollbackWindow: { revisions: 3 } });
    const scene = await open(web);
    await scene.passes('ro/web');
    await scene.settled();
    await scene.put(config('two'));
    await scene.promote(web);
    await scene.passes('ro/web');
    await scene.run('rollback ro/web');
    await scene.until('one one');
  });

  test.concurrent('undo through a workloadRef puts the old pins back', async () => {
    const [template, web] = withWorkloadRef();
    template.metadata.annotations = PINNED;
    const scene = await open(template, web);
    await scene.put(config('two'));
    await scene.until('one one two');
    await scene.plugin('undo web');
    await scene.until('one one');
    expect(refusalOf(await scene.get(template))).toContain('configmap/app');
  });

  argoStories(cluster, argo);
});
