import { describe, expect, test } from '@jest/globals';
import { KINDS } from '../support/objects.js';
import { alike, story } from '../support/story.js';

const HOLD = 'confighash.dev/hold';
const HELD = { annotations: { [HOLD]: 'true' } };
const BOTH = 'secret/db configmap/app';

describe.each(KINDS)('waves of %ss', (kind) => {
  const three = () => story(alike('abc', 'secret/db', { kind }), { timeoutMs: 60_000 });

  test('one goes first, and the others follow when it has completed', async () => {
    const sim = await three();
    expect(await sim.change('secret/db', { x: '1' })).toBe('a');
    expect([sim.phase('a'), sim.phase('b')]).toEqual(['current', 'queued']);
    expect(await sim.failOver()).toBe('');
    expect(await sim.complete('a')).toBe('b c');
    expect(sim.phase('a')).toBe('current');
  });

  test.each([
    ['paused (W3a)', (sim) => sim.pause('a')],
    ['restarted (W3b)', (sim) => sim.restart('a')],
    ['scaled up', (sim) => sim.scale('a', 5)],
  ])('a canary that is %s is still the canary', async (_title, upset) => {
    const sim = await three();
    await sim.change('secret/db', { x: '1' });
    upset(sim);
    expect([await sim.after(), await sim.failOver()]).toEqual(['', '']);
    sim.pause('a', false);
    expect(await sim.complete('a')).toBe('b c');
  });

  test.each([
    ['deleted', (sim) => sim.delete('a')],
    ['scaled to zero', (sim) => sim.scale('a', 0)],
  ])('a canary that is %s hands its role to one other', async (_title, upset) => {
    const sim = await three();
    await sim.change('secret/db', { x: '1' });
    upset(sim);
    expect(await sim.after()).toBe('b');
    expect(await sim.complete('b')).toBe('c');
  });

  test('a rollout that stalls halts the others, until it completes after all', async () => {
    const sim = await three();
    await sim.change('secret/db', { x: '1' });
    expect(await sim.after(60_000)).toBe('');
    expect(sim.waiting('b')).toMatchObject({ reason: 'halted', by: `${kind.toLowerCase()}/a` });
    expect(await sim.complete('a')).toBe('b c');
  });

  test.each([
    ['deleted', (sim) => sim.delete('a'), 'b'],
    ['scaled to zero', (sim) => sim.scale('a', 0), 'a b'],
  ])('a halt outlasts a failed workload that is %s', async (_title, remove, stampedNext) => {
    const sim = await three();
    await sim.change('secret/db', { x: '1' });
    await sim.after(60_000);
    remove(sim);
    expect([await sim.after(60_000), await sim.failOver()]).toEqual(['', '']);
    expect(sim.waiting('b')).toMatchObject({ reason: 'halted', by: `${kind.toLowerCase()}/a` });
    expect(await sim.change('secret/db', { x: '2' })).toBe(stampedNext);
  });

  test('scaling up a workload that was stamped without pods halts nothing (W2a)', async () => {
    const workloads = {
      a: ['secret/db', { kind }],
      b: ['secret/db', HELD],
      z: ['secret/db', { kind, replicas: 0 }],
    };
    const sim = await story(workloads, { timeoutMs: 12_000 });
    expect(await sim.change('secret/db', { x: '1' })).toBe('a z');
    await sim.complete('a');
    await sim.after(14_000);
    sim.scale('z', 1);
    sim.annotate('b', { [HOLD]: undefined });
    expect(await sim.after()).toBe('b');
  });

  test('a rollout that has completed does not fail by scaling, under any leader (W2b)', async () => {
    const sim = await story(
      { a: ['secret/db', { kind }], b: ['secret/db', HELD] },
      { timeoutMs: 12_000 },
    );
    await sim.change('secret/db', { x: '1' });
    await sim.complete('a');
    await sim.after(14_000);
    sim.scale('a', 3);
    await sim.failOver();
    sim.annotate('b', { [HOLD]: undefined });
    expect(await sim.after()).toBe('b');
  });
});

describe('a change is known by its content', () => {
  test('a fix to one of two changed sources lets the others follow (W1)', async () => {
    const sim = await story({ ...alike('abc', BOTH), d: ['configmap/app'] });
    sim.set('configmap/app', { x: '1' });
    expect(await sim.change('secret/db', { x: 'bad' })).toBe('a');
    expect(await sim.fail('a')).toBe('');
    expect(await sim.change('secret/db', { x: '2' })).toBe('a');
    expect(await sim.complete('a')).toBe('b c d');
  });

  test('a failure halts those that begin to wait long after it (W3c)', async () => {
    const sim = await story({ a: ['secret/db'], ...alike('bc', BOTH) }, { settleMs: 5000 });
    sim.set('secret/db', { x: 'bad' });
    await sim.run(3500);
    sim.set('configmap/app', { x: '1' });
    expect(await sim.after(2000)).toBe('a');
    sim.stop();
    sim.manager.fail('a');
    expect([await sim.failOver(60_000), await sim.after(60_000)]).toEqual(['', '']);
    expect(sim.waiting('c').reason).toBe('halted');
  });

  test('a rollout proves only the keys that it read (W4)', async () => {
    const sim = await story({ a: ['secret/db:x'], ...alike('bcdef', 'secret/db:y') });
    await sim.change('secret/db', { x: '1' });
    await sim.complete('a');
    expect(await sim.change('secret/db', { y: '1' })).toBe('b');
    expect(await sim.complete('b')).toBe('c d e f');
  });

  test('and only the values that it ran', async () => {
    const sim = await story(alike('abc'));
    await sim.change('secret/db', { x: '1' });
    sim.annotate('a', { [HOLD]: 'true' });
    sim.manager.complete('a');
    expect(await sim.change('secret/db', { x: '2' })).toBe('b');
  });

  test('one canary is enough for workloads that share only the changed key', async () => {
    const sim = await story({ a: ['secret/db:x'], ...alike('bc', 'secret/db:x secret/db:y') });
    expect(await sim.change('secret/db', { x: '1' })).toBe('a');
    expect(await sim.complete('a')).toBe('b c');
  });

  test('a failure halts its own change, and no other', async () => {
    const sim = await story(
      { ...alike('ab', 'secret/db:x'), c: ['secret/db:y'], d: ['secret/tls'] },
      { limit: 1 },
    );
    await sim.change('secret/db', { x: 'bad' });
    await sim.fail('a');
    expect(await sim.change('secret/db', { y: '1' })).toBe('c');
    expect([await sim.change('secret/tls', { x: '1' }), await sim.complete('c')]).toEqual([
      '',
      'd',
    ]);
    expect(sim.phase('b')).toBe('halted');
  });

  test("a change to another of the canary's keys doesn't end its trial", async () => {
    const sim = await story({ a: ['secret/db'], b: ['secret/db:x'] });
    await sim.change('secret/db', { x: 'bad' });
    sim.pause('a');
    expect([await sim.change('secret/db', { y: '1' }), await sim.failOver()]).toEqual(['', '']);
  });

  test('config that changes while a turn is on its way gets a canary too', async () => {
    const sim = await story(alike('abc'));
    await sim.change('secret/db', { x: '1' });
    sim.leader.breakWatch('secret', 20_000);
    sim.set('secret/db', { x: 'bad' });
    expect(await sim.complete('a')).toMatch(/^[abc]$/);
  });
});

describe('a halt', () => {
  async function halted(options?) {
    const sim = await story(alike('abcd'), options);
    await sim.change('secret/db', { x: 'bad' });
    await sim.fail('a');
    return sim;
  }

  test('outlasts the failed workload, a restart and an apply', async () => {
    const sim = await halted();
    sim.delete('a');
    sim.apply('b');
    expect([await sim.after(), await sim.failOver(), sim.phase('b')]).toEqual(['', '', 'halted']);
  });

  test('ends when the failed workload is mended by a deploy', async () => {
    const sim = await halted();
    sim.restart('a');
    expect([await sim.after(), await sim.complete('a')]).toEqual(['', 'b c d']);
  });

  test('ends with a release, after which another failure halts again', async () => {
    const sim = await halted();
    for (const name of 'bcd') sim.release(name);
    expect([await sim.after(), await sim.fail('b')]).toEqual(['b', '']);
    expect(sim.waiting('c')).toMatchObject({ reason: 'halted', by: 'deployment/b' });
  });

  test.each([[[]], [['configmaps']]])(
    'goes on under the name of another that has failed, with pinning %j',
    async (pinning) => {
      const annotations = pinning.length > 0 ? { 'confighash.dev/pin': 'true' } : {};
      const workloads = alike('abcd', 'configmap/app', { annotations });
      const sim = await story(workloads, { limit: 2, pinning });
      await sim.change('configmap/app', { x: '1' });
      expect(await sim.complete('a')).toBe('b c');
      await sim.fail('c');
      await sim.fail('b');
      expect([await sim.failOver(), sim.waiting('d').by]).toEqual(['', 'deployment/c']);
      expect([await sim.complete('c'), sim.waiting('d').by]).toEqual(['', 'deployment/b']);
      const { message } = sim.reports.findLast(({ reason }) => reason === 'RolloutHalted');
      expect(message).toContain('the rollout of deployment/b failed');
      expect(await sim.complete('b')).toBe('d');
    },
  );

  test('is recorded once, also if the name to wait for is too long for a field manager', async () => {
    const [long, later] = ['a'.repeat(200), { annotations: { 'confighash.dev/order': '1' } }];
    const sim = await story({ [long]: ['secret/db'], b: ['secret/db', later] });
    await sim.change('secret/db', { x: 'bad' });
    expect(sim.waiting('b').after).toMatch(/^deployment\/a{60}/);
    await sim.fail(long);
    expect(sim.waiting('b').by).toMatch(/^deployment\/a{60}/);
    const { writes } = sim.counts;
    await sim.failOver();
    expect([sim.phase('b'), sim.counts.writes]).toEqual(['halted', writes]);
    expect(sim.reports.map(({ reason }) => reason)).not.toContain('WebhookUnreachable');
    expect(await sim.complete(long)).toBe('b');
  });

  test.each([63, 200])('ends when a failed workload with a name of %i recovers', async (length) => {
    const [name, later] = ['a'.repeat(length), { annotations: { 'confighash.dev/order': '1' } }];
    const sim = await story({ [name]: ['secret/db'], b: ['secret/db configmap/app', later] });
    await sim.change('secret/db', { x: 'slow' });
    await sim.change('configmap/app', { x: '1' });
    await sim.fail(name);
    expect(sim.waiting('b').by).toContain(`deployment/${name.slice(0, 63)}`);
    expect(await sim.complete(name)).toBe('b');
  });

  test('ends with a revert, which rolls only the workload that broke', async () => {
    const sim = await halted();
    expect(await sim.change('secret/db', { x: '0' })).toBe('a');
    expect(sim.waiting('b')).toBeUndefined();
  });
});

test('at most the limit roll at once, and the unhealthy go last', async () => {
  const sim = await story(alike('abcde'), { limit: 2 });
  sim.scale('a', 3);
  expect(await sim.change('secret/db', { x: '1' })).toBe('b');
  expect([await sim.complete('b'), await sim.complete('c'), await sim.complete('d')]).toEqual([
    'c d',
    'e',
    'a',
  ]);
});

test('a paused workload is stamped at once, takes no slot and proves nothing', async () => {
  const sim = await story(alike('abc'), { limit: 1 });
  sim.pause('a');
  expect([await sim.change('secret/db', { x: '1' }), await sim.after()]).toEqual(['a b', '']);
});

test("a workload that can't be written gives up its turn", async () => {
  const sim = await story(alike('abc'));
  sim.unwritable.add('a');
  expect(await sim.change('secret/db', { x: '1' })).toBe('b');
});

test.each([
  ['has timed out', 60_000],
  ['is still running', 0],
])(
  'a StatefulSet that is stuck on a broken pod blocks no fix, when its rollout %s (C5)',
  async (_title, ms) => {
    const stuck = ['secret/db', { kind: 'StatefulSet', podManagementPolicy: 'OrderedReady' }];
    const sim = await story(
      { a: stuck, ...alike('bc', 'secret/db', { kind: 'StatefulSet' }) },
      { limit: 1, timeoutMs: 60_000 },
    );
    expect(await sim.change('secret/db', { x: 'bad' })).toBe('a');
    await sim.after(ms);
    // The model takes every roll of a workload with pods for a rollout, and this one is none.
    sim.oracle.limit = 0;
    expect([await sim.change('secret/db', { x: 'fixed' }), await sim.complete('b')]).toEqual([
      'a b',
      'c',
    ]);
    expect(sim.reports.find(({ reason }) => reason === 'PodStuck').message).toMatch(
      /kubectl delete pod a-1 -n shop$/,
    );
  },
);

test.each(KINDS)('a %s that makes steady progress past the timeout halts nobody', async (kind) => {
  const sim = await story(alike('ab', 'secret/db', { kind }), { timeoutMs: 60_000 });
  await sim.change('secret/db', { x: '1' });
  for (const replicas of [3, 4, 5, 6]) {
    sim.scale('a', replicas);
    expect([await sim.after(45_000), sim.phase('b')]).toEqual(['', 'queued']);
  }
  expect([await sim.after(20_000), sim.phase('b')]).toEqual(['', 'halted']);
});

test('no turn is given while a list of workloads fails, since it may hide the canary', async () => {
  const sim = await story({ a: ['secret/db', { kind: 'DaemonSet' }], ...alike('bc') });
  await sim.change('secret/db', { x: '1' });
  sim.stop();
  sim.start();
  sim.leader.failList('DaemonSet', 8000);
  expect([await sim.after(20_000), await sim.complete('a')]).toEqual(['', 'b c']);
});
