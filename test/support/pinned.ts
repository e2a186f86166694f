import { configMap, reading, workload } from './objects.js';

export const config = (value) => configMap('app', { value });

/** A workload with two pods that pins `configmap/app`. */
export const pinned = (kind, name, { annotations = {}, spec = {}, ...options } = {}) =>
  workload(kind, name, {
    ...reading('configmap/app'),
    annotations: { 'confighash.dev/pin': 'true', ...annotations },
    spec: { ...(kind !== 'DaemonSet' && { replicas: 2 }), ...spec },
    ...options,
  });

/** A namespace in which these objects run healthily, with `one` in `configmap/app`. */
export async function pinnedScene(cluster, ...objects) {
  const scene = await cluster.runningScene();
  await scene.deploy(config('one'), ...objects);
  return scene;
}
