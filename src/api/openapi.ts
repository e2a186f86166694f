import swagger from '@fastify/swagger';
import { toJsonSchema } from '@valibot/to-json-schema';
import Fastify, { type FastifySchema } from 'fastify';
import * as v from 'valibot';
import type { Settings } from '../base/settings.js';
import { VERSION } from '../support/version.js';
import { routesOf, sourceKindAt, type Route } from './routes.js';
import {
  Cluster,
  Config,
  EventType,
  ListQuery,
  Name,
  Namespace,
  PageMetadata,
  Status,
  WorkloadHash,
} from './schemas.js';

const MODELS = { Cluster, Config, Workload: WorkloadHash, Status };

const jsonSchema = (schema: v.GenericSchema) => toJsonSchema(schema, { target: 'openapi-3.0' });
const objectOf = (properties: Record<string, object>) => ({
  type: 'object',
  required: Object.keys(properties),
  properties,
});

function schemaOf({ verb, resource, url }: Route): FastifySchema {
  const isConfig = sourceKindAt(resource) !== undefined;
  const item = { $ref: resource === 'clusters' ? 'Cluster' : isConfig ? 'Config' : 'Workload' };
  const status = { $ref: 'Status' };
  const page = objectOf({
    metadata: jsonSchema(PageMetadata),
    items: { type: 'array', items: item },
  });
  const event = objectOf({ type: jsonSchema(EventType), object: { anyOf: [item, status] } });
  const isNamespaced = url.includes(':namespace');
  const params: v.ObjectEntries = {
    ...(isNamespaced && { namespace: Namespace }),
    ...(verb === 'get' && { name: Name }),
  };
  const json = (schema: object) => ({ 'application/json': { schema } });
  const stream = { 'application/x-ndjson': { schema: event } };
  const noun =
    resource.charAt(0).toUpperCase() + resource.slice(1, verb === 'get' ? -1 : undefined);
  return {
    operationId: `${verb}${isNamespaced ? '' : 'All'}${noun}`,
    summary: `Needs ${verb === 'get' ? verb : 'list or watch'} on ${resource}.confighash.dev`,
    params: jsonSchema(v.object(params)),
    ...(verb === 'list' && { querystring: jsonSchema(ListQuery) }),
    headers: jsonSchema(v.object({ 'If-None-Match': v.optional(v.string()) })),
    response: {
      200: {
        description: verb === 'get' ? 'Its hashes.' : 'A page, or with `watch` one event a line.',
        headers: { ETag: { type: 'string' } },
        content: verb === 'get' ? json(item) : { ...json(page), ...stream },
      },
      304: { description: 'The ETag still matches.', type: 'null' },
      default: { description: 'An error.', content: json(status) },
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
  for (const [$id, schema] of Object.entries(MODELS)) app.addSchema({ ...jsonSchema(schema), $id });
  for (const route of routesOf(settings))
    app.get(route.url, { schema: schemaOf(route) }, () => null);
  await app.ready();
  // OpenAPI 3.0 forbids the empty `required` that an object with only optional fields gets.
  return JSON.stringify(app.swagger(), (key, value: unknown) =>
    key === 'required' && Array.isArray(value) && value.length === 0 ? undefined : value,
  );
}
