// The log of changes, with the real controller on virtual time.
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { HOLD, ON_FAILURE, PIN } from '../../src/base/names.js';
import { MAX_PER_NAMESPACE } from '../../src/changes/retention.js';
import { parseChange } from '../../src/changes/spec.js';
import { alike, story } from '../support/story.js';

const logged = (workloads, options = {}) => story(workloads, { changes: true, ...options });
const entries = (sim) => [...sim.changes.values()];

/** Each entry as its source, keys, phase and progress, and each workload's outcome. */
const log = (sim) =>
  entries(sim).map(({ spec, status }) => {
    const outcomes = status.workloads.map(({ name, outcome }) => `${name.at(-1)}=${outcome}`);
    return [spec.source, spec.keys, status.phase, status.progress, ...outcomes].join(' ');
  });

const HELD = { annotations: { [HOLD]: 'true' } };
const PINNED = { annotations: { [PIN]: 'true', [ON_FAILURE]: 'rollback' } };

test('a change is followed until it has reached each workload that reads one of its keys', async () => {
  const sim = await logged({ ...alike('ab'), ...alike('y', 'secret/db:y') });
  await sim.change('secret/db', { x: 'hunter2' });
  expect(log(sim)).toEqual(['secret/db x Rolling 0/2 a=Rolling b=Waiting']);
  for (const name of 'ab') await sim.complete(name);
  expect(log(sim)).toEqual(['secret/db x Complete 2/2 a=Complete b=Complete']);

  const [entry] = entries(sim);
  expect(parseChange(entry)).toEqual(entry);
  expect(entry.spec).toMatchObject({
    manager: 'kubectl-edit',
    resourceVersion: sim.api.sources.get('secret/db').object.metadata.resourceVersion,
  });
  expect(entry.metadata.name).toMatch(/^db-[0-9a-f]{6}$/);
  expect(sim.notices).toMatchObject([{ sources: [{ change: entry.metadata.name }] }]);
  expect(
    sim.reports.map(({ name, reason, message }) => [name, reason, message.split(':')[0]].join(' ')),
  ).toEqual(
    expect.arrayContaining(
      ['a ConfigChanged', 'b RollDeferred', 'b RolloutComplete'].map(
        (each) => `${each} Change ${entry.metadata.name}`,
      ),
    ),
  );
});

test('nothing is logged for a key that nothing reads, a new annotation, a deploy, or a new workload', async () => {
  const sim = await logged(alike('a', 'secret/db:x'));
  await sim.change('secret/db', { y: '1' });
  await sim.change('secret/tls', { x: '1' });
  sim.api.annotateSource('secret/db', { note: 'new' });
  sim.deploy('a', { image: 'app:2' });
  sim.create('b', ['secret/tls', 'secret/absent']);
  await sim.failOver();
  expect([log(sim), sim.counts.logWrites]).toEqual([[], 0]);
});

test('while it is off it makes no request, and the record has nothing for it', async () => {
  const sim = await story(alike('a'));
  await sim.change('secret/db', { x: '1' });
  sim.release('a');
  expect([...sim.leader.controller.jobs.keys()].join()).not.toMatch(/change/);
  expect(JSON.stringify(sim.api.get('a').metadata.annotations)).not.toMatch(/version|action/);
});

test('a failure is still there after two more attempts', async () => {
  const sim = await logged(alike('ab'));
  await sim.change('secret/db', { x: 'bad' });
  await sim.fail('a');
  await sim.change('secret/db', { x: 'worse' });
  // The fix comes with an apply, which rolls before the leader has read it.
  await sim.fail('a');
  sim.set('secret/db', { x: '1' });
  sim.deploy('a', { image: 'app:2' });
  await sim.after();
  for (const name of 'ab') await sim.complete(name);
  expect(log(sim)).toEqual([
    'secret/db x Failed 0/2 a=Failed b=Halted',
    'secret/db x Failed 0/2 a=Failed b=Halted',
    'secret/db x Complete 2/2 a=Complete b=Complete',
  ]);
});

test('a newer change supersedes an older one only for the workloads that read both', async () => {
  const sim = await logged({ ...alike('h', 'secret/db', HELD), ...alike('x', 'secret/db:x') });
  await sim.change('secret/db', { x: '1' });
  await sim.change('secret/db', { y: '1' });
  await sim.complete('x');
  expect(log(sim)).toEqual([
    'secret/db x Superseded 1/2 h=Superseded x=Complete',
    'secret/db y Waiting 0/1 h=Waiting',
  ]);
  expect(entries(sim)[1].status.workloads[0].message).toBe(`${HOLD} is set`);
  await sim.change('secret/db', { x: '0', y: '0' });
  await sim.complete('x');
  expect(log(sim).slice(1)).toEqual([
    'secret/db y Superseded 0/1 h=Superseded',
    'secret/db x,y Complete 2/2 h=Complete x=Complete',
  ]);
});

test('an automatic rollback keeps the cause of the failure, and is nobody’s action', async () => {
  const sim = await logged(alike('ab', 'configmap/app', PINNED), { pinning: ['configmaps'] });
  await sim.change('configmap/app', { x: 'bad' });
  await sim.fail('a');
  await sim.complete('a');
  await sim.failOver();
  expect(log(sim)).toEqual(['configmap/app x RolledBack 0/2 a=RolledBack b=Halted']);
  const [{ metadata, status }] = entries(sim);
  expect(status).toMatchObject({ workloads: [{ message: 'the rollout made no progress' }, {}] });
  expect(status.actions).toBeUndefined();
  expect(sim.reports.find(({ reason }) => reason === 'RolledBack').message).toContain(
    metadata.name,
  );
});

test.each(['this leader', 'the next leader'])(
  'a complete change can be rolled back and released, and %s says by whom',
  async (who) => {
    const sim = await logged(alike('a', 'configmap/app', PINNED), { pinning: ['configmaps'] });
    await sim.change('configmap/app', { x: '1' });
    await sim.complete('a');
    if (who === 'the next leader') sim.stop();
    sim.rollBack('a');
    await (who === 'the next leader' ? sim.failOver() : sim.after());
    await sim.complete('a');
    expect(log(sim)).toEqual(['configmap/app x RolledBack 0/1 a=RolledBack']);
    sim.release('a');
    await sim.after();
    await sim.complete('a');
    expect(log(sim)).toEqual(['configmap/app x Complete 1/1 a=Complete']);
    expect(entries(sim)[0].status.actions).toMatchObject([
      { type: 'rollback', user: 'someone' },
      { type: 'release', user: 'someone' },
    ]);
  },
);

test('roll is one action for all readers, with its reason', async () => {
  const sim = await logged(alike('ab', 'secret/db', HELD));
  await sim.change('secret/db', { x: '1' });
  for (const name of 'ab') sim.roll(name, ['secret/db']);
  await sim.after();
  expect(entries(sim)[0].status.actions).toMatchObject([{ type: 'roll', reason: 'it has leaked' }]);
});

test('a reader that reloads in place is logged without a roll', async () => {
  const sim = await logged({ a: ['secret/db', { reloads: 'configmap/app' }] });
  await sim.change('configmap/app', { x: '1' });
  expect(log(sim)).toEqual(['configmap/app x Complete 1/1 a=InPlace']);
});

test('a new leader goes on with an entry, whatever else was written to its source meanwhile', async () => {
  const sim = await logged({ ...alike('ad'), ...alike('h', 'secret/db', HELD) });
  await sim.change('secret/db', { x: '1' });
  sim.stop();
  sim.api.annotateSource('secret/db', { note: 'new' });
  sim.manager.complete('a');
  sim.delete('d');
  await sim.failOver();
  await sim.after(15_000);
  expect(log(sim)).toEqual(['secret/db x Waiting 1/2 h=Waiting a=Complete']);
  sim.annotate('h', { [HOLD]: undefined });
  await sim.after();
  await sim.complete('h');
  const writes = sim.counts.logWrites;
  await sim.failOver();
  expect([log(sim), sim.counts.logWrites]).toEqual([
    ['secret/db x Complete 2/2 a=Complete h=Complete'],
    writes,
  ]);
});

test('a change while nobody led is logged once, whether it is owed or has been deployed', async () => {
  const sim = await logged({ ...alike('h', 'secret/db', HELD), ...alike('ab', 'configmap/app') });
  await sim.change('secret/db', { x: '1' });
  sim.stop();
  sim.set('secret/db', { x: '2' });
  sim.set('configmap/app', { y: '1' });
  sim.deploy('a', { image: 'app:2' });
  await sim.complete('a');
  await sim.failOver();
  await sim.complete('b');
  await sim.failOver();
  expect(log(sim).sort()).toEqual([
    'configmap/app y Complete 2/2 a=Complete b=Complete',
    'secret/db x Superseded 0/1 h=Superseded',
    'secret/db x Waiting 0/1 h=Waiting',
  ]);
  expect(entries(sim).map(({ spec }) => spec.manager)).toEqual(Array(3).fill('kubectl-edit'));
});

test('a new leader finds the entry for a roll that came after a change of other keys was reverted', async () => {
  const sim = await logged(alike('h', 'secret/db', HELD));
  for (const data of [{ x: '1' }, { y: '1' }, { y: '0' }]) await sim.change('secret/db', data);
  sim.annotate('h', { [HOLD]: undefined });
  await sim.after();
  await sim.complete('h');
  await sim.failOver();
  expect(entries(sim).map(({ status }) => status.phase)).toEqual([
    'Superseded',
    'Superseded',
    'Complete',
  ]);
});

test('an entry of format 1 is read whole, and carried on', async () => {
  const { metadata, spec, status } = JSON.parse(
    readFileSync('test/fixtures/change-1.json', 'utf8'),
  );
  expect(parseChange({ metadata, spec, status })).toEqual({ metadata, spec, status });
  const sim = await logged(alike('a'));
  sim.changes.set(`shop/${metadata.name}`, { metadata, spec, status });
  await sim.failOver();
  await sim.after(15_000);
  expect(entries(sim)).toMatchObject([
    { spec, status: { phase: 'Complete', progress: '1/1', actions: status.actions } },
  ]);
});

test('a new key logs nothing, and ends an entry whose roll it has dropped', async () => {
  const sim = await logged({ ...alike('a'), ...alike('h', 'secret/db', HELD) });
  await sim.change('secret/db', { x: '1' });
  sim.loseKey();
  await sim.after();
  await sim.complete('a');
  await sim.failOver();
  expect(log(sim)).toEqual(['secret/db x Failed 1/2 h=Dropped a=Complete']);
});

test('without its CRD everything rolls, and the log catches up once that is there', async () => {
  const sim = await logged(alike('a'));
  sim.changes = undefined;
  await sim.failOver();
  expect(await sim.change('secret/db', { x: '1' })).toBe('a');
  await sim.complete('a');
  sim.changes = new Map();
  await sim.after(40_000);
  expect(log(sim)).toEqual(['secret/db x Complete 1/1 a=Complete']);
});

test('an entry names 50 of many readers, and its counts outlast a failover', async () => {
  const names = Array.from({ length: 120 }, (_, index) => `w${index}`);
  const sim = await logged(Object.fromEntries(names.map((name) => [name, ['secret/db']])), {
    limit: 0,
  });
  await sim.change('secret/db', { x: '1' });
  for (const name of names.slice(0, 30)) sim.manager.complete(name);
  await sim.after(10_000);
  sim.stop();
  for (const name of names.slice(30, 100)) sim.manager.complete(name);
  sim.delete(names[119]);
  await sim.failOver();
  await sim.after(15_000);
  expect(entries(sim).map(({ status }) => status.counts)).toEqual([{ Rolling: 19, Complete: 100 }]);
  for (const name of names.slice(100, 119)) sim.manager.complete(name);
  await sim.after();
  expect(entries(sim)).toMatchObject([
    { status: { progress: '119/119', workloads: { length: 50 } } },
  ]);
  expect(sim.counts.logWrites).toBeLessThan(12);
});

test('a source that flaps gets ten entries in an hour, and the last counts the rest', async () => {
  const sim = await logged(alike('h', 'secret/db', HELD));
  for (let count = 1; count <= 300; count++) {
    sim.set('secret/db', { x: String(count) });
    await sim.run(2000);
  }
  await sim.run(30_000);
  expect(entries(sim).map(({ status }) => status.repeats ?? 0)).toEqual([...Array(9).fill(0), 290]);
  expect(sim.counts.logWrites).toBeLessThan(60);
  await sim.run(3_600_000);
  await sim.change('secret/db', { x: 'later' });
  expect(entries(sim)).toHaveLength(11);
});

test('old entries go, unless they still wait, and none comes back', async () => {
  const sim = await logged(
    { ...alike('a'), ...alike('h', 'secret/tls', HELD) },
    { retentionMs: 60_000 },
  );
  sim.set('secret/tls', { x: '1' });
  await sim.change('secret/db', { x: '1' });
  await sim.complete('a');
  await sim.after(80_000);
  await sim.failOver();
  expect(log(sim)).toEqual(['secret/tls x Waiting 0/1 h=Waiting']);
});

test('at the cap, the source with the most entries loses its oldest', async () => {
  const sim = await logged({ ...alike('a'), ...alike('b', 'secret/tls') });
  await sim.change('secret/tls', { x: '1' });
  await sim.complete('b');
  const [[, quiet]] = sim.changes;
  for (let count = 1; count < MAX_PER_NAMESPACE; count++) {
    const spec = {
      ...quiet.spec,
      source: 'secret/db',
      resourceVersion: '1',
      time: new Date(sim.clock.now + count * 1000).toISOString(),
    };
    sim.changes.set(`shop/db-${count}`, {
      ...quiet,
      spec,
      metadata: { namespace: 'shop', name: `db-${count}` },
    });
  }
  await sim.failOver(7_200_000);
  await sim.change('secret/db', { x: '1' });
  expect(sim.changes.size).toBe(MAX_PER_NAMESPACE);
  expect(
    [quiet.metadata.name, 'db-1', 'db-2'].map((name) => sim.changes.has(`shop/${name}`)),
  ).toEqual([true, false, true]);
});
