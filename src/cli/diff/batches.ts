import { at, type JsonObject } from '../../drift/json.js';
import { ApiError, type KubeClient } from '../../kube/client.js';
import { resourcePath } from '../../kube/paths.js';
import type { ManifestObject } from '../manifests/read.js';

/** Fewer objects than this are read one by one. */
const MIN_WANTED = 3;
/** How many objects a list may bring for each one that is wanted. */
const LISTED_PER_WANTED = 2;

const groupOf = ({ apiVersion, kind, metadata }: ManifestObject) =>
  JSON.stringify([apiVersion, kind, metadata.namespace]);

/** Reads a release's objects of one kind with one short list, and only the rest of them singly. */
export class Batches {
  readonly #wanted = new Map<string, number>();
  readonly #lists = new Map<string, Promise<JsonObject[]>>();

  constructor(
    private readonly client: KubeClient,
    objects: readonly ManifestObject[],
  ) {
    // A list of Secrets would fetch some that are none of its business.
    for (const object of objects.filter(({ kind }) => kind !== 'Secret')) {
      this.#wanted.set(groupOf(object), (this.#wanted.get(groupOf(object)) ?? 0) + 1);
    }
  }

  /** Undefined if there is no such object. */
  async get(object: ManifestObject, resource: string, namespace: string | undefined) {
    const { apiVersion, kind, metadata } = object;
    const path = resourcePath(apiVersion, resource, namespace, metadata.name);
    const group = groupOf(object);
    const list =
      this.#lists.get(group) ??
      this.#list(resourcePath(apiVersion, resource, namespace), this.#wanted.get(group) ?? 0);
    this.#lists.set(group, list);
    const listed = (await list).find((item) => at(item, 'metadata', 'name') === metadata.name);
    // The items of a built-in kind's list have no type.
    return listed ? { apiVersion, kind, ...listed } : this.client.get<JsonObject>(path);
  }

  async #list(path: string, wanted: number): Promise<JsonObject[]> {
    if (wanted < MIN_WANTED) return [];
    const query = { limit: Math.min(wanted * LISTED_PER_WANTED, 500) };
    try {
      return (await this.client.list<JsonObject>(path, { query })).items;
    } catch (error) {
      // The right to get is enough.
      if (error instanceof ApiError) return [];
      throw error;
    }
  }
}
