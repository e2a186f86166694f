import type { KubeObject, ObjectMeta } from '../../base/objects.js';
import { limited } from '../../support/limit.js';
import type { KubeClient } from './client.js';
import { hasStatus } from './errors.js';

const PARALLEL_OBJECTS = 4;
const PARALLEL_PAGES = 2;
/** Metadata is small, except that `kubectl apply` can leave 256 KiB of it on each object. */
const PAGE_SIZE = 50;
export const READ_TIMEOUT_MS = 10_000;

/**
 * Reads for the hash API. However many callers there are, only a few requests run at once, which
 * also bounds the objects in memory.
 */
export class BoundedReader {
  readonly objectSlots = limited(PARALLEL_OBJECTS);
  readonly pageSlots = limited(PARALLEL_PAGES);

  constructor(private readonly client: KubeClient) {}

  /**
   * Reads an object and returns what `reduce` makes of it, or undefined if it is absent. The slot
   * is held until `reduce` ends, since the object is in memory until then.
   */
  read<R>(path: string, signal: AbortSignal, reduce: (object: KubeObject) => R | Promise<R>) {
    return this.objectSlots(async () => {
      const object = await this.client.get<KubeObject>(path, {
        signal,
        timeoutMs: READ_TIMEOUT_MS,
      });
      return object && reduce(object);
    }, signal);
  }

  /** Whether the API server can parse this label selector. */
  accepts(path: string, signal: AbortSignal, labelSelector: string): Promise<boolean> {
    // A name that no object can have makes the list a single lookup.
    const query = { labelSelector, fieldSelector: 'metadata.name=-' };
    const list = () =>
      this.client.list(path, { query, metadataOnly: true, signal, timeoutMs: READ_TIMEOUT_MS });
    return this.pageSlots(list, signal).then(
      () => true,
      (error: unknown) => (hasStatus(error, 400) ? false : Promise.reject(error as Error)),
    );
  }

  /** Calls `visit` with the metadata of each object in a collection. */
  async scan(
    path: string,
    signal: AbortSignal,
    visit: (metadata: ObjectMeta) => void,
    labelSelector?: string,
  ) {
    const options = { metadataOnly: true, signal, timeoutMs: READ_TIMEOUT_MS };
    const readPage = async (from: string | undefined) => {
      const query = { limit: PAGE_SIZE, continue: from, labelSelector };
      const page = await this.client.list<KubeObject>(path, { ...options, query });
      for (const { metadata = {} } of page.items) visit(metadata);
      return page.metadata.continue;
    };
    let next: string | undefined;
    do next = await this.pageSlots(() => readPage(next), signal);
    while (next);
  }
}
