import type { FastifyInstance, FastifyReply, FastifyRequest, FastifyServerOptions } from 'fastify';
import type { Server } from 'node:https';
import { sendError } from './responses.js';
import { limitConnections, rejectMalformed } from './connections.js';
import { StatusError, toStatusError } from './errors.js';
import { IDLE_CONNECTION_MS } from './limits.js';
import { OPENAPI_URL, routesOf } from './routes.js';
import { Service, type ServiceOptions } from './service.js';

type Work = (request: FastifyRequest, reply: FastifyReply, closed: AbortSignal) => Promise<void>;

/** The hash API's server, not yet listening. */
export function createApiServer(
  createApp: (options: FastifyServerOptions<Server>) => FastifyInstance<Server>,
  options: ServiceOptions,
) {
  const { log, metrics } = options;
  const service = new Service(options);

  const handler =
    (resource: string, work: Work) => async (request: FastifyRequest, reply: FastifyReply) => {
      const { socket } = request.raw;
      if (socket.destroyed) return reply.hijack();
      const closed = new AbortController();
      // A pipelined response gets no `close` event when its socket closes, so listen to both.
      const close = () => {
        socket.off('close', close);
        closed.abort();
      };
      socket.once('close', close);
      reply.raw.once('close', close);
      const stopTimer = metrics.apiSeconds.startTimer();
      await work(request, reply, closed.signal).catch((error: unknown) =>
        closed.signal.aborted ? undefined : sendError(reply, toStatusError(error, log)),
      );
      if (closed.signal.aborted && !reply.raw.headersSent) return reply.hijack();
      stopTimer();
      metrics.apiRequests.inc({ resource, code: reply.raw.statusCode });
      return reply;
    };
  const failWith = (code: StatusError['code'], message: string) =>
    handler('none', () => Promise.reject(new StatusError(code, message)));
  const badUrl = failWith(400, 'the URL is malformed, or a name in it is too long');
  const badMethod = failWith(405, 'the hash API answers only GET');

  const app = createApp({
    keepAliveTimeout: IDLE_CONNECTION_MS,
    exposeHeadRoutes: false,
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: (_error, request, reply) => void badUrl(request, reply),
    clientErrorHandler: rejectMalformed,
  });
  limitConnections(app.server, () => metrics.apiDropped.inc());
  // Reject other methods here, before fastify reads a body.
  app.addHook('onRequest', (request, reply, done) => {
    if (request.method === 'GET') done();
    else void badMethod(request, reply);
  });
  app.setNotFoundHandler(failWith(404, `there is no such route; ${OPENAPI_URL} lists them`));
  const describe: Work = (request, reply) => service.describe(request, reply);
  app.get(OPENAPI_URL, handler('openapi', describe));
  for (const route of routesOf(options.settings)) {
    const serve: Work = (...exchange) => service.serve(route, ...exchange);
    app.get(route.url, handler(route.resource, serve));
  }
  return app;
}
