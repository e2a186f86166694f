import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { registerWebhook } from '../../dev/cluster/registration.js';
import { base64 } from './objects.js';

/** Another webhook, for namespaces with `label`. `patchFor` maps a workload to a JSONPatch. */
export async function startWebhook(plane, { name, label, forPods = false }, patchFor) {
  const server = createServer(
    await plane.authority.issue(['127.0.0.1']),
    async (incoming, reply) => {
      const { request, ...envelope } = await json(incoming);
      const patch = patchFor(request.object);
      const edit = patch.length > 0 && {
        patchType: 'JSONPatch',
        patch: base64(JSON.stringify(patch)),
      };
      reply.setHeader('content-type', 'application/json');
      reply.end(
        JSON.stringify({ ...envelope, response: { uid: request.uid, allowed: true, ...edit } }),
      );
    },
  );
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  await registerWebhook(plane, {
    name,
    label,
    forPods,
    url: `https://127.0.0.1:${server.address().port}/`,
  });
  return () => server.close().closeAllConnections();
}
