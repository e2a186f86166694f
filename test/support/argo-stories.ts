/** Stories that run twice: beside the real Argo Rollouts in test/interop, and the played one in test/slow. */
import { describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { HOLD, ON_FAILURE, PIN, RESTARTED_AT, STRATEGY } from '../../src/base/names.js';
import { custom } from './custom-kinds.js';
import { reading, recordOf, refusalOf, stampOf, workload } from './objects.js';
import { config } from './pinned.js';
import { canaryOf, eventSaying, password, statusOf, WITH_SECRET, withImage } from './proven.js';

/** The chart's values. A canary that a story leaves at its pause keeps its slot, hence so many. */
export const ARGO_VALUES = {
  argoRollouts: true,
  pinning: ['configmaps'],
  maxConcurrentRollouts: 100,
  webhook: { timeoutSeconds: 30 },
};

const CANARY = { steps: [{ setWeight: 33 }, { pause: {} }] };
const PINNED = { [PIN]: 'true' };

/** Two stable pods, and one more while a canary waits to be promoted. */
export const rollout = (name, annotations?, spec = {}, reads = reading('configmap/app')) =>
  custom('Rollout', name, {
    ...reads,
    annotations,
    spec: { replicas: 2, strategy: { canary: CANARY }, ...spec },
  });

/** A Deployment without pods, and the Rollout that runs its template. */
export function withWorkloadRef(annotations?) {
  const { spec, ...web } = rollout('web', annotations);
  const { selector, template, ...rest } = spec;
  const workloadRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'template' };
  return [
    workload('Deployment', 'template', { spec: { replicas: 0, selector, template } }),
    { ...web, spec: { ...rest, workloadRef } },
  ];
}

/** `argo.play` starts a controller for one scene, if need be. `argo.plugin` runs `kubectl argo rollouts`. */
export async function argoScene(cluster, argo, objects, options?) {
  const scene = await cluster.runningScene(options);
  argo.play?.(scene);
  const helpers = {
    plugin: (line) => argo.plugin(scene, line.split(' ')),
    /** Waits until Argo has seen the Rollout's spec, and gives that phase. */
    phase: (object, phase) =>
      waitFor(
        `the phase ${phase}`,
        async () => {
          const { metadata, status } = await scene.get(object);
          if (status.phase === phase && status.observedGeneration === `${metadata.generation}`)
            return true;
          // Argo can overlook a write that comes while it writes itself, until the next one.
          await scene.patch(object, {
            metadata: { labels: { tick: String((Date.now() >> 11) & 1) } },
          });
          throw new Error(JSON.stringify(status));
        },
        60_000,
      ),
    sets: async (name = 'web') =>
      (await scene.list('apps/v1', 'replicasets')).filter(({ metadata }) =>
        metadata.name.startsWith(`${name}-`),
      ).length,
    passes: async (target) =>
      expect(await scene.run(`wait ${target} --timeout=90s`)).toMatchObject({ code: 0 }),
    apply: (object) => scene.kubectl(['apply', '--validate=false', '-f-'], object),
    async promote(object) {
      await helpers.phase(object, 'Paused');
      await helpers.plugin(`promote ${object.metadata.name} --full`);
      await helpers.phase(object, 'Healthy');
    },
    async abort(object) {
      await helpers.phase(object, 'Paused');
      await helpers.plugin(`abort ${object.metadata.name}`);
      await scene.patch(object, { metadata: { labels: { aborted: String(Date.now()) } } });
    },
    /** Two Rollouts in a wave, once the first has paused. */
    async canaryFirst(both) {
      const { canary, followers } = await canaryOf(scene, both, 'two');
      await helpers.phase(canary, 'Paused');
      return [canary, ...followers];
    },
  };
  await scene.put(config('one'), password('old'), ...objects);
  for (const each of objects) if (each.kind === 'Rollout') await helpers.phase(each, 'Healthy');
  return Object.assign(scene, helpers);
}

export function argoStories(cluster, argo) {
  const open = (...objects) => argoScene(cluster, argo, objects);
  const story = test.concurrent;

  describe('side by side', () => {
    story.each([3, 7])(
      'bad config that comes with a change from 5 to %i replicas is not proven, but rolled back',
      async (replicas) => {
        const web = rollout('web', { ...PINNED, [ON_FAILURE]: 'rollback' }, { replicas: 5 });
        const scene = await open(web);
        await scene.annotate(web, { [HOLD]: 'true' });
        await scene.put(config('bad'));
        // In waves an apply only queues the roll. A restart gets the stamp in the write that scales.
        const template = { metadata: { annotations: { [RESTARTED_AT]: 'now' } } };
        await scene.patch(web, { spec: { replicas, template } });
        await scene.event(web, 'RolledBack');
        expect(await scene.events(web, 'RolloutComplete')).toEqual([]);
      },
    );

    story(
      'undo puts the old pins back, and applying the same manifest then changes nothing',
      async () => {
        const web = rollout('web', PINNED);
        const scene = await open(web);
        const uids = await scene.uids();
        await scene.put(config('two'));
        await scene.until('one one two');
        await scene.plugin('undo web');
        await scene.until('one one');
        const undone = await scene.get(web);
        expect(refusalOf(undone)).toContain('configmap/app');

        await scene.apply(web);
        await scene.put(web);
        await scene.phase(web, 'Healthy');
        const applied = await scene.get(web);
        expect([stampOf(applied), refusalOf(applied)]).toEqual([
          stampOf(undone),
          refusalOf(undone),
        ]);
        expect([await scene.uids(), await scene.sets()]).toEqual([uids, 2]);
        expect(await scene.events(web, 'RolloutFailed')).toEqual([]);
      },
    );

    story('set image is a deploy, and takes held config along', async () => {
      const web = rollout('web', { ...PINNED, [HOLD]: 'true' });
      const scene = await open(web);
      await scene.put(config('two'));
      await scene.plugin('set image web app=app:2');
      await scene.until('one+app:1 one+app:1 two+app:2', undefined, ['value', 'image']);
      expect(refusalOf(await scene.get(web))).toBeUndefined();
    });

    story(
      'adoption makes no revision, and undo after a deploy returns to the adopted one',
      async () => {
        const web = rollout('web');
        const scene = await argoScene(cluster, argo, [web], { enabled: false });
        const uids = await scene.uids();
        await scene.enable();
        await waitFor('adoption', async () => recordOf(await scene.get(web)));
        await scene.put(withImage(web, 'app:2'));
        await scene.phase(web, 'Paused');
        await scene.plugin('undo web');
        await scene.phase(web, 'Healthy');
        await scene.until('one one');
        expect([await scene.uids(), await scene.sets()]).toEqual([uids, 2]);
      },
    );

    const restarting = rollout('web', { [STRATEGY]: 'restart' }, {}, WITH_SECRET);
    /** The hold keeps the Secret for the deploy, as the settle time does in a release. */
    async function released() {
      const scene = await open(restarting);
      await scene.annotate(restarting, { [HOLD]: 'true' });
      await scene.put(password('new'), withImage(restarting, 'app:2'));
      await scene.annotate(restarting, { [HOLD]: null });
      await scene.until('new old old', undefined, ['password']);
      return scene;
    }

    story(
      'stable pods restart for the Secret of a release that is aborted and reverted',
      async () => {
        const scene = await released();
        await scene.abort(restarting);
        await scene.phase(restarting, 'Degraded');
        await scene.until('old old', undefined, ['password']);
        await scene.put(restarting);
        await scene.until('new+app:1 new+app:1', undefined, ['password', 'image'], 120_000);
        await eventSaying(scene, /^Its pods are to restart because secret\/db/);
        await scene.passes('secret/db');
        expect(await scene.sets()).toBe(2);
      },
    );

    story('nothing restarts after such a release is promoted', async () => {
      const scene = await released();
      await scene.promote(restarting);
      await scene.until('new new', undefined, ['password']);
      await scene.settled();
      expect((await scene.get(restarting)).spec.restartAt).toBeUndefined();
    });

    story('a rollback of promoted config says how to skip the steps, which works', async () => {
      const web = rollout('web', PINNED);
      const scene = await open(web);
      await scene.put(config('two'));
      await scene.promote(web);
      await scene.passes('ro/web');
      const advice = /rollbackWindow.*kubectl argo rollouts (promote web --full) -n/;
      const [, command] = advice.exec((await scene.run('rollback ro/web')).stdout);
      expect((await scene.event(web, 'RolledBack')).message).toMatch(advice);
      await scene.phase(web, 'Paused');
      await scene.until('one two two');
      await scene.plugin(command);
      await scene.phase(web, 'Healthy');
      await scene.until('one one');
    });

    story(
      'a pause names promote, an abort is called one, and a roll that ends it is announced',
      async () => {
        const web = rollout('web', {}, {}, WITH_SECRET);
        const scene = await open(web);
        await scene.annotate(web, { [HOLD]: 'true' });
        await scene.put(config('two'), withImage(web, 'app:2'));
        await scene.annotate(web, { [HOLD]: null });
        await scene.phase(web, 'Paused');
        expect(await statusOf(scene, web)).toMatchObject({
          rollout: 'rolling',
          remedy: `kubectl argo rollouts promote web -n ${scene.namespace}`,
        });
        await scene.abort(web);
        expect((await scene.event(web, 'RolloutFailed')).message).toMatch(
          /^The rollout was aborted/,
        );
        expect(await statusOf(scene, web)).toMatchObject({ rolloutReason: 'Aborted' });

        const input = JSON.stringify(password('new'));
        const plan = await cluster.confighash(['plan', '-f-', '-n', scene.namespace], { input });
        expect(plan.stdout).toMatch(/rollout\/web +roll .*aborted/);
        await scene.until('app:1 app:1', undefined, ['image']);
        await scene.put(password('new'));
        expect((await scene.event(web, 'AbortEnded')).message).toContain('rollouts abort web');
        await scene.until('app:1 app:1 app:2', undefined, ['image']);

        // The advice: once the pod template is reverted, a roll brings only config.
        await scene.abort(web);
        await scene.phase(web, 'Degraded');
        await scene.put(web);
        await scene.promote(web);
        await scene.put(password('newer'));
        await scene.until('new+app:1 new+app:1 newer+app:1', undefined, ['password', 'image']);
        expect(await scene.events(web, 'AbortEnded')).toHaveLength(1);
      },
    );

    story('an aborted canary halts the wave', async () => {
      const both = [rollout('a'), rollout('b')];
      const scene = await open(...both);
      await scene.put(config('two'));
      const [first, second] = await scene.canaryFirst(both);
      await scene.abort(first);
      await scene.event(second, 'RolloutHalted');
      expect(await scene.sets(second.metadata.name)).toBe(1);
    });

    story(
      'stable pods keep their snapshot if a workloadRef’s Deployment is deleted as the docs say',
      async () => {
        const [template, web] = withWorkloadRef(PINNED);
        template.metadata.annotations = PINNED;
        const scene = await open(template, web);
        await scene.put(config('two'));
        await scene.until('one one two');
        await scene.put(rollout('web', PINNED));
        await scene.phase(web, 'Paused');
        await scene.kubectl(['delete', 'deploy/template', '--cascade=orphan']);
        for (const pod of await scene.pods()) await scene.delete(pod).catch(() => undefined);
        await scene.until('one one two');
      },
    );

    story('history sees through what Argo adds to a ReplicaSet', async () => {
      const canary = {
        ...CANARY,
        stableMetadata: { labels: { role: 'stable' }, annotations: { role: 'stable' } },
        canaryMetadata: { labels: { role: 'canary' } },
        antiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: { weight: 1 } },
      };
      const web = rollout('web', {}, { strategy: { canary } });
      const scene = await open(web);
      await scene.put(config('two'));
      await scene.phase(web, 'Paused');
      const { items } = await scene.json('history ro/web');
      expect(items.map(({ cause }) => cause)).toEqual(['created', 'config']);
    });

    story('a restart leaves history as it was', async () => {
      const scene = await open(restarting);
      const history = async () => (await scene.json('history ro/web')).items;
      const before = await history();
      const [pod] = await scene.pods();
      await waitFor(
        'a later second',
        () => Date.now() > Date.parse(pod.metadata.creationTimestamp) + 1000,
      );
      await scene.put(password('new'));
      await scene.until('new new', undefined, ['password'], 120_000);
      await scene.passes('ro/web');
      expect(await history()).toEqual(before);
    });
  });
}
