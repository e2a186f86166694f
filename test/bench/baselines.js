// The servers that confighash is measured against. Each runs as a process of its own:
//   baselines.js idle|floor|patching|pinning PORT CERT KEY KUBECONFIG
import { readFileSync } from 'node:fs';
import { Agent, createServer, get } from 'node:https';

const [design, port, cert, key, kubeconfig] = process.argv.slice(2);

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
};
const mutate = designs[design]();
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
