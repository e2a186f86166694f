import { describe, expect, test } from '@jest/globals';
import { HOLD, ORDER, PIN, SOAK } from '../../src/base/names.js';
import { alike, liveStory, story } from '../support/story.js';

const PINNING = { pinning: ['configmaps'] };
const withAnnotations = (annotations) => ({ annotations });
const at = (order, more = {}) => withAnnotations({ [ORDER]: String(order), ...more });

/** A proxy that takes no turns, and its client, with no flag. The client is first by name. */
const proxyAndClient = (reads = 'secret/db', client = {}, options = {}) =>
  story({ client: [reads, at(1, client)], proxy: [reads] }, { limit: 0, ...options });

describe('order', () => {
  test.each([0, 2])('each order follows the one before, under a limit of %d', async (limit) => {
    const sim = await story(
      { ...alike('a', 'secret/db', at(7)), ...alike('bc', 'secret/db', at(1)), ...alike('xy') },
      { limit },
    );
    expect(await sim.change('secret/db', { x: '1' })).toBe(limit ? 'x' : 'x y');
    expect(await sim.complete('x')).toBe(limit ? 'y' : '');
    expect([sim.waiting('a').after, sim.waiting('b').after]).toEqual([
      'deployment/c',
      'deployment/y',
    ]);
    expect(await sim.failOver()).toBe('');
    expect(await sim.complete('y')).toBe('b c');
    expect(await sim.complete('b')).toBe('');
    expect(await sim.complete('c')).toBe('a');
  });

  test('only a reader of one of the changed keys is waited for', async () => {
    const sim = await story(
      { client: ['secret/db', at(1)], proxy: ['secret/db:x', withAnnotations({ [HOLD]: 'true' })] },
      { limit: 0 },
    );
    expect(await sim.change('secret/db', { y: '1' })).toBe('client');
  });

  test.each([
    ['has no pods', (sim) => sim.scale('proxy', 0)],
    ['is left out', (sim) => sim.annotate('proxy', { 'confighash.dev/ignore': 'true' })],
    ['was paused before its roll', (sim) => sim.pause('proxy')],
  ])('a reader that %s blocks nobody', async (_title, upset) => {
    const sim = await proxyAndClient();
    upset(sim);
    await sim.after();
    expect(await sim.change('secret/db', { x: '1' })).toContain('client');
  });

  test('a reader that is held blocks, and an Event names it', async () => {
    const sim = await proxyAndClient();
    sim.annotate('proxy', { [HOLD]: 'true' });
    expect([await sim.change('secret/db', { x: '1' }), await sim.after(7_200_000)]).toEqual([
      '',
      '',
    ]);
    expect(sim.reports.find(({ name }) => name === 'client').message).toContain(
      'deployment/proxy has a lower order',
    );
    sim.annotate('proxy', { [HOLD]: undefined });
    expect([await sim.after(), await sim.complete('proxy')]).toEqual(['proxy', 'client']);
  });

  test.each([
    ['paused', (sim) => sim.pause('proxy'), (sim) => sim.pause('proxy', false)],
    ['restarted', (sim) => sim.restart('proxy')],
    ['redeployed', (sim) => sim.deploy('proxy', { image: 'app:2' })],
  ])('a reader that is %s in mid-rollout still blocks', async (_title, upset, mend = () => {}) => {
    const sim = await proxyAndClient();
    await sim.change('secret/db', { x: '1' });
    upset(sim);
    expect([await sim.after(), await sim.failOver()]).toEqual(['', '']);
    mend(sim);
    expect(await sim.complete('proxy')).toBe('client');
  });

  test('a StatefulSet in mid-rollout does not jump its order', async () => {
    const ordered = { kind: 'StatefulSet', podManagementPolicy: 'OrderedReady' };
    const sim = await story(
      { client: ['secret/db secret/tls', { ...at(1), ...ordered }], proxy: ['secret/db'] },
      { limit: 0 },
    );
    expect(await sim.change('secret/tls', { x: '1' })).toBe('client');
    expect(await sim.change('secret/db', { x: '1' })).toBe('proxy');
  });

  test('a failure halts the later orders, until they are released', async () => {
    const sim = await proxyAndClient();
    await sim.change('secret/db', { x: '1' });
    expect(await sim.fail('proxy')).toBe('');
    expect(sim.waiting('client')).toMatchObject({ reason: 'halted', by: 'deployment/proxy' });
    sim.release('client');
    expect(await sim.after()).toBe('client');
  });

  test('after a client has failed, the fix still goes to the proxy first', async () => {
    const sim = await story({ client: ['secret/db', at(1)], proxy: ['secret/db'] });
    await sim.change('secret/db', { x: '1' });
    await sim.complete('proxy');
    await sim.fail('client');
    sim.stop();
    sim.set('secret/db', { x: '2' });
    expect([await sim.failOver(), await sim.complete('proxy')]).toEqual(['proxy', 'client']);
  });

  test('after a new key, a reader of other keys still blocks nobody', async () => {
    const sim = await story(
      { client: ['secret/db:x secret/db:y', at(1)], proxy: ['secret/db:y'] },
      { limit: 0 },
    );
    sim.loseKey();
    await sim.after();
    sim.stop();
    sim.set('secret/db', { x: '1' });
    expect(await sim.failOver()).toBe('client');
  });

  test('a new key lets no later order go first', async () => {
    const sim = await proxyAndClient('configmap/app', { [PIN]: 'true' }, PINNING);
    expect(await sim.change('configmap/app', { x: '1' })).toBe('proxy');
    sim.loseKey();
    expect([await sim.after(), await sim.complete('proxy')]).toEqual(['', 'client']);
    await sim.complete('client');

    // A new key drops the proxy's held roll, so only a restart gives it the change.
    sim.annotate('proxy', { [HOLD]: 'true' });
    await sim.change('configmap/app', { x: '2' });
    sim.loseKey();
    expect(await sim.after(60_000)).toBe('');
    expect(sim.waiting('client').after).toBe('deployment/proxy');
    sim.restart('proxy');
    expect(await sim.complete('proxy')).toBe('client');
  });
});

describe('soak', () => {
  const SOAKING = { [SOAK]: '300s' };
  async function soaking(annotations = {}, options = {}) {
    const all = alike('ab', 'configmap/app', withAnnotations({ ...SOAKING, ...annotations }));
    const sim = await liveStory(all, { limit: 0, ...options });
    await sim.after(310_000);
    expect(await sim.change('configmap/app', { x: '1' })).toBe('a');
    expect(await sim.after(100_000)).toBe('');
    return sim;
  }

  test.each([
    ['nothing', () => {}],
    ['a restart of confighash', (sim) => sim.failOver(30_000)],
  ])('the others follow once the canary has soaked, in spite of %s', async (_title, upset) => {
    const sim = await soaking();
    const end = sim.clock.now + 200_000;
    await upset(sim);
    expect(await sim.after(end - 5000 - sim.clock.now)).toBe('');
    expect([sim.wait('a'), sim.reasons('a')]).toEqual(['waiting', ['ConfigChanged']]);
    expect(await sim.after(15_000)).toBe('b');
    expect([sim.wait('a'), sim.reasons('a').at(-1)]).toEqual(['done', 'RolloutComplete']);
  });

  test('a new key does not end it', async () => {
    const sim = await soaking({ [PIN]: 'true' }, PINNING);
    sim.loseKey();
    expect([await sim.after(195_000), await sim.after(120_000)]).toEqual(['', 'b']);
  });

  test('a crash loop meanwhile fails the config, and takes it back', async () => {
    const guarded = { [PIN]: 'true', 'confighash.dev/on-failure': 'rollback' };
    const sim = await soaking(guarded, PINNING);
    sim.kubelet.behaviourOn = (values) => (values.join().includes('x=1') ? 'crashes' : 'works');
    sim.kubelet.crash(sim.api.podsOf('a')[0]);
    expect(await sim.after(600_000)).toBe('');
    expect([sim.pods('a'), sim.waiting('b').reason]).toEqual([['ready 0', 'ready 0'], 'halted']);
  });

  test('a rollback meanwhile halts those behind', async () => {
    const sim = await soaking({ [PIN]: 'true' }, PINNING);
    sim.rollBack('a');
    expect(await sim.after(900_000)).toBe('');
    expect(sim.waiting('b').reason).toBe('halted');
  });

  test('a deploy that brings no config does not soak', async () => {
    const sim = await soaking();
    await sim.after(900_000);
    sim.deploy('a', { image: 'app:2' });
    await sim.after(10_000);
    expect(sim.wait('a')).toBe('done');
  });
});

test("a team's second change does not wait behind its first one's queue", async () => {
  const sim = await story({ ...alike('abcdef'), z: ['secret/tls'] }, { limit: 1 });
  await sim.change('secret/db', { x: '1' });
  expect(await sim.change('secret/tls', { x: '1' })).toBe('');
  expect([await sim.complete('a'), await sim.complete('z')]).toEqual(['z', 'b']);
});
