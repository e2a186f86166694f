import type { PodObject, WorkloadObject } from '../base/objects.js';
import { healthOf, type PodHealth } from '../rollout/pod-health.js';
import { describePod, ownerKey, ownerKeys } from '../kinds/pod.js';
import { selectorOf, type Workload } from '../kinds/workload.js';
import type { KubeClient } from './client/client.js';
import { objectPath, resourcePath } from './client/paths.js';
import { RUNNING } from './pods.js';

/** How a workload's pods are doing. */
export async function listPodHealth(
  client: KubeClient,
  address: Workload,
  signal: AbortSignal,
): Promise<PodHealth[]> {
  const { kind, namespace, name } = address;
  const object = await client.request<WorkloadObject>('GET', objectPath(kind, namespace, name), {
    signal,
  });
  const query = { labelSelector: selectorOf(object), fieldSelector: RUNNING };
  const lists = await client.collect(
    resourcePath('v1', 'pods', namespace),
    { query, signal },
    (pod: PodObject) =>
      ownerKeys(address, address.referencedBy).includes(
        ownerKey(describePod({ metadata: pod.metadata }).owner),
      )
        ? [healthOf(pod, object)]
        : [],
  );
  return lists.flat();
}

/** A disruption budget that forbids it gives a 429. The uid spares a new pod of the same name. */
export async function evict(
  client: KubeClient,
  namespace: string,
  { name, uid }: PodHealth,
  signal: AbortSignal,
): Promise<void> {
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  await client.request('POST', `${resourcePath('v1', 'pods', namespace, name)}/eviction`, {
    body,
    signal,
    timeoutMs: 5000,
  });
}
