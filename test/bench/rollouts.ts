import { pathTo, resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { stampOf } from '../support/objects.js';

/** Plays the Deployment controller. A new stamp takes `ms`, and nothing fails. */
export async function completeRollouts({ client }, { ms, onRollout, signal }) {
  const stamps = new Map();
  const finishesAt = new Map();
  async function follow(object) {
    const { uid, generation } = object.metadata;
    if (object.status.observedGeneration === generation) return;
    if (stamps.has(uid) && stamps.get(uid) !== stampOf(object)) {
      finishesAt.set(uid, performance.now() + ms);
      onRollout(object);
    }
    stamps.set(uid, stampOf(object));
    await sleep(Math.max((finishesAt.get(uid) ?? 0) - performance.now(), 0));
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    const status = { observedGeneration: generation, ...counts };
    await client.patch(`${pathTo({ kind: 'Deployment', ...object.metadata })}/status`, { status });
  }
  const options = { timeoutMs: 3_600_000, signal };
  for await (const { object } of client.watch(resourcePath('apps/v1', 'deployments'), options))
    if (object.status) follow(object).catch((error) => signal.aborted || console.error(error));
}
