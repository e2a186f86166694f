import { afterAll, expect, jest, test } from '@jest/globals';

// lru-cache keeps the clock that it finds when it is loaded.
jest.useFakeTimers({ doNotFake: ['queueMicrotask', 'nextTick'] });
jest.advanceTimersByTime(1);
afterAll(() => void jest.useRealTimers());
const { Access } = await import('../../src/api/access.js');

const ALICE = { username: 'alice' };
const after = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));

function accessWith(review) {
  const userOf = jest.fn(review);
  return { userOf, access: new Access({ userOf }, []) };
}

test('a burst with one new token shares a review, and is not limited as anonymous', async () => {
  const { access, userOf } = accessWith(() => after(100, ALICE));
  const burst = Array.from({ length: 100 }, () => access.authenticate('token', 'address'));
  await jest.advanceTimersByTimeAsync(100);
  expect(await Promise.all(burst)).toEqual(Array(100).fill(ALICE));
  expect(userOf).toHaveBeenCalledTimes(1);
});

test('a review is used for 5 s from when it was requested', async () => {
  const { access, userOf } = accessWith(() => after(3000, ALICE));
  const reviewsAfter = async (ms) => {
    await jest.advanceTimersByTimeAsync(ms);
    void access.authenticate('token', 'address');
    return userOf.mock.calls.length;
  };
  expect([await reviewsAfter(0), await reviewsAfter(4900), await reviewsAfter(200)]).toEqual([
    1, 1, 2,
  ]);
});

test('an expired review is not used while the next is under way, or after it fails', async () => {
  const { access, userOf } = accessWith(async () => undefined);
  userOf.mockResolvedValueOnce(ALICE);
  await access.authenticate('token', 'address');
  await jest.advanceTimersByTimeAsync(5100);
  const ask = () => access.authenticate('token', 'address').catch(({ code }) => code);
  expect([...(await Promise.all([ask(), ask()])), await ask()]).toEqual([401, 401, 401]);
  expect(userOf).toHaveBeenCalledTimes(3);
});

test('a review that is evicted from the cache still reaches its caller', async () => {
  const { access } = accessWith(() => after(100, ALICE));
  const all = Array.from({ length: 1001 }, (_, index) => access.reauthenticate(`token-${index}`));
  await jest.advanceTimersByTimeAsync(100);
  expect(await Promise.all(all)).toEqual(Array(1001).fill(ALICE));
});
