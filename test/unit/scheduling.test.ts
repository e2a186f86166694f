import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { WorkQueue } from '../../src/controller/queue.js';
import { extend, remainingMs } from '../../src/controller/settle.js';
import { FreshReads } from '../../src/kube/fresh.js';

beforeEach(() => jest.useFakeTimers({ doNotFake: ['queueMicrotask'] }));
afterEach(() => jest.useRealTimers());

const after = (ms, value?) => new Promise((resolve) => setTimeout(resolve, ms, value));

test('a burst settles after a quiet time, and after six of them at the latest', () => {
  expect(remainingMs(extend(extend(undefined, 0), 3000), 5000, 4000)).toBe(4000);
  expect(remainingMs(extend(extend(undefined, 0), 29_000), 5000, 29_000)).toBe(1000);
});

test('a failing key is retried with back-off, and delays no other', async () => {
  const calls = [];
  const work = async (key) => {
    calls.push(key);
    if (key === 'bad') throw new Error('no');
  };
  const queue = new WorkQueue(work, () => {}, 1, new AbortController().signal);
  for (const key of ['bad', 'a', 'b']) queue.add(key);
  await jest.advanceTimersByTimeAsync(0);
  expect(calls).toEqual(['bad', 'a', 'b']);
  await jest.advanceTimersByTimeAsync(60_000);
  expect(calls.length - 3).toBeGreaterThanOrEqual(7);
  expect(calls.length - 3).toBeLessThanOrEqual(8);
});

test('a key that is added while it is worked on runs once more, afterwards', async () => {
  const starts = [];
  const began = Date.now();
  const work = () => after(100, starts.push(Date.now() - began));
  const queue = new WorkQueue(work, () => {}, 4, new AbortController().signal);
  for (let round = 0; round < 5; round++) {
    queue.add('a');
    await jest.advanceTimersByTimeAsync(10);
  }
  await jest.advanceTimersByTimeAsync(1000);
  expect(starts).toEqual([0, 100]);
});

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
