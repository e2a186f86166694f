import Fastify from 'fastify';
import type { Registry } from 'prom-client';

/** The plain HTTP port. Readiness never depends on the API server: admission degrades by itself. */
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
