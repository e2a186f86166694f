import type { KubeClient } from './client.js';
import { hasStatus } from './errors.js';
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

/** An unknown group gets a 404 in plain text, which `KubeClient.get` doesn't take for absence. */
export async function readIfServed<T>(client: KubeClient, path: string): Promise<T | undefined> {
  try {
    return await client.request<T>('GET', path);
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/** What an API server serves. It asks once for each group and version, and only about those used. */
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
