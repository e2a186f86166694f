// The servers that confighash is measured against. Each runs as a process of its own:
//   baselines.js idle|floor|patching|pinning|informer PORT CERT KEY [KUBECONFIG NAMESPACE...]
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Agent, createServer, get } from 'node:https';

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

/** Does no more than a webhook that is never stale must: one metadata list for each kind of source. */
function freshReadFloor() {
  const { clusters, users } = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  const { server: url, 'certificate-authority-data': ca } = clusters[0].cluster;
  const agent = new Agent({ keepAlive: true, ca: atob(ca) });
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
  const headers = { authorization: `Bearer ${users[0].user.token}`, accept };
  const list = (path) =>
    new Promise((resolve) =>
      get(url + path, { agent, headers }, (answer) => answer.resume().on('end', resolve)),
    );
  return async ({ namespace }) => {
    await Promise.all(
      ['configmaps', 'secrets'].map((resource) =>
        list(`/api/v1/namespaces/${namespace}/${resource}`),
      ),
    );
  };
}

/** The floor, if it also changes an annotation, as confighash does to its record on each deploy. */
function patchingFloor() {
  const read = freshReadFloor();
  return async (request) => {
    await read(request);
    const patch = [{ op: 'add', path: '/metadata/annotations', value: { seen: request.uid } }];
    return { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
  };
}

/** The least that pinning a pod takes of the API server: a patch of its references, with no work behind it. */
const pinningFloor = () => {
  const patch = [
    ...[0, 1].map((index) => ({
      op: 'add',
      path: `/spec/containers/0/envFrom/${index}/configMapRef/name`,
      value: 'copy',
    })),
    { op: 'add', path: '/metadata/annotations/pinned', value: 'true' },
  ];
  return () => ({ patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) });
};

const designs = {
  pinning: pinningFloor,
  idle: () => () => ({}),
  floor: freshReadFloor,
  patching: patchingFloor,
  informer: informerDesign,
};
const mutate = await designs[design]();
const server = createServer(
  { cert: readFileSync(cert), key: readFileSync(key) },
  (incoming, reply) => {
    let body = '';
    incoming.setEncoding('utf8').on('data', (chunk) => (body += chunk));
    incoming.on('end', async () => {
      const { request, ...envelope } = JSON.parse(body);
      reply.setHeader('content-type', 'application/json');
      reply.end(
        JSON.stringify({
          ...envelope,
          response: { uid: request.uid, allowed: true, ...(await mutate(request)) },
        }),
      );
    });
  },
);
server.keepAliveTimeout = 120_000;
server.listen(Number(port), '127.0.0.1', () => console.log('listening'));
