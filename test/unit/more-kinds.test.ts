import { expect, test } from '@jest/globals';
import { DUE, ON_CHANGE, PIN, PINS, STRATEGY } from '../../src/base/names.js';
import { providerClasses } from '../../src/doctor/leftovers.js';
import {
  describeReferencingRollout,
  withReferencingRollout,
} from '../../src/kinds/workload-ref.js';
import { kindFor } from '../../src/kinds/table.js';
import { describeWorkload } from '../../src/kinds/workload.js';
import { Catalog } from '../../src/kube/catalog.js';
import { custom } from '../support/custom-kinds.js';
import { configMap, reading, workload } from '../support/objects.js';
import { copy, testKey, World } from '../support/world.js';

const config = (a) => configMap('app', { a });
const dueOf = ({ stored }) => stored.metadata.annotations?.[DUE];

test('a pinned Rollout that turns to restarts makes one last revision, which drops its pins', () => {
  const world = new World({ argoRollouts: true, pinning: ['configmaps'] }).set(config('1'));
  world
    .write(
      custom('Rollout', 'web', { ...reading('configmap/app'), annotations: { [PIN]: 'true' } }),
    )
    .annotate({ [STRATEGY]: 'restart' });
  world.set(config('2')).nudge();
  expect([
    world.rolls,
    dueOf(world),
    world.stored.spec.template.metadata.annotations[PINS],
  ]).toEqual([1, undefined, undefined]);
  world.set(config('3')).nudge();
  expect([world.rolls, dueOf(world)]).toEqual([1, expect.any(String)]);
});

test("a CronJob's Job is due once for a change, also with a deploy, and never for a new key or a forged note", () => {
  const cron = (image, annotations = {}) => {
    const { template } = workload('Deployment', 'web', { ...reading('configmap/app'), image }).spec;
    return {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'web', annotations: { [ON_CHANGE]: 'run', ...annotations } },
      spec: { jobTemplate: { spec: { template } } },
    };
  };
  const world = new World({ cronjobs: true })
    .set(config('1'))
    .write(cron('a', { [DUE]: '1-0123456789' }));
  expect([
    dueOf(world),
    dueOf(world.write(cron('b'))),
    dueOf(Object.assign(world, { key: testKey(2) }).nudge()),
  ]).toEqual([undefined, undefined, undefined]);
  const due = dueOf(world.set(config('2')).write(cron('c')));
  expect([due, dueOf(world.later(5000).write(cron('c')))]).toEqual([expect.any(String), due]);
});

test.each([
  ['has seen it', { replicas: 2, observed: '7', own: 0 }, 'complete'],
  ['has not seen it', { replicas: 2, observed: '6', own: 0 }, 'progressing'],
  ['has no pods yet', { replicas: 0, observed: '7', own: 2 }, 'progressing'],
])(
  "a Deployment's progress under a Rollout that %s",
  (_title, { replicas, observed, own }, state) => {
    const deployment = describeWorkload(
      'Deployment',
      workload('Deployment', 'web', { metadata: { generation: 7 }, spec: { replicas: own } }),
    );
    const spec = {
      replicas,
      workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
    };
    const driven = withReferencingRollout(
      deployment,
      describeReferencingRollout({
        spec,
        status: { phase: 'Healthy', workloadObservedGeneration: observed },
      }),
    );
    expect([driven.progress.state, copy(withReferencingRollout(driven, undefined))]).toEqual([
      state,
      copy(deployment),
    ]);
  },
);

test("doctor finds Reloader's plain auto on a workload with a CSI volume", () => {
  const volumes = [
    {
      name: 'v',
      csi: { driver: 'secrets-store.csi.k8s.io', volumeAttributes: { secretProviderClass: 'db' } },
    },
  ];
  const found = (options) =>
    providerClasses(
      workload('Deployment', 'web', {
        annotations: { 'reloader.stakater.com/auto': 'true' },
        ...options,
      }),
      { kind: 'deployment', namespace: 'shop', name: 'web' },
    );
  expect([found({}), found({ volumes, volumeMounts: [{ name: 'v' }] })]).toMatchObject([
    [],
    [{ fix: expect.stringContaining('--csi') }],
  ]);
});

test('a custom kind is found though discovery lags behind its CRD, and the search for an absent one ends', async () => {
  const served = [[], [], [{ name: 'widgets', kind: 'Widget', namespaced: true }]];
  const client = { request: async () => ({ resources: served.shift() }) };
  const [widgets, gadgets] = ['widgets', 'gadgets'].map((resource) => ({
    apiVersion: 'example.com/v1',
    resource,
    templatePath: ['spec', 'template'],
  }));
  const catalog = new Catalog(client, { workloadKinds: [widgets] });
  // This lookup is under way before the CRD is there.
  void catalog.discover();
  await catalog.awaitKind(widgets, 1, new AbortController().signal);
  await catalog.awaitKind(gadgets, 1, AbortSignal.timeout(10));
  expect([kindFor(widgets), kindFor(gadgets)]).toEqual(['Widget', undefined]);
});
