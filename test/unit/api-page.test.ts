import { afterEach, expect, jest, test } from '@jest/globals';
import { readPage } from '../../src/api/page.js';

afterEach(() => void jest.useRealTimers());

test('a slow list ends its page early, after an item that the caller has seen', async () => {
  jest.useFakeTimers();
  const names = ['a-hidden', 'b-hidden', 'c', 'd', 'e'];
  const scan = async (_path, _signal, visit) =>
    names.forEach((name) => visit({ namespace: 'n', name }));
  const collection = {
    path: () => '',
    select: (metadata) => metadata,
    open: () => async (item) => {
      jest.advanceTimersByTime(6000);
      return item.name.endsWith('hidden') ? undefined : { item, uses: [] };
    },
  };
  const read = async (after) => {
    const input = { namespace: 'n', limit: 500, after };
    const { items, metadata } = await readPage({ reader: { scan } }, collection, input, {});
    return [items.map(({ name }) => name), atob(metadata.continue ?? '')];
  };
  expect(await read('')).toEqual([['c'], 'n/c']);
  expect(await read('n/c')).toEqual([['d', 'e'], '']);
});
