import { describe, expect, test } from '@jest/globals';
import { HOLD, ON_FAILURE, PIN } from '../../src/base/names.js';
import { alike, liveStory } from '../support/story.js';

const BOTH = 'configmap/app configmap/flags';
const MINUTE = 60_000;
const automatic = { annotations: { [PIN]: 'true', [ON_FAILURE]: 'rollback' } };
const open = (workloads, options = {}) =>
  liveStory(workloads, { pinning: ['configmaps'], limit: 0, ...options });
const one = (reads = 'configmap/app', extra = {}) =>
  open({ a: [reads, { ...automatic, ...extra }] });

async function write(sim, id, x) {
  sim.set(id, { x });
  return sim.after(MINUTE);
}

describe('a rollback while a ConfigMap is deleted', () => {
  test.each([
    ['the bad one', 'configmap/app'],
    ['another', 'configmap/flags'],
  ])('still refuses the bad content when %s is back', async (_title, id) => {
    const sim = await one(BOTH);
    await sim.change('configmap/app', { x: 'bad' });
    const { data } = sim.api.sources.get(id);
    sim.put(id, undefined);
    sim.rollBack('a');
    sim.put(id, data);
    expect([await sim.after(10_000), sim.phase('a')]).toEqual(['', 'refused']);
    expect(sim.pods('a')).toEqual(['ready 0 0', 'ready 0 0']);
  });

  test('does so after a failure too', async () => {
    const sim = await one();
    await sim.change('configmap/app', { x: 'bad' });
    const { data } = sim.api.sources.get('configmap/app');
    sim.put('configmap/app', undefined);
    await sim.after(MINUTE);
    sim.put('configmap/app', data);
    expect([await sim.after(10_000), sim.phase('a')]).toEqual(['', 'refused']);
  });
});

test('an undo to a revision that never ran fails back to the last proven config', async () => {
  const sim = await one();
  await sim.change('configmap/app', { x: 'bad' });
  await write(sim, 'configmap/app', 'fixed');
  sim.undo('a');
  await sim.after(MINUTE);
  expect(sim.pods('a')).toEqual(['ready fixed', 'ready fixed']);
});

test('a held change outlasts the loss of both the snapshot and the key', async () => {
  const sim = await one();
  sim.annotate('a', { [HOLD]: 'true' });
  await write(sim, 'configmap/app', '1');
  sim.deleteSnapshots('a');
  sim.loseKey();
  expect([await sim.after(), sim.wait('a')]).toEqual(['', 'waiting']);
  sim.annotate('a', { [HOLD]: undefined });
  expect([await sim.after(MINUTE), sim.pods('a')]).toEqual(['a', ['ready 1', 'ready 1']]);
});

test('a fix ends a refusal that has lost both its snapshot and its key', async () => {
  const sim = await one();
  await write(sim, 'configmap/app', 'bad');
  sim.deleteSnapshots('a');
  sim.loseKey();
  await sim.after();
  await write(sim, 'configmap/app', 'fixed');
  expect(sim.pods('a')).toEqual(['ready fixed', 'ready fixed']);
});

test('so does a release, and the lost snapshot is not made from the refused content', async () => {
  const sim = await one();
  await write(sim, 'configmap/app', '1');
  sim.rollBack('a');
  await sim.after(MINUTE);
  sim.deleteSnapshots('a');
  sim.loseKey();
  await sim.after();
  sim.release('a');
  expect([await sim.after(MINUTE), sim.pods('a')]).toEqual(['a', ['ready 1', 'ready 1']]);
});

test('a refusal outlasts a new key while its ConfigMap is deleted', async () => {
  const sim = await one();
  await write(sim, 'configmap/app', 'bad');
  const { data } = sim.api.sources.get('configmap/app');
  sim.put('configmap/app', undefined);
  sim.loseKey();
  await sim.after();
  sim.put('configmap/app', data);
  expect([await sim.after(10_000), sim.phase('a')]).toEqual(['', 'refused']);
});

test('the loss of both restarts nothing if the ConfigMap is as it was', async () => {
  const sim = await one();
  sim.deleteSnapshots('a');
  sim.loseKey();
  expect([await sim.after(), sim.wait('a')]).toEqual(['', 'done']);
});

test('a pod that missed its pins and crashes on newer content does not fail them', async () => {
  const sim = await one(BOTH, { kind: 'StatefulSet' });
  sim.set('configmap/app', { x: '1' });
  await sim.after(1500);
  sim.annotate('a', { [HOLD]: 'true' });
  sim.api.webhookIsUp = false;
  await write(sim, 'configmap/flags', 'bad');
  expect([sim.pods('a'), sim.counts.rollbacks]).toEqual([['ready 1 0', 'crashed 1 bad'], 0]);
});

test('wait does not pass if a Secret that was missing under a new key is back with other content', async () => {
  const sim = await open({ a: ['secret/db'] });
  sim.put('secret/db', undefined);
  await sim.after();
  sim.loseKey();
  await sim.after();
  await write(sim, 'secret/db', '1');
  expect([sim.pods('a'), sim.wait('a')]).toEqual([['ready 0', 'ready 0'], 'waiting']);
});

describe('in waves', () => {
  test('an innocent ConfigMap is not refused if the bad one has changed, and is halted', async () => {
    const sim = await open(
      { a: [BOTH, automatic], b: ['configmap/flags:y'] },
      { limit: 5, timeoutMs: 2 * MINUTE },
    );
    sim.set('configmap/app', { x: '1' });
    await sim.change('configmap/flags', { x: 'hang' });
    sim.annotate('a', { [HOLD]: 'true' });
    sim.set('configmap/flags', { x: '0', y: 'bad' });
    await sim.after(MINUTE);
    sim.annotate('a', { [HOLD]: undefined });
    await sim.after();
    expect(sim.phase('a')).toBe('halted');
    await sim.after(3 * MINUTE);
    expect(sim.pods('a')).toEqual(['ready 1 0', 'ready 1 0']);
  });
  test('a ConfigMap that waited before a bad Secret came goes on with the fix to that', async () => {
    const sim = await open(
      { a: ['secret/db'], b: ['configmap/app secret/db', automatic] },
      { limit: 5 },
    );
    sim.annotate('b', { [HOLD]: 'true' });
    await write(sim, 'configmap/app', '1');
    await write(sim, 'secret/db', 'bad');
    sim.annotate('b', { [HOLD]: undefined });
    await sim.after();
    sim.annotate('a', { [HOLD]: 'true' });
    await write(sim, 'secret/db', 'fixed');
    expect(sim.pods('b')).toEqual(['ready 1 fixed', 'ready 1 fixed']);
  });
  test('a workload that refuses without its snapshot proves no new Secret', async () => {
    const sim = await open(
      { a: ['configmap/app secret/db', automatic], ...alike('bc') },
      { limit: 5 },
    );
    await write(sim, 'configmap/app', 'bad');
    sim.deleteSnapshots('a');
    expect(await write(sim, 'secret/db', 'bad')).toBe('b');
  });

  test('a ConfigMap that was halted with a bad Secret goes on with the fix to that', async () => {
    const sim = await open(
      { a: ['secret/db'], b: ['configmap/app secret/db', automatic] },
      { limit: 5 },
    );
    await write(sim, 'secret/db', 'bad');
    await write(sim, 'configmap/app', '1');
    expect(sim.phase('b')).toBe('halted');
    sim.annotate('a', { [HOLD]: 'true' });
    expect(await write(sim, 'secret/db', 'fixed')).toBe('b');
    expect(sim.pods('b')).toEqual(['ready 1 fixed', 'ready 1 fixed']);
  });
});

describe('a StatefulSet that is stuck, and whose pods may not be listed', () => {
  const ordered = { kind: 'StatefulSet', podManagementPolicy: 'OrderedReady', replicas: 1 };
  const advice = (sim) =>
    sim.reports.filter(({ reason }) => reason === 'PodStuck').map(({ message }) => message);
  async function broken() {
    const sim = await open({ a: ['secret/db', ordered] }, { pinning: [], timeoutMs: MINUTE });
    await write(sim, 'secret/db', 'hang');
    return sim;
  }

  test('is told which pod to delete, even if it was scaled up', async () => {
    const sim = await broken();
    sim.scale('a', 3);
    await sim.after();
    await sim.change('secret/db', { x: 'fixed' });
    expect(advice(sim)).toEqual([expect.stringContaining('kubectl delete pod a-0 ')]);
  });

  test('is told at its deadline, if no leader saw the fix', async () => {
    const sim = await broken();
    sim.stop();
    sim.set('secret/db', { x: 'fixed' });
    sim.apply('a');
    await sim.failOver(1000);
    await sim.after(MINUTE);
    expect(advice(sim)).toEqual([expect.stringContaining('Delete the pod that is not ready')]);
  });
});

test.each([
  ['a fix ends the refusal', 'fixed', 'ready fixed'],
  ['the same content stays refused', 'bad', 'ready 0'],
])('when the key is lost while no leader runs, %s', async (_title, x, pod) => {
  const sim = await one();
  await write(sim, 'configmap/app', 'bad');
  sim.stop();
  sim.set('configmap/app', { x });
  sim.loseKey();
  sim.start();
  await sim.after(MINUTE);
  expect(sim.pods('a')).toEqual([pod, pod]);
});

test('config that a new key finds beside no pods is not proven by earlier ones', async () => {
  const sim = await liveStory(alike('a'));
  sim.annotate('a', { 'confighash.dev/hold': 'true' });
  sim.scale('a', 0);
  await sim.change('secret/db', { x: 'bad' });
  sim.loseKey();
  await sim.after();
  sim.scale('a', 2);
  await sim.after(120_000);
  expect(sim.wait('a')).toBe('failed');
});

test('a good ConfigMap is not refused if the bad one was reverted just before the rollback', async () => {
  const sim = await one(BOTH);
  sim.set('configmap/flags', { x: '1' });
  await sim.change('configmap/app', { x: 'bad' });
  sim.leader.breakWatch('configmap', 50_000);
  sim.set('configmap/app', { x: '0' });
  await sim.after(5 * MINUTE);
  expect([sim.reasons('a').includes('RolledBack'), sim.pods('a')]).toEqual([
    false,
    ['ready 0 1', 'ready 0 1'],
  ]);
});

test.each([
  ['nothing else', [], 'RolledBack'],
  ['a new Secret', ['secret/db'], 'RolloutFailed'],
])(
  'a deploy without pods takes refused config along with %s, and then the key is lost',
  async (_title, ids, reason) => {
    const sim = await one('configmap/app secret/db');
    await write(sim, 'configmap/app', 'bad');
    for (const id of ids) sim.set(id, { x: '1' });
    sim.scale('a', 0);
    sim.deploy('a', { image: 'app:2' });
    await sim.after();
    sim.loseKey();
    sim.reports.length = 0;
    sim.scale('a', 2);
    await sim.after(2 * MINUTE);
    expect(sim.reasons('a')).toEqual([reason]);
  },
);

test('a StatefulSet that is stuck on a bad Secret gets the fix while its ConfigMap is halted', async () => {
  const ordered = { kind: 'StatefulSet', podManagementPolicy: 'OrderedReady' };
  const sim = await open(
    {
      a: ['configmap/app', automatic],
      b: ['configmap/app secret/db', { ...automatic, ...ordered }],
    },
    { limit: 1 },
  );
  expect(await write(sim, 'configmap/app', 'bad')).toBe('a');
  expect(await write(sim, 'secret/db', 'bad')).toBe('b');
  expect(await write(sim, 'secret/db', '1')).toBe('b');
  expect(sim.waiting('b')).toMatchObject({ reason: 'halted', sources: ['configmap/app'] });
});
