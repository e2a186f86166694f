import { WORKLOAD_TABLE, type WorkloadKind } from '../kinds/table.js';
import { SOURCE_KINDS, SOURCE_TABLE, type SourceKind } from '../sources/kinds.js';

export type ListResource = 'clusters' | (typeof WORKLOAD_TABLE)[WorkloadKind]['resource'];
export type Resource = ListResource | (typeof SOURCE_TABLE)[SourceKind]['resource'];

export type Route = { url: string } & (
  { verb: 'get'; resource: Resource } | { verb: 'list'; resource: ListResource }
);

export const OPENAPI_URL = '/v1/openapi.json';

const LISTED: ListResource[] = [
  'clusters',
  ...Object.values(WORKLOAD_TABLE).map((row) => row.resource),
];
const ALL: Resource[] = [...LISTED, ...Object.values(SOURCE_TABLE).map((row) => row.resource)];
const namespaced = (resource: Resource) => `/v1/namespaces/:namespace/${resource}`;

/** The server and its OpenAPI document are both made from this table. */
export const ROUTES: Route[] = [
  ...LISTED.map((resource) => ({ verb: 'list' as const, resource, url: `/v1/${resource}` })),
  ...LISTED.map((resource) => ({ verb: 'list' as const, resource, url: namespaced(resource) })),
  ...ALL.map((resource) => ({
    verb: 'get' as const,
    resource,
    url: `${namespaced(resource)}/:name`,
  })),
];

/** The source kind behind a resource, if it is one of those. */
export const sourceKindAt = (resource: Resource) =>
  SOURCE_KINDS.find((kind) => SOURCE_TABLE[kind].resource === resource);
