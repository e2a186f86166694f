import { WORKLOAD_RESOURCES, type WorkloadKind } from '../stamping/objects.js';
import type { SourceKind } from '../stamping/source.js';
import { UserError } from '../support/errors.js';

/** The URL path of a collection or an object. Without a namespace it spans the cluster. */
export function resourcePath(
  apiVersion: string,
  resource: string,
  namespace?: string,
  name?: string,
): string {
  const root = apiVersion.includes('/') ? '/apis' : '/api';
  const scope = namespace === undefined ? [] : ['namespaces', namespace];
  const segments = [
    ...apiVersion.split('/'),
    ...scope,
    resource,
    ...(name === undefined ? [] : [name]),
  ];
  return [root, ...segments.map(segment)].join('/');
}

/** Keeps a name one path segment, whatever it holds. */
function segment(name: string): string {
  if (name === '' || name === '.' || name === '..' || /[/%]/.test(name)) {
    throw new UserError(`${JSON.stringify(name.slice(0, 64))} is not a valid name`);
  }
  return encodeURIComponent(name);
}

export const sourcePath = (kind: SourceKind, namespace?: string, name?: string) =>
  resourcePath('v1', `${kind}s`, namespace, name);

export const workloadPath = (kind: WorkloadKind, namespace?: string, name?: string) =>
  resourcePath('apps/v1', WORKLOAD_RESOURCES[kind], namespace, name);

export const namespacePath = (name?: string) => resourcePath('v1', 'namespaces', undefined, name);
