import { expect, test } from '@jest/globals';
import { ON_FAILURE, PIN, PINS } from '../../src/base/names.js';
import { trackUnneeded } from '../../src/pinning/prune.js';
import {
  configMap,
  reading,
  recordOf,
  refusalOf,
  snapshotIn,
  stampOf,
  workload,
} from '../support/objects.js';
import { alike, story } from '../support/story.js';
import { World } from '../support/world.js';

const pinning = ['configmaps'];
const automatic = { annotations: { [PIN]: 'true', [ON_FAILURE]: 'rollback' } };
const open = (names, reads = 'configmap/app') => story(alike(names, reads, automatic), { pinning });

// Clusters hold pins in this format, and a change to it would make new ReplicaSets.
test('a workload gets the golden pins', () => {
  const web = workload('Deployment', 'web', { ...reading('configmap/app'), ...automatic });
  const { stored } = new World({ pinning }).set(configMap('app', { mode: 'fast' })).write(web);
  expect(stored.spec.template.metadata.annotations[PINS]).toBe(
    '{"of":"Deployment/web","stamp":"ha7226c1dd564c25b52f8e91","key":"e903c20cfccb","refs":"b7f0e9785679","sources":{"configmap/app":"app-cf79a1853dc0"}}',
  );
});

test('a failed canary goes back once, and the others wait for the fix', async () => {
  const sim = await open('abc');
  const good = snapshotIn(sim.api.get('a'));
  expect(await sim.change('configmap/app', { x: 'bad' })).toBe('a');
  expect(await sim.fail('a')).toBe('');
  expect([snapshotIn(sim.api.get('a')), sim.phase('a'), sim.phase('b')]).toEqual([
    good,
    'refused',
    'halted',
  ]);

  // Even if the way back fails too, nothing more is tried.
  await sim.fail('a');
  await sim.failOver();
  expect([await sim.after(3_600_000), sim.counts.rollbacks]).toEqual(['', 1]);
  expect(await sim.change('configmap/app', { x: 'fixed' })).toHaveLength(1);
  expect(refusalOf(sim.api.get('a'))).toBeUndefined();
});

test('a failure after a ConfigMap and a Secret have changed takes back the ConfigMap', async () => {
  const sim = await open('a', 'configmap/app secret/db');
  sim.set('secret/db', { x: '1' });
  await sim.change('configmap/app', { x: '1' });
  await sim.fail('a');
  expect(Object.keys(JSON.parse(refusalOf(sim.api.get('a'))).sources)).toEqual(['configmap/app']);
});

test('a rollback while a Secret is missing restarts nothing, and loses no change to it', async () => {
  const sim = await open('a', 'configmap/app secret/db');
  const good = stampOf(sim.api.get('a'));
  await sim.change('configmap/app', { x: 'bad' });
  sim.put('secret/db', undefined);
  sim.rollBack('a');
  expect([stampOf(sim.api.get('a')), recordOf(sim.api.get('a')).missing]).toEqual([
    good,
    ['secret/db'],
  ]);
  expect(await sim.change('secret/db', { x: '1', y: '0' })).toBe('a');
});

test('a snapshot goes only if every sweep in the grace period found it unneeded', () => {
  const first = trackUnneeded(new Map(), ['a', 'b'], 600, 0);
  const second = trackUnneeded(first.unneeded, ['a'], 600, 300);
  expect([first.due, second.due, trackUnneeded(second.unneeded, ['a', 'b'], 600, 600).due]).toEqual(
    [[], [], ['a']],
  );
});

test('the sweep deletes a snapshot that no revision names, after the grace period', async () => {
  const sim = await open('a');
  const first = `configmap/${snapshotIn(sim.api.get('a'))}`;
  for (const x of '12') await sim.change('configmap/app', { x }).then(() => sim.complete('a'));
  const snapshots = () => [...sim.api.sources.keys()].filter((id) => id.includes('/app-'));
  await sim.run(50_000);
  expect(snapshots()).toContain(first);
  await sim.run(60_000);
  expect([snapshots().length, snapshots().includes(first)]).toEqual([2, false]);
});
