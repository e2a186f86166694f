import type { CustomKind, Settings } from '../base/settings.js';
import { groupOf, knownKinds, servedResources, workloadRow } from '../kinds/table.js';
import { SOURCE_KINDS, SOURCE_TABLE } from '../sources/kinds.js';

export interface Route {
  url: string;
  verb: 'get' | 'list';
  /** Such as `clusters`, `secrets` or `deployments`. */
  resource: string;
}

export const OPENAPI_URL = '/v1/openapi.json';

const SOURCES: string[] = SOURCE_KINDS.map((kind) => SOURCE_TABLE[kind].resource);

/**
 * A workload kind's resource name in routes and RBAC rules. A custom kind that clashes with a
 * built-in name becomes `RESOURCE.GROUP`.
 */
export function routeName(custom: CustomKind): string {
  const others = knownKinds()
    .map(workloadRow)
    .filter((row) => row.setting !== 'workloadKinds' && groupOf(row) !== groupOf(custom));
  const isTaken = ['clusters', ...SOURCES, ...others.map(({ resource }) => resource)].includes(
    custom.resource,
  );
  return isTaken ? `${custom.resource}.${groupOf(custom)}` : custom.resource;
}

const namespaced = (resource: string) => `/v1/namespaces/:namespace/${resource}`;

/** The server and its OpenAPI document are both made from this table. */
export function routesOf(settings: Settings): Route[] {
  const listed = [...new Set(['clusters', ...servedResources(settings).map(routeName)])];
  return [
    ...listed.map((resource) => ({ verb: 'list' as const, resource, url: `/v1/${resource}` })),
    ...listed.map((resource) => ({ verb: 'list' as const, resource, url: namespaced(resource) })),
    ...[...listed, ...SOURCES].map((resource) => ({
      verb: 'get' as const,
      resource,
      url: `${namespaced(resource)}/:name`,
    })),
  ];
}

/** The source kind of `configmaps` or `secrets`. Undefined for any other resource. */
export const sourceKindAt = (resource: string) =>
  SOURCE_KINDS.find((kind) => SOURCE_TABLE[kind].resource === resource);
