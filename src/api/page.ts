import { listObjects, type Collection, type ReadScope, type ReadContext } from './collection.js';
import { continueToken, type Input } from './input.js';
import { MAX_PAGE_BYTES, PAGE_MS } from './limits.js';
import type { Page } from './schemas.js';

/**
 * Reads one page, sorted by namespace and name. Its continue token names the last item, so it never
 * expires and works on any replica. The API server's own tokens are not passed on, since they can
 * name objects that the caller may not see.
 */
export async function readPage(
  context: ReadContext,
  collection: Collection,
  { limit, after, ...filter }: Input,
  scope: ReadScope,
): Promise<Page> {
  const found = await listObjects(context, collection, filter, scope.signal);
  const remaining = [...found].filter(([id]) => id > after).sort(([a], [b]) => (a < b ? -1 : 1));
  const read = collection.open(scope);
  const page: Page = { metadata: {}, items: [] };
  const deadline = performance.now() + PAGE_MS;
  let [last, bytes] = ['', 0];
  for (const [id, object] of remaining) {
    const isLate = last !== '' && performance.now() > deadline;
    if (page.items.length === limit || bytes >= MAX_PAGE_BYTES || isLate) {
      return { ...page, metadata: { continue: continueToken(last) } };
    }
    const computed = await read(object);
    if (!computed) continue;
    page.items.push(computed.item);
    bytes += JSON.stringify(computed.item).length;
    last = id;
  }
  return page;
}
