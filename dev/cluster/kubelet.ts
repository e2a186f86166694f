import type { PodObject } from '../../src/base/objects.js';
import type { KubeClient } from '../../src/kube/client/client.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';

const contentType = 'application/merge-patch+json';

/** Stands in for a kubelet: each new pod becomes ready if `starts(pod)`. Returns a stop function. */
export function markPodsReady(
  client: KubeClient,
  namespace: string,
  starts: (pod: PodObject) => boolean | Promise<boolean>,
): () => void {
  const stop = new AbortController();
  const path = resourcePath('v1', 'pods', namespace);
  const conditions = [
    { type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' },
  ];
  const start = async (pod: PodObject) => {
    if (!(await starts(pod))) return;
    const body = { status: { phase: 'Running', conditions } };
    await client.request('PATCH', `${path}/${pod.metadata?.name ?? ''}/status`, {
      contentType,
      body,
    });
  };
  const seen = new Set<string | undefined>();
  void (async () => {
    while (!stop.signal.aborted) {
      const query = { fieldSelector: 'status.phase=Pending' };
      const { items } = await client.list<PodObject>(path, { query }).catch(() => ({ items: [] }));
      for (const pod of items.filter(({ metadata }) => !seen.has(metadata?.uid))) {
        seen.add(pod.metadata?.uid);
        // The pod may be gone by now.
        start(pod).catch(() => undefined);
      }
      await sleep(100, stop.signal);
    }
  })();
  return () => stop.abort();
}
