import { once } from 'node:events';
import { Agent, createServer, request } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { sleep } from '../../src/support/time.js';

/** Stands between confighash and the API server, to count requests and to spoil them. */
export async function startProxy(plane) {
  const agent = new Agent({ keepAlive: true, ca: plane.authority.cert });
  const sockets = new Set();
  const silenced = new WeakSet();
  const proxy = {
    url: '',
    /** One of ok, cut, no-watches, silent, slow, 429 or 500. */
    mode: 'ok',
    /** How many "too old resource version" errors have passed. */
    expired: 0,
    onRequest: undefined,
    /** The connections that are open now never carry another byte, and never close. */
    silence: () => sockets.forEach((socket) => silenced.add(socket)),
    cut: () => sockets.forEach((socket) => socket.destroy()),
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };

  const server = createServer(
    await plane.authority.issue(['127.0.0.1']),
    async (incoming, reply) => {
      const { method, url, headers, socket } = incoming;
      const { mode } = proxy;
      proxy.onRequest?.(`${method} ${url}`);
      if (mode === 'cut') return socket.destroy();
      if (mode === 'silent' || silenced.has(socket)) return;
      const status = mode === 'no-watches' && url.includes('watch=true') ? 429 : mode;
      if (typeof status === 'number')
        return reply.writeHead(status, { 'retry-after': '1' }).end('{}');
      if (mode === 'slow' && /secrets|configmaps/.test(url)) await sleep(4000);

      const upstream = request(plane.url + url, { method, headers, agent }, (answer) => {
        reply.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.on('data', (chunk) => {
          if (chunk.includes('"code":410')) proxy.expired++;
          if (!silenced.has(socket)) reply.write(chunk);
        });
        answer.on('end', () => silenced.has(socket) || reply.end()).on('error', fail);
      });
      const fail = () => silenced.has(socket) || socket.destroy();
      reply.on('close', () => reply.writableEnded || upstream.destroy());
      incoming.pipe(upstream.on('error', fail));
    },
  );
  server.keepAliveTimeout = 0;
  server.on('secureConnection', (socket) =>
    sockets.add(socket.on('close', () => sockets.delete(socket))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  proxy.url = `https://127.0.0.1:${server.address().port}`;
  return proxy;
}

/** What a Service does: each connection goes to the next of the ports that `ready` gives. */
export async function startBalancer(ready) {
  let turn = 0;
  const server = createTcpServer({ noDelay: true }, (socket) => {
    const ports = ready();
    if (ports.length === 0) return socket.destroy();
    const backend = connect({
      port: ports[turn++ % ports.length],
      host: '127.0.0.1',
      noDelay: true,
    });
    socket.on('error', () => backend.destroy()).pipe(backend);
    backend.on('error', () => socket.destroy()).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `https://127.0.0.1:${server.address().port}/mutate`, close: () => server.close() };
}
