import type { Server } from 'node:https';
import type { Socket } from 'node:net';
import Fastify, { type FastifyHttpsOptions, type FastifyInstance } from 'fastify';
import { codeOf, UserError } from '../base/errors.js';
import { withDeadline } from '../support/time.js';
import type { ClientAuthority, ServingCertificate } from './certificate.js';

/** Above the 90 s for which the API server keeps idle connections, so that it closes them first. */
const KEEP_ALIVE_MS = 120_000;
const REQUEST_MS = 15_000;
const UNUSED_GRACE_MS = 250;

export interface HttpsOptions {
  certificate: ServingCertificate;
  /** If given, only clients with a certificate from these authorities can connect. */
  clientCa?: ClientAuthority;
  /**
   * Once this aborts, responses carry `Connection: close`, so that clients move to another replica.
   */
  draining: AbortSignal;
  fastify?: Omit<FastifyHttpsOptions<Server>, 'https'>;
}

/** An HTTPS server that picks up each new certificate, without closing open connections. */
export function createHttpsApp({
  certificate,
  clientCa,
  draining,
  fastify,
}: HttpsOptions): FastifyInstance<Server> {
  const tls = () => ({ ...certificate.pair, ca: clientCa?.pem });
  const app = Fastify({
    https: {
      ...tls(),
      requestCert: clientCa !== undefined,
      handshakeTimeout: REQUEST_MS,
      connectionsCheckingInterval: 5000,
      headersTimeout: REQUEST_MS,
    },
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: REQUEST_MS,
    return503OnClosing: false,
    ...fastify,
  });
  certificate.onChange(() => app.server.setSecureContext(tls()));
  clientCa?.onChange(() => {
    app.server.setSecureContext(tls());
    // Open connections were verified against the old CA, so close them.
    app.server.closeAllConnections();
  });
  // `close()` would wait for connections that have never carried a request, and the API server
  // keeps such spares. Track them, to destroy them at shutdown.
  const unused = new Set<Socket>();
  app.server.on('secureConnection', (socket) => {
    unused.add(socket.once('close', () => unused.delete(socket)));
  });
  app.server.on('request', ({ socket }) => unused.delete(socket));
  app.addHook('preClose', (done) => {
    setTimeout(() => unused.forEach((socket) => socket.destroy()), UNUSED_GRACE_MS).unref();
    done();
  });
  app.addHook('onSend', (_request, reply, payload, done) => {
    if (draining.aborted) reply.header('connection', 'close');
    done(null, payload);
  });
  return app;
}

type App = Pick<FastifyInstance, 'listen' | 'close'> & {
  server: Pick<Server, 'closeAllConnections'>;
};

export async function listen(app: App, host: string, port: number, flag: string): Promise<void> {
  await app.listen({ host, port }).catch((error: unknown) => {
    throw new UserError(
      `cannot listen on ${host}:${port} (${codeOf(error)}); change --host or ${flag}`,
    );
  });
}

/** Stops listening, and gives the requests under way until the deadline to finish. */
export async function close(app: App, deadlineMs: number): Promise<void> {
  await withDeadline(app.close(), deadlineMs).catch(() => app.server.closeAllConnections());
}
