import { describe, expect, test } from '@jest/globals';
import { placeFor, WriteQueue } from '../../src/controller/rolls/write-queue.js';
import { alike, story } from '../support/story.js';
import { testKey } from '../support/world.js';

const BOTH = 'secret/db configmap/app';

describe.each([0, 50])('with a limit of %d on rollouts', (limit) => {
  const one = (reads = BOTH, options = {}) =>
    story({ a: [reads] }, { limit, settleMs: 3000, ...options });

  test('a roll comes when the config has been quiet for the settle time', async () => {
    const sim = await one();
    sim.set('secret/db', { x: '1' });
    expect([await sim.after(2900), sim.phase('a'), await sim.after(400)]).toEqual([
      '',
      'settling',
      'a',
    ]);
    expect(sim.reports).toMatchObject([
      { reason: 'ConfigChanged', message: 'Pod template updated because secret/db (x) changed' },
    ]);
  });

  test('and after six settle times if it never is', async () => {
    const sim = await one();
    for (let second = 0; second < 18; second++) {
      sim.set('secret/db', { x: `v${second}` });
      expect(await sim.after(1000)).toBe('');
    }
    expect(await sim.after(500)).toBe('a');
  });

  test("a key that isn't read doesn't delay it (W5)", async () => {
    const sim = await one('secret/db:x', { settleMs: 1000 });
    sim.set('secret/db', { x: '1' });
    for (let tick = 0; tick < 35; tick++) {
      sim.set('secret/db', { y: String(tick) });
      await sim.run(40);
    }
    expect(sim.rolled).toEqual(['a']);
  });

  test("an annotation doesn't cut the settle time short (R2a)", async () => {
    const sim = await one();
    sim.set('configmap/app', { x: '1' });
    sim.annotate('a', { team: 'shop' });
    await sim.run(1500);
    sim.set('secret/db', { x: '1' });
    expect(await sim.after(10_000)).toBe('a');
  });

  test('nor do many (R2b)', async () => {
    const sim = await one();
    for (let ms = 0; ms < 10_000; ms += 100) {
      if (ms % 300 === 0) sim.annotate('a', { tick: String(ms) });
      if (ms % 1000 === 0 && ms < 4000) sim.set('secret/db', { x: `v${ms}` });
      await sim.run(100);
    }
    expect(sim.rolled).toEqual(['a']);
  });

  async function flapping() {
    const sim = await one('secret/db', { settleMs: 1000 });
    for (const x of '12345') {
      expect(await sim.change('secret/db', { x })).toBe('a');
      await (x === '5' ? sim.fail('a') : sim.complete('a'));
    }
    return sim;
  }

  test('going back to the last healthy config skips the flap breaker, once (W6)', async () => {
    const sim = await flapping();
    expect(await sim.change('secret/db', { x: '4' })).toBe('a');
    expect([await sim.change('secret/db', { x: '5' }), sim.waiting('a').reason]).toEqual([
      '',
      'flap',
    ]);
  });

  test('a release lifts the flap breaker for other config', async () => {
    const sim = await flapping();
    expect(await sim.change('secret/db', { x: '6' })).toBe('');
    sim.release('a');
    expect(await sim.after()).toBe('a');
  });

  test('config that flips between two healthy values is no fix', async () => {
    const sim = await one('secret/db', { settleMs: 1000 });
    for (const x of '10101') await sim.change('secret/db', { x }).then(() => sim.complete('a'));
    expect([await sim.change('secret/db', { x: '0' }), sim.phase('a')]).toEqual(['', 'deferred']);
    expect(await sim.after(600_000)).toBe('a');
  });

  test('a roll waits for its window, and comes when that opens', async () => {
    const sim = await one();
    sim.annotate('a', { 'confighash.dev/window': '*/5 * * * * 2m' });
    await sim.run(150_000);
    sim.set('secret/db', { x: '1' });
    expect([await sim.after(140_000), await sim.failOver(), await sim.after(5000)]).toEqual([
      '',
      '',
      'a',
    ]);
  });

  test('without the webhook it writes the roll itself, and says so', async () => {
    const sim = await one();
    sim.api.webhookIsUp = false;
    sim.set('secret/db', { x: '1' });
    expect(await sim.after(5000)).toBe('a');
    expect(sim.reports.map(({ reason }) => reason).sort()).toEqual([
      'ConfigChanged',
      'WebhookUnreachable',
    ]);
  });
});

test('an apply rolls at once, and its Event still names the keys', async () => {
  const sim = await story({ a: [BOTH] }, { limit: 0 });
  sim.leader.breakWatch('secret', 500);
  sim.set('secret/db', { y: '1' });
  sim.apply('a');
  expect([await sim.after(0), await sim.after(), sim.counts.writes]).toEqual(['a', '', 0]);
  expect(sim.reports).toMatchObject([
    { message: 'Pod template updated because secret/db (y) changed' },
  ]);
});

test('a write that fails is retried with back-off, and delays no other', async () => {
  const sim = await story(alike('ab'), { limit: 0 });
  sim.unwritable.add('a');
  expect([await sim.change('secret/db', { x: '1' }), sim.phase('a')]).toEqual(['b', 'backing-off']);
  await sim.run(57_000);
  expect(sim.log.filter((line) => line.includes('writes to a'))).toHaveLength(9);
  sim.unwritable.clear();
  expect(await sim.after(30_000)).toBe('a');
});

test('a digest that was read under the old key is not used under the new one (L3b)', async () => {
  const sim = await story({ a: ['secret/db'] }, { limit: 0 });
  const { controller } = sim.leader;
  const address = { kind: 'secret', namespace: 'shop', name: 'db' };
  const [reading] = controller.step({ type: 'source', address, version: 'newer' }, sim.clock.now);
  const key = testKey(2);
  const [again] = controller.step({ type: 'key', key }, sim.clock.now);
  controller.step(
    { type: 'read', read: reading.reads[0], value: sim.webhook.read('secret/db') },
    sim.clock.now,
  );
  expect([sim.phase('a'), again.type, again.key]).toEqual(['reading', 'read', key]);
});

describe('the queue of writes', () => {
  const started = (queue) => Array.from({ length: 200 }, () => queue.start()).filter(Boolean);
  const filled = (...groups) => {
    const queue = new WriteQueue();
    for (const [namespace, change, count] of groups) {
      for (let index = 0; index < count; index++)
        queue.add(`${namespace}/${change}/${index}`, namespace, change);
    }
    return queue;
  };

  test.each([
    ['another namespace', 'b', 'db'],
    ['another change in the same namespace', 'a', 'tls'],
    ["another namespace's backlog", 'b', ''],
  ])('writes that hang do not hold up %s (L1)', (_title, namespace, change) => {
    const queue = filled(['a', 'db', 80]);
    expect(started(queue)).toHaveLength(16);
    for (const item of ['first', 'second']) queue.add(item, namespace, change);
    expect(started(queue)).toEqual(['first']);
    queue.finish('first');
    expect(started(queue)).toEqual(['second']);
  });

  test('a namespace with many changes leaves room for others', () => {
    const queue = filled(...Array.from({ length: 300 }, (_, index) => ['a', `own-${index}`, 1]));
    expect(started(queue)).toHaveLength(48);
    queue.add('other', 'b', 'db');
    expect(started(queue)).toEqual(['other']);
  });

  test('namespaces take turns', () => {
    expect(
      started(filled(['a', '', 50], ['b', '', 50])).filter((item) => item[0] === 'b'),
    ).toHaveLength(8);
  });
});

test.each([
  ['a fleet', 'ClusterConfigPolicy/ca', 4],
  ['namespaces without one', undefined, 32],
])('a roll starts at once, while %s has 1,000 waits to record', (_title, fleet, underWay) => {
  const queue = new WriteQueue();
  const add = (namespace, type, from?) => {
    const observed = { workload: { namespace }, lastChanged: `configmap/${namespace}/ca` };
    queue.add(
      namespace,
      ...placeFor({ type, config: 'h1' }, observed, { attempts: 0, fleet: from }),
    );
  };
  for (let index = 0; index < 1000; index++) add(`member-${index}`, 'wait', fleet);
  let started = 0;
  while (queue.start()) started++;
  add('team', 'go');
  expect([started, queue.start()]).toEqual([underWay, 'team']);
});

test('a change overtakes the backlog of a new leader, even before its consumer is listed', async () => {
  const sim = await story({ a: [BOTH] }, { limit: 0 });
  sim.stop();
  sim.start();
  sim.leader.breakWatch('Deployment', 60_000);
  await sim.run(100);
  expect(await sim.change('secret/db', { x: '1' })).toBe('a');
});

test('writes to a record that something keeps overwriting stop, and an Event says so (L6)', async () => {
  const sim = await story({ a: ['secret/db'] }, { limit: 0 });
  sim.api.webhookIsUp = false;
  const foreign = JSON.stringify({ v: 1, key: '0123456789ab', sources: {} });
  for (let round = 0; round < 20; round++) {
    sim.annotate('a', { 'confighash.dev/sources': foreign });
    await sim.run(1000);
  }
  expect([sim.phase('a'), sim.counts.writes]).toEqual(['clashing', 4]);
  expect(sim.reports.filter(({ reason }) => reason === 'InstallationClash')).toHaveLength(1);
  await sim.run(600_000);
  expect(sim.phase('a')).toBe('current');
});

test('a workload on which the rule throws is left out with a warning, and the others roll', async () => {
  const sim = await story({ a: ['secret/db'], b: ['secret/db'] }, { limit: 0 });
  const [a] = [...sim.leader.controller.cluster.workloads.values()].filter(({ id }) =>
    id.endsWith('/a'),
  );
  a.workload = { ...a.workload, references: [null] };
  expect(await sim.change('secret/db', { x: '1' })).toBe('b');
  expect(sim.reports).toContainEqual(
    expect.objectContaining({
      reason: 'NotWatched',
      message: expect.stringContaining('an internal error'),
    }),
  );
});

test.each(['roll events', 'rollout events', 'pods', 'snapshots', 'sweep', 'notices'])(
  'an error in the %s job is reported, and the rolls go on',
  async (name) => {
    const sim = await story(alike('ab'), { pinning: ['configmaps'] });
    const fail = () => {
      throw new Error('a bug');
    };
    const broken = { onChange: fail, onAssessed: fail, onEvent: fail, onIdle: fail };
    sim.leader.controller.jobs.set(name, broken);
    sim.set('secret/db', { x: '1' });
    await sim.clock.advance(3000);
    sim.manager.complete('a');
    await sim.clock.advance(3000);
    expect(sim.rolled).toEqual(['a', 'b']);
    expect(sim.errors).toContainEqual({ type: 'error', job: name, message: 'a bug' });
  },
);
