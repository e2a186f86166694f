import type { SourceObject } from '../base/objects.js';
import type { KubeClient } from './client/client.js';
import { hasStatus, ResponseTooLargeError } from './client/errors.js';

const PAGE_SIZE = 250;
/** A page over this size has large objects in it, and is dropped as soon as that shows. */
const MAX_PAGE_BYTES = 2 * 1024 * 1024;
/** Fewer objects than this are read more cheaply one by one. */
const MIN_WANTED = 8;
/** A page is fetched whole if at least this share of it is wanted. */
const MIN_SHARE = 0.1;

/**
 * Reads many ConfigMaps or Secrets of one namespace by the page. Each page is seen as metadata first,
 * and is fetched whole only if enough of it is wanted. The caller reads what is left one by one.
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
    const here = new Set(
      page.items.map(({ metadata }) => metadata?.name).filter((name) => wanted.delete(name ?? '')),
    );
    const isWorthIt = here.size >= Math.max(MIN_WANTED, page.items.length * MIN_SHARE);
    const whole = isWorthIt ? await pageAt(token, false) : undefined;
    yield* whole?.items.filter(({ metadata }) => here.has(metadata?.name)) ?? [];
    token = page.metadata.continue;
    if (!token) return;
  }
}
