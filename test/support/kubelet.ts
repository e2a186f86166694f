import { resourcePath } from '../../src/kube/paths.js';
import { sleep } from '../../src/support/time.js';

const contentType = 'application/merge-patch+json';

/** Adds a node, so that DaemonSets have a pod to run. */
export async function addNode({ client }) {
  await client.request('POST', resourcePath('v1', 'nodes'), {
    body: { metadata: { name: 'node' } },
  });
  const path = resourcePath('v1', 'nodes', undefined, 'node');
  await client.request('PATCH', path, { contentType, body: { spec: { taints: null } } });
}

/** Stands in for a kubelet: each new pod becomes ready if `starts(pod)`. Returns a stop function. */
export function runPods({ plane: { client }, namespace }, starts) {
  const stop = new AbortController();
  const path = resourcePath('v1', 'pods', namespace);
  const conditions = [
    { type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' },
  ];
  const start = async (pod) => {
    if (!(await starts(pod))) return;
    const body = { status: { phase: 'Running', conditions } };
    await client.request('PATCH', `${path}/${pod.metadata.name}/status`, { contentType, body });
  };
  const seen = new Set();
  void (async () => {
    while (!stop.signal.aborted) {
      const query = { fieldSelector: 'status.phase=Pending' };
      const { items } = await client.list(path, { query }).catch(() => ({ items: [] }));
      for (const pod of items.filter(({ metadata }) => !seen.has(metadata.uid))) {
        seen.add(pod.metadata.uid);
        // The pod may be gone by now.
        start(pod).catch(() => {});
      }
      await sleep(100, stop.signal);
    }
  })();
  return () => stop.abort();
}
