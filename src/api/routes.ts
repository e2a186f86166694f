import { WORKLOAD_RESOURCES, type WorkloadKind } from '../stamping/objects.js';
import { SOURCE_KINDS, type SourceKind } from '../stamping/source.js';

export type ListResource = 'clusters' | (typeof WORKLOAD_RESOURCES)[WorkloadKind];
export type Resource = ListResource | `${SourceKind}s`;

export type Route = { url: string } & (
  { verb: 'get'; resource: Resource } | { verb: 'list'; resource: ListResource }
);

export const OPENAPI_URL = '/v1/openapi.json';

const LISTED: ListResource[] = ['clusters', ...Object.values(WORKLOAD_RESOURCES)];
const ALL: Resource[] = [...LISTED, ...SOURCE_KINDS.map((kind) => `${kind}s` as const)];
const namespaced = (resource: Resource) => `/v1/namespaces/:namespace/${resource}`;

/** The server and its OpenAPI document are both made from this table. */
export const ROUTES: Route[] = [
  { verb: 'list', resource: 'clusters', url: '/v1/clusters' },
  ...LISTED.map((resource) => ({ verb: 'list' as const, resource, url: namespaced(resource) })),
  ...ALL.map((resource) => ({
    verb: 'get' as const,
    resource,
    url: `${namespaced(resource)}/:name`,
  })),
];
