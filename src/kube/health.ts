import type { PodObject, WorkloadObject } from '../base/objects.js';
import { healthOf, type PodHealth } from '../rollout/pod-health.js';
import { describePod, ownerKey, ownerKeys } from '../kinds/pod.js';
import { selectorOf, type Workload } from '../kinds/workload.js';
import type { KubeClient } from './client/client.js';
import { pathTo, podPath } from './client/paths.js';
import { RUNNING } from './pods.js';

/** How a workload's pods are doing. */
export async function listPodHealth(
  client: KubeClient,
  address: Workload,
  signal: AbortSignal,
): Promise<PodHealth[]> {
  const object = await client.request<WorkloadObject>('GET', pathTo(address), { signal });
  const query = { labelSelector: selectorOf(object), fieldSelector: RUNNING };
  const owners = ownerKeys(address, address.referencedBy);
  return client.collect(podPath(address.namespace), { query, signal }, (pod: PodObject) => {
    const { owner } = describePod({ metadata: pod.metadata });
    return owners.includes(ownerKey(owner)) ? healthOf(pod, object) : undefined;
  });
}

/** Throws a 429 if a PodDisruptionBudget forbids it. The uid protects a new pod of that name. */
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
  await client.request('POST', `${podPath(namespace, name)}/eviction`, {
    body,
    signal,
    timeoutMs: 5000,
  });
}
