import { readFileSync } from 'node:fs';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { serveAsChart } from './chart.js';
import { secret } from './objects.js';
import { restore } from './shared-plane.js';

export const fixture = (name) => JSON.parse(readFileSync(`test/fixtures/${name}.json`, 'utf8'));

export async function putKey(cluster, key) {
  const own = await cluster.scene({ enabled: false, name: OWN_NAMESPACE });
  await own.put(secret('confighash-key', { key: Buffer.from(key, 'base64') }));
}

/**
 * Restores the namespace that the first release with pinning left, and starts today's server on it.
 * The cluster must have no controllers yet. Each workload has one pod, and its ConfigMap began as `one`.
 *
 * - `rolled`, a Deployment, a StatefulSet and a DaemonSet, has completed a roll to `two`.
 * - `canary` crashed on `bad` in `shared` and was rolled back, which halted `follower`.
 * - `taken-back` had `two` taken back by hand.
 * - `unfinished` has a new pod that hangs.
 * - `nightly` is a suspended CronJob with a Job due.
 */
export async function upgradeWithPins(cluster, kubelet = {}) {
  const { key, objects } = fixture('pinning-1');
  await putKey(cluster, key);
  const scene = await cluster.runningScene({ name: 'store', kubelet });
  await restore(cluster.plane, objects);
  await cluster.plane.restartControllers();
  const values = { pinning: ['configmaps'], evict: true, cronJobs: true, maxConcurrentRollouts: 5 };
  await serveAsChart(cluster, values);
  return scene;
}
