import Fastify from 'fastify';
import type { Registry } from 'prom-client';

/**
 * Serves the probes and metrics over plain HTTP. Readiness doesn't depend on the API server: while
 * that is unreachable, the webhook still responds, and leaves stamps unchanged.
 */
export function createProbesApp(registry: Registry, isReady: () => boolean, measure: () => void) {
  const app = Fastify({ requestTimeout: 10_000 });
  app.get('/healthz', (_request, reply) => reply.send('ok\n'));
  app.get('/readyz', (_request, reply) =>
    isReady() ? reply.send('ok\n') : reply.code(503).send('not ready\n'),
  );
  app.get('/metrics', async (_request, reply) => {
    measure();
    return reply.type(registry.contentType).send(await registry.metrics());
  });
  return app;
}
