import { markPodsReady } from '../../dev/cluster/kubelet.js';
import { resourcePath } from '../../src/kube/client/paths.js';

const contentType = 'application/merge-patch+json';

/** Adds a node, so that DaemonSets have a pod to run. */
export async function addNode({ client }) {
  await client.request('POST', resourcePath('v1', 'nodes'), {
    body: { metadata: { name: 'node' } },
  });
  const path = resourcePath('v1', 'nodes', undefined, 'node');
  await client.request('PATCH', path, { contentType, body: { spec: { taints: null } } });
}

export const runPods = ({ plane, namespace }, starts) =>
  markPodsReady(plane.client, namespace, starts);
