import { once } from 'node:events';
import { Agent, createServer, request } from 'node:https';

/** Stands between confighash and the API server, and can keep chosen requests waiting, or fail them. */
export async function startHoldingProxy(plane, authority = plane.authority) {
  const agent = new Agent({ keepAlive: true, ca: plane.authority.cert });
  let isHeld, holds;
  const proxy = {
    url: '',
    /** The URL of every request so far. */
    seen: [],
    /** Requests whose URL matches this get a 500. */
    failing: undefined,
    /** The requests that wait now. */
    held: new Set(),
    /** With `answer`, a request is sent on at once, and it is the answer that waits. */
    hold: (pattern, what = 'request') => ([isHeld, holds] = [pattern, what]),
    release() {
      isHeld = undefined;
      for (const forward of proxy.held) forward();
      proxy.held.clear();
    },
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
  const server = createServer(await authority.issue(['127.0.0.1']), (incoming, reply) => {
    const { method, url, headers } = incoming;
    proxy.seen.push(url);
    if (proxy.failing?.test(url)) return void reply.writeHead(500).end('{}');
    const held = isHeld?.test(url) && holds;
    const forward = () => {
      const upstream = request(plane.url + url, { method, headers, agent }, (answer) => {
        const send = () => {
          reply.writeHead(answer.statusCode, answer.headers).flushHeaders();
          answer.on('error', () => reply.destroy()).pipe(reply);
        };
        if (held === 'answer') proxy.held.add(send);
        else send();
      });
      reply.on('close', () => reply.writableEnded || upstream.destroy());
      incoming.pipe(upstream.on('error', () => reply.destroy()));
    };
    reply.on('close', () => proxy.held.delete(forward));
    if (held === 'request') proxy.held.add(forward);
    else forward();
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  proxy.url = `https://127.0.0.1:${server.address().port}`;
  return proxy;
}
