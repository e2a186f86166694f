/** What the stories of proven config share. `one` and `two` are good values, and `bad` crashes a pod. */
import { expect } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { serveAsChart } from './chart.js';
import { reading, recordOf, refusalOf, secret } from './objects.js';
import { config, pinned } from './pinned.js';

/** A busy machine must cost neither the Lease nor an admission, since many stories share the server. */
export const serveProtected = (cluster, values = {}) =>
  serveAsChart(
    cluster,
    { pinning: ['configmaps'], evict: true, webhook: { timeoutSeconds: 30 }, ...values },
    '--lease-duration=15s',
  );

/** A pinned workload with two pods that asks to be rolled back on failure. */
export const guarded = (kind, name, { annotations = {}, ...options } = {}) =>
  pinned(kind, name, {
    annotations: { 'confighash.dev/on-failure': 'rollback', ...annotations },
    ...options,
  });

export const UNPINNED = { annotations: { 'confighash.dev/pin': 'false' } };
export const WITH_SECRET = reading('configmap/app', 'secret/db');
export const password = (text) => secret('db', { password: text });

/** A namespace with two Nodes, so that a DaemonSet has two pods too. `start` decides how containers do. */
export const emptyScene = (cluster, { start = undefined, ...options } = {}) =>
  cluster.runningScene({ kubelet: { nodes: 2, start }, ...options });

/** These objects run healthily on `one`. */
export async function healthy(cluster, objects, options?) {
  const scene = await emptyScene(cluster, options);
  await scene.deploy(config('one'), password('old'), ...objects);
  return scene;
}

/** The workload was rolled back from `bad`, which is still in the ConfigMap. */
export async function refusing(cluster, app, options?) {
  const scene = await healthy(cluster, [app], options);
  await scene.put(config('bad'));
  await scene.event(app, 'RolledBack');
  await scene.until('one one');
  return scene;
}

export const isHalted = (stored) =>
  recordOf(stored).waiting?.reason === 'halted' || refusalOf(stored) !== undefined;

/** The first of these workloads to have a pod that read the value, and the others. */
export async function canaryOf(scene, apps, value) {
  const name = await waitFor('a canary', () => scene.appsThatRead(value)[0]);
  const canary = apps.find(({ metadata }) => metadata.name === name);
  return { canary, followers: apps.filter((app) => app !== canary) };
}

/** How often a container has started with that value in `configmap/app`. */
export const startsOn = (scene, value) =>
  scene.kubelet.starts.filter(({ env }) => env.value === value).length;

export const statusOf = async (scene, { kind, metadata }) =>
  (await scene.json(`status ${kind}/${metadata.name}`)).items[0];

/** `wait` exits with 1 because it knows of a failure, and not because its time is up. */
export async function expectWaitToFail(scene, target) {
  expect(await scene.run(`wait ${target} --timeout=40s`)).toMatchObject({
    code: 1,
    stderr: expect.not.stringContaining('timed out'),
  });
}

/** Waits for an Event from confighash whose message matches every pattern. */
export const eventSaying = (scene, ...patterns) =>
  waitFor(`an Event with ${patterns.join(' and ')}`, async () =>
    (await scene.list('v1', 'events')).find(
      ({ source, message }) =>
        source.component === 'confighash' && patterns.every((each) => message.match(each)),
    ),
  );

/** Ways to write a workload's manifest. Each gives kubectl's result, with warnings in `stderr`. */
export const WRITERS = {
  'server-side apply': (scene, app) =>
    scene.kubectl(['apply', '--server-side', '--field-manager=test', '-f-'], app),
  'client-side apply': (scene, app) => scene.kubectl(['apply', '-f-'], app),
  patch: (scene, { kind, metadata, spec }) =>
    scene.kubectl(['patch', kind, metadata.name, '-p', JSON.stringify({ spec })]),
};

export function withImage(app, image) {
  const copy = JSON.parse(JSON.stringify(app));
  copy.spec.template.spec.containers[0].image = image;
  return copy;
}
