import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { definitionFiles } from '../../dev/crds.js';
import { addLab, alike, story } from '../support/story.js';

const API = { labels: { tier: 'api' } };
const FOR_API = { selector: { matchLabels: API.labels } };

/** Like `story`, with policies on, and no waves unless the options ask for them. */
const withPolicies = (workloads, options = {}) =>
  story(workloads, { policies: true, limit: 0, ...options });

test('the CRDs in the chart and in deploy/ are what npm run crds writes', () => {
  for (const [file, definition] of definitionFiles())
    expect(parse(readFileSync(file, 'utf8'))).toEqual(definition);
});

test('adding, editing and deleting a policy rolls nothing, but lets an owed roll go', async () => {
  const sim = await withPolicies({ a: ['secret/db', API], b: ['secret/db'] });
  for (const spec of [{ ignoreSources: ['secret/*'] }, { maxConcurrentRollouts: 1 }, undefined]) {
    sim.policy('shop/api', spec);
    expect(await sim.after()).toBe('');
  }
  sim.policy('shop/api', { ...FOR_API, hold: true });
  expect(await sim.change('secret/db', { x: '1' })).toBe('b');
  expect(sim.waiting('a')).toMatchObject({ reason: 'hold', from: 'ConfigPolicy/api' });
  expect(await sim.failOver()).toBe('');
  sim.policy('shop/api', undefined);
  expect(await sim.after()).toBe('a');
});

test("an enforced freeze beats the workload's annotation and the team's policy, and no deploy", async () => {
  const annotations = { 'confighash.dev/hold': 'false' };
  const sim = await withPolicies(alike('a', 'secret/db', { annotations }));
  sim.policy('shop/go', { hold: false });
  sim.policy('freeze', { hold: true, enforce: true });
  expect(await sim.change('secret/db', { x: '1' })).toBe('');
  sim.release('a');
  expect(await sim.after()).toBe('');
  sim.deploy('a', { image: 'app:2' });
  await sim.complete('a');
  expect([sim.waiting('a'), sim.pods('a')]).toEqual([undefined, ['ready 1', 'ready 1']]);
});

test('a source that changed while a policy left it out does not roll when that ends', async () => {
  const sim = await withPolicies(alike('a', 'secret/db configmap/app'));
  sim.policy('shop/quiet', { ignoreSources: ['configmap/app'] });
  await sim.after();
  expect(await sim.change('configmap/app', { x: '1' })).toBe('');
  sim.policy('shop/quiet', undefined);
  expect(await sim.after()).toBe('');
  expect(await sim.change('configmap/app', { x: '2' })).toBe('a');
});

describe('while the policies cannot be listed', () => {
  test('a roll waits, with an Event, and comes afterwards', async () => {
    const sim = await withPolicies(alike('a'));
    sim.hidePolicies(60_000);
    expect(await sim.change('secret/db', { x: '1' })).toBe('');
    expect(sim.reasons('a')).toContain('PoliciesUnreadable');
    expect(await sim.after(120_000)).toBe('a');
  });

  test("a halt in a policy's wave stays, also under a new leader", async () => {
    const sim = await withPolicies(alike('ab'));
    sim.policy('shop/waves', { maxConcurrentRollouts: 1 });
    expect(await sim.change('secret/db', { x: '1' })).toBe('a');
    await sim.fail('a');
    sim.hidePolicies(60_000);
    expect([await sim.failOver(), await sim.after(180_000)]).toEqual(['', '']);
    expect(sim.waiting('b')).toMatchObject({ reason: 'halted' });
  });
});

describe('slots', () => {
  test("a policy's waves need no flag, and count its own workloads alone", async () => {
    const sim = await withPolicies({ ...alike('abcd', 'secret/db', API), z: ['secret/tls'] });
    sim.policy('shop/api', { ...FOR_API, maxConcurrentRollouts: 2 });
    sim.set('secret/tls', { x: '1' });
    expect(await sim.change('secret/db', { x: '1' })).toBe('a z');
    expect(await sim.complete('a')).toBe('b c');
    expect(await sim.complete('b')).toBe('d');
  });

  test("a cluster policy's limit is counted in each namespace", async () => {
    const sim = await withPolicies(alike('ab'));
    await addLab(sim, 'ab');
    sim.policy('waves', { maxConcurrentRollouts: 1 });
    sim.set('secret/lab/db', { x: '1' });
    expect(await sim.change('secret/db', { x: '1' })).toBe('a lab/a');
  });

  test("a team gets the next free slot, however long another's queue is", async () => {
    const sim = await story(alike('abcdef'), { limit: 2 });
    await addLab(sim, 'x');
    await sim.change('secret/db', { x: '1' });
    expect(await sim.complete('a')).toBe('b c');
    expect(await sim.change('secret/lab/db', { x: '1' })).toBe('');
    expect(await sim.complete('b')).toBe('lab/x');
  });

  test('a team cannot keep a slot from another by restarting its rollout', async () => {
    const sim = await story(alike('a'), { limit: 1, timeoutMs: 60_000 });
    await addLab(sim, 'x');
    expect(await sim.change('secret/db', { x: '1' })).toBe('a');
    expect(await sim.change('secret/lab/db', { x: '1' })).toBe('');
    sim.restart('a');
    expect(await sim.after(40_000)).toBe('');
    sim.restart('a');
    expect(await sim.after(40_000)).toBe('lab/x');
  });
});

test("a team's channel hears of its policy's workloads alone, and the platform's of all", async () => {
  const sim = await withPolicies({ a: ['secret/db', API], b: ['secret/db'] });
  sim.policy('shop/api', { ...FOR_API, notify: { secretName: 'chat', format: 'slack' } });
  await sim.change('secret/db', { x: '1' });
  for (const name of 'ab') await sim.complete(name);
  expect(sim.notices.map(({ followed, channel }) => [followed, channel])).toEqual([
    [['shop/deployment/a', 'shop/deployment/b'], undefined],
    [['shop/deployment/a'], { namespace: 'shop', secretName: 'chat', format: 'slack' }],
  ]);
});
