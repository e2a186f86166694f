import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';

/**
 * An HTTP or SOCKS 5 proxy on loopback. Whatever host it is asked for, it connects to `port` on
 * loopback. `seen` has what it was asked for, and `logins` each HTTP request's credentials.
 */
export async function startProxy(port, scheme = 'http') {
  const [seen, logins, sockets] = [[], [], []];
  const tunnel = (socket, accepted) => {
    const upstream = connect(port, '127.0.0.1');
    for (const each of [socket, upstream]) sockets.push(each.on('error', () => {}));
    socket.write(accepted);
    socket.pipe(upstream).pipe(socket);
  };
  const note = ({ method, url, headers }) => {
    seen.push(`${method} ${url}`);
    logins.push(atob(headers['proxy-authorization']?.slice('Basic '.length) ?? ''));
  };
  const server =
    scheme === 'http'
      ? createHttpServer((request, reply) => (note(request), reply.end())).on(
          'connect',
          (request, socket) => {
            note(request);
            if (request.url.startsWith('denied.')) socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
            else tunnel(socket, 'HTTP/1.1 200 OK\r\n\r\n');
          },
        )
      : createServer(async (socket) => {
          await once(socket, 'data');
          socket.write(Buffer.from([5, 0]));
          const [request] = await once(socket, 'data');
          seen.push(`SOCKS ${request.subarray(5, -2)}`);
          tunnel(socket, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${server.address().port}`;
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { address, url: `${scheme}://${address}`, seen, logins, close };
}

/** An environment in which no proxy is set. */
export const NO_PROXIES = Object.fromEntries(
  ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY'].flatMap((name) => [
    [name, ''],
    [name.toLowerCase(), ''],
  ]),
);
