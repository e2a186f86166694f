import { UserError } from '../../base/errors.js';
import type { NamespacedName } from '../../base/objects.js';
import { rowOf, type Kind } from '../../kinds/names.js';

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

/** Encodes a name as one path segment. Names such as `..` or `a/b` would address another object. */
function segment(name: string): string {
  if (name === '' || name === '.' || name === '..' || /[/%]/.test(name)) {
    throw new UserError(`${JSON.stringify(name.slice(0, 64))} is not a valid name`);
  }
  return encodeURIComponent(name);
}

/** The path of a workload or a source, or of a collection of them. */
export function objectPath(kind: Kind, namespace?: string, name?: string): string {
  const { apiVersion, resource } = rowOf(kind);
  return resourcePath(apiVersion, resource, namespace, name);
}

export const namespacePath = (name?: string) => resourcePath('v1', 'namespaces', undefined, name);

/** The path of one workload or source. */
export const pathTo = ({ kind, namespace, name }: NamespacedName & { kind: Kind }) =>
  objectPath(kind, namespace, name);

export const podPath = (namespace?: string, name?: string) =>
  resourcePath('v1', 'pods', namespace, name);
