import type { SourceObject } from '../base/objects.js';
import type { KubeClient } from './client/client.js';
import { hasStatus, ResponseTooLargeError } from './client/errors.js';

const PAGE_SIZE = 250;
/** A page over this size holds large objects. Its download is stopped, to save memory. */
const MAX_PAGE_BYTES = 2 * 1024 * 1024;
/** Fewer objects than this are read more cheaply one by one. */
const MIN_WANTED = 8;
/** A page is fetched whole if at least this share of it is wanted. */
const MIN_SHARE = 0.1;

/**
 * Reads many ConfigMaps or Secrets of one namespace with list requests, to save a GET for each.
 * Each page is listed as metadata first, and fetched in full only if enough of it is wanted. The
 * caller must GET the names that are not yielded.
 */
export async function* readInBulk(
  client: KubeClient,
  path: string,
  names: Iterable<string>,
  signal: AbortSignal,
): AsyncGenerator<SourceObject> {
  const wanted = new Set(names);
  const pageAt = (token: string | undefined, metadataOnly: boolean) =>
    client
      .list<SourceObject>(path, {
        query: { limit: PAGE_SIZE, continue: token },
        metadataOnly,
        maxBytes: MAX_PAGE_BYTES,
        signal,
      })
      .catch((error: unknown) => {
        if (error instanceof ResponseTooLargeError || hasStatus(error, 410)) return undefined;
        throw error;
      });
  for (let token: string | undefined; wanted.size >= MIN_WANTED;) {
    const page = await pageAt(token, true);
    if (!page) return;
    const onPage = new Set(
      page.items.map(({ metadata }) => metadata?.name).filter((name) => wanted.delete(name ?? '')),
    );
    const isWorthFetching = onPage.size >= Math.max(MIN_WANTED, page.items.length * MIN_SHARE);
    const whole = isWorthFetching ? await pageAt(token, false) : undefined;
    yield* whole?.items.filter(({ metadata }) => onPage.has(metadata?.name)) ?? [];
    token = page.metadata.continue;
    if (!token) return;
  }
}
