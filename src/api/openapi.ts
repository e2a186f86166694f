import swagger from '@fastify/swagger';
import Fastify, { type FastifySchema } from 'fastify';
import { Type } from 'typebox';
import type { Settings } from '../base/settings.js';
import { VERSION } from '../support/version.js';
import { routesOf, sourceKindAt, type Route } from './routes.js';
import {
  Cluster,
  Config,
  eventOf,
  listOf,
  ListQuery,
  Name,
  Namespace,
  Status,
  WorkloadHash,
} from './schemas.js';

const MODELS = { Cluster, Config, Workload: WorkloadHash, Status };

function schemaOf({ verb, resource, url }: Route): FastifySchema {
  const isConfig = sourceKindAt(resource) !== undefined;
  const item = Type.Ref(resource === 'clusters' ? 'Cluster' : isConfig ? 'Config' : 'Workload');
  const status = Type.Ref('Status');
  const isNamespaced = url.includes(':namespace');
  const json = (schema: object) => ({ 'application/json': { schema } });
  const stream = { 'application/x-ndjson': { schema: eventOf(item, status) } };
  const noun =
    resource.charAt(0).toUpperCase() + resource.slice(1, verb === 'get' ? -1 : undefined);
  return {
    operationId: `${verb}${isNamespaced ? '' : 'All'}${noun}`,
    summary: `Needs ${verb === 'get' ? verb : 'list or watch'} on ${resource}.confighash.dev`,
    params: Type.Object({
      ...(isNamespaced && { namespace: Namespace }),
      ...(verb === 'get' && { name: Name }),
    }),
    ...(verb === 'list' && { querystring: ListQuery }),
    headers: Type.Object({ 'If-None-Match': Type.Optional(Type.String()) }),
    response: {
      200: {
        description: verb === 'get' ? 'Its hashes.' : 'A page, or with `watch` one event a line.',
        headers: { ETag: { type: 'string' } },
        content: verb === 'get' ? json(item) : { ...json(listOf(item)), ...stream },
      },
      304: { description: 'The ETag still matches.', type: 'null' },
      default: { description: 'A refusal.', content: json(status) },
    },
  };
}

/** Builds the document with a throwaway fastify instance, so the real server holds no schemas. */
export async function openApiDocument(settings: Settings): Promise<string> {
  const app = Fastify();
  app.setValidatorCompiler(() => () => true);
  app.setSerializerCompiler(() => JSON.stringify);
  await app.register(swagger, {
    openapi: {
      openapi: '3.0.3',
      info: { title: 'confighash hash API', version: VERSION },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
    refResolver: { buildLocalReference: ({ $id }) => $id as string },
  });
  for (const [$id, schema] of Object.entries(MODELS)) app.addSchema({ ...schema, $id });
  for (const route of routesOf(settings))
    app.get(route.url, { schema: schemaOf(route) }, () => null);
  await app.ready();
  return JSON.stringify(app.swagger());
}
