import { expect, test } from '@jest/globals';
import { HOLD, MIN_INTERVAL, ORDER, PIN, ROLL, WINDOW } from '../../src/base/names.js';
import { describeNotice, formatNotice } from '../../src/reporting/notice.js';
import { alike, story } from '../support/story.js';

const HELD = { annotations: { [HOLD]: 'true' } };
const DB = ['secret/db'];

test.each([
  ['a hold', { [HOLD]: 'true' }],
  ['a window', { [WINDOW]: '0 2 * * * 1m' }],
  ['an interval', { [MIN_INTERVAL]: '1h' }],
  ['the flap breaker', {}, { flapLimit: { rolls: 1, periodMs: 600_000 } }],
  ['an enforced freeze', {}, { policies: true }],
])('an urgent roll passes %s, once', async (_title, annotations, options = {}) => {
  const sim = await story(alike('a'), { limit: 0, ...options });
  await sim.change('secret/db', { x: '1' });
  await sim.complete('a');
  sim.annotate('a', annotations);
  if (options.policies) sim.policy('freeze', { hold: true, enforce: true });
  expect(await sim.change('secret/db', { x: '2' })).toBe('');
  sim.roll('a', DB);
  expect(await sim.after()).toBe('a');
  expect(sim.api.get('a').metadata.annotations[ROLL]).toBeUndefined();
  await sim.complete('a');
  expect(await sim.change('secret/db', { x: '3' })).toBe('');
});

test('it keeps the canary and the order, and outlasts a restart', async () => {
  const late = { annotations: { ...HELD.annotations, [ORDER]: '1' } };
  const sim = await story({ a: ['secret/db', late], ...alike('xy', 'secret/db', HELD) });
  await sim.change('secret/db', { x: '1' });
  for (const name of 'axy') sim.roll(name, DB);
  expect([await sim.after(), await sim.failOver()]).toEqual(['x', '']);
  expect([await sim.complete('x'), await sim.complete('y')]).toEqual(['y', 'a']);
});

test("all at once, it keeps only the cluster's limit, and goes before other queues", async () => {
  const sim = await story(
    { ...alike('abcd', 'secret/tls'), ...alike('xyz', 'secret/db', HELD) },
    { limit: 2 },
  );
  sim.set('secret/db', { x: '1' });
  expect(await sim.change('secret/tls', { x: '1' })).toBe('a');
  for (const name of 'xyz') sim.roll(name, DB, { allAtOnce: true });
  expect(await sim.after()).toBe('x');
  expect([await sim.complete('a'), await sim.complete('x')]).toEqual(['y', 'z']);
});

test('it is for that content alone', async () => {
  const sim = await story(alike('ab', 'secret/db', HELD));
  await sim.change('secret/db', { x: '1' });
  for (const name of 'ab') sim.roll(name, DB);
  expect([await sim.after(), await sim.change('secret/db', { x: '2' })]).toEqual(['a', '']);
  expect(await sim.complete('a')).toBe('');
  expect(sim.waiting('b')).toEqual(expect.objectContaining({ reason: 'hold' }));
  expect(sim.waiting('b').urgent).toBeUndefined();
});

test.each([0, 5])('other pinned ConfigMaps stay out, under a limit of %d', async (limit) => {
  const annotations = { ...HELD.annotations, [PIN]: 'true' };
  const all = { a: ['configmap/app secret/db secret/tls', { annotations }] };
  const sim = await story(all, { limit, pinning: ['configmaps'] });
  for (const id of ['configmap/app', 'secret/db', 'secret/tls']) await sim.change(id, { x: '1' });
  sim.roll('a', DB);
  expect(await sim.after()).toBe('a');
  await sim.complete('a');
  expect(sim.pods('a')).toEqual(['ready 0 1 1', 'ready 0 1 1']);
  expect(sim.waiting('a')).toMatchObject({ reason: 'hold', sources: ['configmap/app'] });
});

test('a ConfigMap that it leaves out is still owed, so a later order goes on waiting', async () => {
  const proxy = { annotations: { ...HELD.annotations, [PIN]: 'true' } };
  const sim = await story(
    {
      busy: ['secret/tls'],
      client: ['configmap/app', { annotations: { [ORDER]: '1' } }],
      proxy: ['configmap/app secret/db', proxy],
    },
    { limit: 1, pinning: ['configmaps'] },
  );
  for (const id of ['secret/tls', 'secret/db', 'configmap/app']) await sim.change(id, { x: '1' });
  sim.roll('proxy', DB);
  await sim.after();
  expect(sim.waiting('client').after).toBe('deployment/proxy');
  expect([await sim.complete('busy'), await sim.complete('proxy')]).toEqual(['proxy', '']);
});

test('a failure halts an urgent roll too', async () => {
  const sim = await story(alike('ab', 'secret/db', HELD));
  await sim.change('secret/db', { x: '1' });
  for (const name of 'ab') sim.roll(name, DB);
  await sim.after();
  await sim.fail('a');
  sim.roll('b', DB, { allAtOnce: true });
  expect([await sim.after(), sim.waiting('b').reason]).toEqual(['', 'halted']);
});

test('the Event and the notice show the reason as text', async () => {
  const reason = '<!channel> "leaked" & more';
  const sim = await story(alike('a', 'secret/db', HELD), { limit: 0 });
  await sim.change('secret/db', { x: '1' });
  sim.roll('a', DB, { reason });
  await sim.complete('a');
  const [notice] = sim.notices;
  for (const text of [sim.reports[1].message, describeNotice(notice)[1]])
    expect(text).toContain(`for the reason ${JSON.stringify(reason)}`);
  expect(formatNotice(notice, 'slack', { id: '1', now: 0 }).body.text).toContain(
    '&lt;!channel&gt;',
  );
});

test.each(['', 'two\nlines', 'x'.repeat(201)])('the reason %j is refused', async (reason) => {
  const sim = await story(alike('a', 'secret/db', HELD), { limit: 0 });
  await sim.change('secret/db', { x: '1' });
  sim.roll('a', DB, { reason });
  expect(await sim.after()).toBe('');
});
