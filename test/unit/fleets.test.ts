import { expect, test } from '@jest/globals';
import { RECORD, SOAK } from '../../src/base/names.js';
import { describeNotice } from '../../src/reporting/notice.js';
import { addLab, alike, story } from '../support/story.js';

/** `a` and `b` in shop, and `lab/x` and `lab/y`, each read their namespace's copy of `configmap/app`. */
async function fleet({ spec = {}, extra = undefined, others = {}, ...options } = {}) {
  const all = { ...alike('ab', 'configmap/app', extra), ...others };
  const sim = await story(all, { policies: true, limit: 0, timeoutMs: 60_000, ...options });
  await addLab(sim, 'xy', 'configmap/app');
  sim.policy('ca', { fleetSources: ['configmap/app'], ...spec });
  await sim.after();
  /** The copy in shop comes first. */
  async function copy(x, inLab = x) {
    const first = await sim.change('configmap/app', { x });
    return [first, await sim.change('configmap/lab/app', { x: inLab })].filter(Boolean).join(' ');
  }
  return Object.assign(sim, { copy });
}

test('copies have one canary, and one notice that no team gets', async () => {
  const sim = await fleet();
  sim.policy('shop/team', { notify: { secretName: 'chat' } });
  expect([await sim.copy('1'), await sim.failOver()]).toEqual(['a', '']);
  expect(await sim.complete('a')).toBe('b lab/x lab/y');
  for (const name of ['b', 'lab/x', 'lab/y']) await sim.complete(name);
  expect(sim.notices).toHaveLength(1);
  expect(sim.notices[0].channel).toBeUndefined();
  expect(describeNotice(sim.notices[0]).slice(0, 2)).toEqual([
    'A config change in the fleet of ClusterConfigPolicy/ca has been rolled out',
    expect.stringMatching(/^4 workloads followed/),
  ]);
});

test('a failure halts every namespace, and names no workload of another', async () => {
  const sim = await fleet();
  await sim.copy('1');
  expect([await sim.fail('a'), await sim.failOver()]).toEqual(['', '']);
  expect(['b', 'lab/x', 'lab/y'].map((name) => sim.waiting(name).reason)).toEqual(
    Array(3).fill('halted'),
  );
  const told = sim.reports.filter(({ name }) => name === 'lab/x').map(({ message }) => message);
  expect(told.join() + sim.api.get('lab/x').metadata.annotations[RECORD]).not.toMatch(
    /shop|deployment\/a/,
  );
  expect(sim.notices).toMatchObject([{ outcome: 'halted', failed: ['shop/deployment/a'] }]);

  // The bad copy stays halted until its own fix arrives.
  expect(await sim.change('configmap/app', { x: '2' })).toBe('a');
  expect(await sim.complete('a')).toBe('b');
  expect(await sim.change('configmap/lab/app', { x: '2' })).toBe('lab/x lab/y');
});

test('copies with other content, and those outside the fleet, are changes of their own', async () => {
  expect(await (await fleet()).copy('1', '2')).toBe('a lab/x');
  const spec = { namespaceSelector: { matchLabels: { team: 'shop' } } };
  expect(await (await fleet({ spec })).copy('1')).toBe('a lab/x lab/y');
});

test("the policy's limit counts across the fleet, but not for a team's own change", async () => {
  const sim = await fleet({ spec: { maxConcurrentRollouts: 1 } });
  await addLab(sim, 'z');
  await sim.copy('1');
  expect(await sim.change('secret/lab/db', { x: '1' })).toBe('lab/z');
  await sim.complete('lab/z');
  expect(await sim.complete('a')).toBe('b');
  expect(await sim.complete('b')).toBe('lab/x');
});

test("another team's change gets the next free slot", async () => {
  const sim = await fleet({ limit: 1, others: { z: ['secret/db'] } });
  await sim.copy('1');
  expect(await sim.change('secret/db', { x: '1' })).toBe('');
  expect(await sim.complete('a')).toBe('z');
});

test('a canary that is paused blocks other namespaces for the timeout, and halts only its own', async () => {
  const sim = await fleet();
  await sim.copy('1');
  sim.pause('a');
  expect([await sim.after(45_000), await sim.after(30_000)]).toEqual(['', 'lab/x']);
  expect(sim.waiting('b').reason).toBe('halted');
});

test('so does a canary that soaks', async () => {
  const sim = await fleet({ extra: { annotations: { [SOAK]: '3600s' } } });
  await sim.copy('1');
  await sim.complete('a');
  expect([await sim.after(45_000), await sim.after(15_000)]).toEqual(['', 'lab/x']);
});
