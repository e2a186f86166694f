import { findCandidates, type Collection, type Pass, type Tools } from './collection.js';
import { continueToken, type Input } from './input.js';
import { MAX_PAGE_BYTES, PAGE_MS } from './limits.js';
import type { Page } from './schemas.js';

/**
 * One page, in order of namespace and name. Its token names the last item, so it never expires and
 * any replica takes it. The API server's own tokens name objects that the caller may not know of.
 */
export async function readPage(
  tools: Tools,
  collection: Collection,
  { limit, after, ...filter }: Input,
  pass: Pass,
): Promise<Page> {
  const found = await findCandidates(tools, collection, filter, pass.signal);
  const candidates = [...found].filter(([id]) => id > after).sort(([a], [b]) => (a < b ? -1 : 1));
  const read = collection.open(pass);
  const page: Page = { metadata: {}, items: [] };
  const deadline = performance.now() + PAGE_MS;
  let [last, bytes] = ['', 0];
  for (const [id, candidate] of candidates) {
    const isLate = last !== '' && performance.now() > deadline;
    if (page.items.length === limit || bytes >= MAX_PAGE_BYTES || isLate) {
      return { ...page, metadata: { continue: continueToken(last) } };
    }
    const member = await read(candidate);
    if (!member) continue;
    page.items.push(member.item);
    bytes += JSON.stringify(member.item).length;
    last = id;
  }
  return page;
}
