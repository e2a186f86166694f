import { waitFor } from '../../dev/cluster/process.js';
import { PIN, SNAPSHOT } from '../../src/base/names.js';
import { findReferences } from '../../src/sources/references.js';
import { runPods } from './kubelet.js';
import { configMap, reading, workload } from './objects.js';

export const config = (value) => configMap('app', { value });

/** A workload with two pods that pins `configmap/app`. */
export const pinned = (kind, name, { annotations = {}, spec = {}, ...options } = {}) =>
  workload(kind, name, {
    ...reading('configmap/app'),
    annotations: { [PIN]: 'true', ...annotations },
    spec: { ...(kind !== 'DaemonSet' && { replicas: 2 }), ...spec },
    ...options,
  });

/** A namespace whose pods start, unless the ConfigMap that they are pointed at holds `bad`. */
export async function pinnedScene(cluster, ...objects) {
  const scene = await cluster.scene();
  const valueFor = async ({ spec }) => {
    const { id } = findReferences(spec).find((each) => each.id.startsWith('configmap/app')) ?? {};
    return id && (await scene.get(configMap(id.split('/')[1], {})).catch(() => ({}))).data?.value;
  };
  const stop = runPods(scene, async (pod) => (await valueFor(pod)) !== 'bad');
  const close = scene.close.bind(scene);
  const pods = async (app?) =>
    (await scene.list('v1', 'pods')).filter(
      ({ metadata }) => (app ?? metadata.labels?.app) === metadata.labels?.app,
    );
  const values = async (app?) =>
    (await Promise.all((await pods(app)).map(valueFor))).sort().join(' ');
  const run = (line, ...flags) =>
    cluster.confighash([...line.split(' '), '-n', scene.namespace, ...flags]);

  await scene.put(config('one'), ...objects);
  const names = objects
    .filter(({ spec }) => spec?.template)
    .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  if (names.length > 0) {
    const { code, stderr } = await run(`wait ${names.join(' ')} --timeout=90s`);
    if (code !== 0) throw new Error(stderr);
  }
  return Object.assign(scene, {
    close: () => (stop(), close()),
    pods,
    uids: async (app?) => (await pods(app)).map(({ metadata }) => metadata.uid).sort(),
    values,
    /** Waits until the pods would read these values, in order. */
    until: (wanted, app?) =>
      waitFor(`pods with ${wanted}`, async () => {
        const found = await values(app);
        if (found !== wanted) throw new Error(`they have ${found}`);
        return true;
      }),
    run,
    json: async (line) => JSON.parse((await run(line, '-ojson')).stdout),
    snapshots: async () =>
      (await scene.list('v1', 'configmaps')).filter(({ metadata }) => metadata.labels?.[SNAPSHOT]),
    deletePod: ({ metadata }) => scene.delete({ apiVersion: 'v1', kind: 'Pod', metadata }),
    /** Gives a pod's container that many restarts, as a kubelet would. */
    restartPod: ({ metadata }, restartCount) =>
      scene.patch(
        { apiVersion: 'v1', kind: 'Pod', metadata },
        {
          status: {
            containerStatuses: [
              {
                name: 'app',
                image: 'app',
                imageID: '',
                ready: false,
                restartCount,
                state: { waiting: { reason: 'CrashLoopBackOff' } },
              },
            ],
          },
        },
        '/status',
      ),
  });
}
