// The two servers that confighash is measured against. Each runs as a process of its own:
//   baselines.js idle|informer PORT CERT KEY [KUBECONFIG NAMESPACE...]
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';

const [design, port, cert, key, kubeconfig, ...namespaces] = process.argv.slice(2);

/** Keeps whole objects in client-node's informers, and hashes what a workload reads per request. */
async function informerDesign() {
  const k8s = await import('@kubernetes/client-node');
  const config = new k8s.KubeConfig();
  config.loadFromFile(kubeconfig);
  const [core, apps] = [k8s.CoreV1Api, k8s.AppsV1Api].map((api) => config.makeApiClient(api));
  const caches = new Map();
  // One informer a namespace: a single unpaged list of every Secret is too long for a string.
  for (const namespace of namespaces) {
    for (const [root, resource, list] of [
      ['/api/v1', 'configmaps', () => core.listNamespacedConfigMap({ namespace })],
      ['/api/v1', 'secrets', () => core.listNamespacedSecret({ namespace })],
      ['/apis/apps/v1', 'deployments', () => apps.listNamespacedDeployment({ namespace })],
    ]) {
      const informer = k8s.makeInformer(
        config,
        `${root}/namespaces/${namespace}/${resource}`,
        list,
      );
      informer.on('error', () => {});
      await informer.start();
      caches.set(`${namespace}/${resource}`, informer);
    }
  }
  return ({ namespace, object }) => {
    const hash = createHash('sha256');
    for (const { configMapRef, secretRef } of object.spec.template.spec.containers[0].envFrom) {
      const cache = caches.get(`${namespace}/${secretRef ? 'secrets' : 'configmaps'}`);
      hash.update(
        JSON.stringify(cache.get((secretRef ?? configMapRef).name, namespace)?.data ?? null),
      );
    }
    const patch = [
      {
        op: 'add',
        path: '/spec/template/metadata/annotations',
        value: { hash: hash.digest('hex') },
      },
    ];
    return { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
  };
}

const mutate = design === 'informer' ? await informerDesign() : () => ({});
const server = createServer(
  { cert: readFileSync(cert), key: readFileSync(key) },
  (incoming, reply) => {
    let body = '';
    incoming.setEncoding('utf8').on('data', (chunk) => (body += chunk));
    incoming.on('end', () => {
      const { request, ...envelope } = JSON.parse(body);
      reply.setHeader('content-type', 'application/json');
      reply.end(
        JSON.stringify({
          ...envelope,
          response: { uid: request.uid, allowed: true, ...mutate(request) },
        }),
      );
    });
  },
);
server.keepAliveTimeout = 120_000;
server.listen(Number(port), '127.0.0.1', () => console.log('listening'));
