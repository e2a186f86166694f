import { expect, test } from '@jest/globals';
import { formatTime } from '../../src/base/duration.js';
import { describeWaiting } from '../../src/reporting/waiting.js';
import { configMap, reading, workload } from '../support/objects.js';
import { testKey, World } from '../support/world.js';

const MINUTE = 60_000;
const volumes = [
  {
    name: 'vault',
    csi: { driver: 'secrets-store.csi.k8s.io', volumeAttributes: { secretProviderClass: 'db' } },
  },
];

/** A workload that mounts the class `db`. `report` stores what a pod has mounted, and returns the rolls so far. */
function open({ kind = 'Deployment', annotations = {}, ...settings } = {}) {
  const world = new World({ csi: true, flapLimit: { rolls: 0, periodMs: 1 }, ...settings }).set(
    configMap('app', { a: '1' }),
  );
  world.write(
    workload(kind, 'web', {
      ...reading('configmap/app'),
      volumes,
      volumeMounts: [{ name: 'vault' }],
      annotations,
    }),
  );
  let resourceVersion = 0;
  const report = (podName, version, minutes = 1) => {
    const time = formatTime(world.later(minutes * MINUTE).now);
    const { creationTimestamp = time, generation = 0 } = world.mounts.get(podName)?.metadata ?? {};
    world.mounts.set(podName, {
      metadata: {
        creationTimestamp,
        generation: generation + 1,
        resourceVersion: String(++resourceVersion),
        managedFields: [{ time, fieldsV1: {} }],
      },
      status: { podName, secretProviderClassName: 'db', objects: [{ id: 'password', version }] },
    });
    return world.nudge().rolls;
  };
  return { world, report };
}

test('three pods that report a new version a minute apart make one roll', () => {
  const { world, report } = open();
  expect([report('a', '1'), report('b', '1'), report('c', '1')]).toEqual([0, 0, 0]);
  expect([report('a', '2', 60), report('b', '2'), report('new', '2'), report('late', '1')]).toEqual(
    [1, 1, 1, 1],
  );
  // A pod from before the rolls gets to version 2 only after version 3 has been rolled out.
  expect([report('new', '3', 60), report('c', '2')]).toEqual([2, 2]);
  world.mounts.clear();
  expect([world.nudge().rolls, report('d', '3'), report('d', '2', 60)]).toEqual([2, 2, 3]);
});

test('pods that each get their own version roll nothing, until one of them changes', () => {
  const { report } = open();
  expect([report('a', 'x'), report('b', 'y'), report('c', 'z'), report('b', 'w', 60)]).toEqual([
    0, 0, 0, 1,
  ]);
});

test("a StatefulSet's pod that takes over the old pod's status still counts", () => {
  const { report } = open({ kind: 'StatefulSet' });
  expect([
    report('web-0', '1'),
    report('web-0', '2', 60),
    report('web-0', '2'),
    report('web-0', '3', 60),
  ]).toEqual([0, 1, 1, 2]);
});

test('versions that change at every refresh are reported, and roll once more when they are quiet', () => {
  const { world, report } = open();
  for (let refresh = 0; refresh < 200; refresh++) report(`pod-${world.rolls}`, String(refresh), 2);
  expect(world.rolls).toBe(2);
  expect(describeWaiting(world.record.waiting)).toContain('new versions at every refresh');
  expect(world.later(31 * MINUTE).nudge().rolls).toBe(3);
});

test('turning --csi off or on, or a new key, rolls nothing', () => {
  const { world, report } = open();
  expect([report('a', '1'), report('a', '2', 60)]).toEqual([0, 1]);
  world.settings = { ...world.settings, csi: false };
  expect(Object.keys(world.nudge().record.sources)).toEqual(['configmap/app']);
  world.settings = { ...world.settings, csi: true };
  expect([world.nudge().rolls, Object.assign(world, { key: testKey(2) }).nudge().rolls]).toEqual([
    1, 1,
  ]);
});

test.each([
  [{ 'reloader.stakater.com/auto': 'true' }, 1],
  [{ 'secretproviderclass.reloader.stakater.com/auto': 'true' }, 1],
  [{ 'secretproviderclass.reloader.stakater.com/reload': 'd.' }, 1],
  [{ 'secret.reloader.stakater.com/auto': 'true' }, 0],
  [
    {
      'reloader.stakater.com/auto': 'true',
      'secretproviderclasses.exclude.reloader.stakater.com/reload': 'db',
    },
    0,
  ],
  [{ 'confighash.dev/ignore-sources': 'secretproviderclass/*' }, 0],
])('with %j a rotation is %i rolls', (annotations, rolls) => {
  const { report } = open({ compat: ['reloader'], annotations });
  expect([report('a', '1'), report('a', '2')]).toEqual([0, rolls]);
});
