import type { KubeClient } from './client.js';
import { unlessAbsent } from './errors.js';
import { resourcePath } from './paths.js';

export interface ApiResource {
  /** The plural that URLs use. */
  name: string;
  kind: string;
  namespaced: boolean;
  shortNames?: string[];
  verbs?: string[];
}

export interface ResourceList {
  resources?: ApiResource[] | null;
}

/** `/api/v1` or `/apis/GROUP/VERSION`. */
export const groupPath = (apiVersion: string) =>
  resourcePath(apiVersion, '-').slice(0, -'/-'.length);

/**
 * Reads a discovery or OpenAPI path. Undefined if the server doesn't serve that group: its 404 is
 * plain text, on which `KubeClient.get` would throw.
 */
export const readIfServed = <T>(client: KubeClient, path: string) =>
  client.request<T>('GET', path).catch(unlessAbsent);

/** A namespaced resource, such as `rollouts`. Undefined if the server doesn't serve it. */
export async function findResource(
  client: KubeClient,
  { apiVersion, resource }: { apiVersion: string; resource: string },
) {
  const list = await readIfServed<ResourceList>(client, groupPath(apiVersion));
  return list?.resources?.find(({ name, namespaced }) => name === resource && namespaced);
}

/** Looks up API resources. Each group and version is fetched when first needed, and then cached. */
export class Discovery {
  readonly #lists = new Map<string, Promise<ResourceList | undefined>>();

  constructor(private readonly client: KubeClient) {}

  /** Undefined if the server has no such kind in that version. */
  async resource(apiVersion: string, kind: string): Promise<ApiResource | undefined> {
    const list =
      this.#lists.get(apiVersion) ?? readIfServed<ResourceList>(this.client, groupPath(apiVersion));
    this.#lists.set(apiVersion, list);
    return (await list)?.resources?.find((each) => each.kind === kind && !each.name.includes('/'));
  }
}
