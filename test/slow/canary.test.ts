// test/unit/waves.test.ts has these stories on virtual time. Here Kubernetes' own controllers write the status.
import { EventEmitter, once } from 'node:events';
import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { sleep } from '../../src/support/time.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, keyOf, reading, recordOf, secret, workload } from '../support/objects.js';

const HOLD = 'confighash.dev/hold';
const app = (name, options = {}) =>
  workload('Deployment', name, { ...reading('secret/db'), ...options });
const both = reading('secret/db', 'configmap/app');

needs('control-plane')('a canary', () => {
  const cluster = useCluster({ serve: ['--max-concurrent-rollouts=50'] });

  /** Healthy workloads, whose pods from now on become ready only when the test says so. */
  async function running(...apps) {
    const [allowed, signals] = [new Set(), new EventEmitter()];
    async function start({ pod }) {
      const { app: name } = pod.metadata.labels;
      if (!allowed.has(name)) await once(signals, name);
      return 'ready';
    }
    const scene = await cluster.runningScene({ kubelet: { start } });
    await scene.put(secret('db', { x: '0', y: '0' }), configMap('app', { x: '0' }), ...apps);
    const named = (name) => apps.find(({ metadata }) => metadata.name === name);
    const status = (name) => ['rollout', 'status', `deploy/${name}`, '--timeout=60s'];
    const story = {
      scene,
      named,
      waiting: async (name) => recordOf(await scene.get(named(name))).waiting?.reason,
      async complete(name) {
        await scene.patch(named(name), { spec: { progressDeadlineSeconds: 600 } });
        allowed.add(name);
        signals.emit(name);
        await waitFor('the rollout', () => scene.kubectl(status(name)));
        allowed.delete(name);
      },
      async fail(name) {
        await scene.patch(named(name), { spec: { progressDeadlineSeconds: 1 } });
        await expect(scene.kubectl(status(name))).rejects.toThrow(/exceeded its progress deadline/);
      },
      /** A name for each roll so far. */
      async rolled() {
        await scene.settled();
        const rolls = await scene.rolls(apps);
        return apps.map(({ metadata }, index) => metadata.name.repeat(rolls[index])).join('');
      },
    };
    for (const { metadata } of apps) await story.complete(metadata.name);
    return story;
  }

  test('that completes with a fix to one of two sources lets the others follow (W1)', async () => {
    const { scene, rolled, fail, complete, waiting } = await running(
      ...[...'abc'].map((name) => app(name, both)),
    );
    await scene.put(secret('db', { x: 'bad' }), configMap('app', { x: '1' }));
    expect(await rolled()).toBe('a');
    await fail('a');
    await waitFor('the halt', async () => (await waiting('c')) === 'halted');
    await scene.put(secret('db', { x: '2' }));
    expect(await rolled()).toBe('aa');
    await complete('a');
    expect(await rolled()).toBe('aabc');
  });

  test.each([
    ['pause', 'a'],
    ['restart', 'aa'],
  ])('is still the canary after rollout %s (W3)', async (verb, expected) => {
    const { scene, rolled, complete } = await running(app('a'), app('b'), app('c'));
    await scene.put(secret('db', { x: '1' }));
    expect(await rolled()).toBe('a');
    await scene.kubectl(['rollout', verb, 'deploy/a']);
    await cluster.restart();
    expect(await rolled()).toBe(expected);
    if (verb === 'pause') await scene.kubectl(['rollout', 'resume', 'deploy/a']);
    await complete('a');
    expect(await rolled()).toBe(`${expected}bc`);
  });

  test('proves only the keys that it reads (W4)', async () => {
    const reads = (key) => ({ envFrom: undefined, env: [keyOf('secret/db', key)] });
    const { scene, rolled, complete } = await running(
      app('a', reads('x')),
      app('b', reads('y')),
      app('c', reads('y')),
    );
    await scene.put(secret('db', { x: '1', y: '0' }));
    await rolled();
    await complete('a');
    await scene.put(secret('db', { x: '1', y: '1' }));
    expect(await rolled()).toBe('ab');
  });

  test('gets its last healthy config past the flap breaker, and other config by a release (W6)', async () => {
    const { scene, rolled, fail, complete, waiting } = await running(app('a'));
    for (const x of '12345') {
      await scene.put(secret('db', { x }));
      await rolled();
      await (x === '5' ? fail('a') : complete('a'));
    }
    await scene.put(secret('db', { x: '4' }));
    expect(await rolled()).toHaveLength(6);
    await scene.put(secret('db', { x: '6' }));
    expect([await rolled(), await waiting('a')]).toEqual(['aaaaaa', 'flap']);
    const release = (...args) => cluster.confighash(['release', '-n', scene.namespace, ...args]);
    expect((await release()).stderr).toMatch(/No roll is halted/);
    expect(await release('deploy/a')).toMatchObject({ code: 0, stderr: '' });
    expect(await rolled()).toHaveLength(7);
  });

  test('that has completed, or had no pods, halts nothing by scaling (W2)', async () => {
    const flags = ['--max-concurrent-rollouts=50', '--rollout-timeout=8s'];
    await cluster.restart(flags);
    const held = app('b', { annotations: { [HOLD]: 'true' } });
    const { scene, rolled, complete } = await running(
      app('a'),
      held,
      app('z', { spec: { replicas: 0 } }),
    );
    await scene.put(secret('db', { x: '1' }));
    expect(await rolled()).toBe('az');
    await complete('a');
    await sleep(9000);
    await scene.kubectl(['scale', 'deploy/a', 'deploy/z', '--replicas=3']);
    await cluster.restart(flags);
    await scene.annotate(held, { [HOLD]: null });
    expect(await rolled()).toBe('abz');
  });
});
