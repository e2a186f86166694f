import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { FreshReads } from '../../src/kube/client/fresh-reads.js';

beforeEach(() => jest.useFakeTimers({ doNotFake: ['queueMicrotask'] }));
afterEach(() => jest.useRealTimers());

const after = (ms, value?) => new Promise((resolve) => setTimeout(resolve, ms, value));

test('callers share a read only if it starts after they asked', async () => {
  const reads = new FreshReads();
  let [value, loads] = [1, 0];
  const read = () => reads.read('key', () => (loads++, after(20, value)));
  const first = read();
  value = 2;
  const later = [read(), read(), read()];
  await jest.advanceTimersByTimeAsync(100);
  expect([await first, await Promise.all(later), loads]).toEqual([1, [2, 2, 2], 2]);
});

test('a read that hangs does not hold up the next', async () => {
  const reads = new FreshReads();
  void reads.read('key', () => new Promise(() => {}));
  const next = reads.read('key', async () => 'fresh');
  await jest.advanceTimersByTimeAsync(100);
  expect(await next).toBe('fresh');
});

test('a shared read has time for as long as any of its callers waits', async () => {
  const reads = new FreshReads();
  const left = { first: 300, second: 700 };
  void reads.read('key', () => after(20));
  const [shared] = Object.keys(left).map((caller) =>
    reads.read(
      'key',
      async (timeLeft) => timeLeft,
      () => left[caller],
    ),
  );
  await jest.advanceTimersByTimeAsync(20);
  const timeLeft = await shared;
  expect(timeLeft()).toBe(700);
  left.second = 0;
  expect(timeLeft()).toBe(300);
});
