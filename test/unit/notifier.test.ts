import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, afterEach, expect, jest, test } from '@jest/globals';
import { createMetrics } from '../../src/support/metrics.js';

// Jest's fake timers don't reach node:timers/promises.
jest.unstable_mockModule('node:timers/promises', () => ({
  setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
}));
jest.unstable_mockModule('../../src/reporting/notice.js', () => ({
  formatNotice: () => ({ contentType: 'application/json', body: {} }),
}));
const requestOutside = jest.fn();
jest.unstable_mockModule('../../src/kube/client/outside.js', () => ({ requestOutside }));
const { Notifier } = await import('../../src/server/notifier.js');

const folder = mkdtempSync(join(tmpdir(), 'notifier-'));
writeFileSync(join(folder, 'url'), 'http://127.0.0.1/private');
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => void jest.useRealTimers().restoreAllMocks());

const answer = (statusCode, headers = {}) =>
  Object.assign(Readable.from([]), { statusCode, headers });

/** Sends one notice. `respond` plays the receiver, and is given the number of the attempt. */
async function deliver(respond) {
  jest.useFakeTimers({ doNotFake: ['queueMicrotask', 'nextTick'] });
  const [times, warnings, metrics] = [[], [], createMetrics()];
  requestOutside.mockImplementation(async () => respond(times.push(Date.now())));
  const log = { warn: ({ cause }) => warnings.push(cause) };
  const stopped = new AbortController().signal;
  new Notifier({ log, metrics, stopped }, join(folder, 'url'), 'slack').notify({});
  await jest.advanceTimersByTimeAsync(600_000);
  const { values } = await metrics.notifications.get();
  const outcome = values.find(({ value }) => value === 1).labels.outcome;
  return { outcome, warnings, attempts: times.length, pause: times[1] - times[0] };
}

test.each([
  [204, 'sent', 1],
  [302, 'failed', 1],
  [404, 'failed', 1],
  [429, 'failed', 5],
  [503, 'failed', 5],
])('a notice that always gets %d is %s after %d attempts', async (status, outcome, attempts) => {
  expect(await deliver(() => answer(status))).toMatchObject({ outcome, attempts });
});

test('a receiver that cannot be reached is retried', async () => {
  const error = new Error('ECONNREFUSED');
  expect(await deliver(() => Promise.reject(error))).toMatchObject({
    attempts: 5,
    warnings: ['ECONNREFUSED'],
  });
});

test.each([
  ['20', 20_000],
  ['3600', 60_000],
  ['soon', 0],
])('Retry-After: %s adds %d ms to the back-off', async (value, ms) => {
  const busy = answer(429, { 'retry-after': value });
  const { outcome, pause } = await deliver((attempt) => (attempt === 1 ? busy : answer(200)));
  expect(outcome).toBe('sent');
  expect(pause - ms).toBeGreaterThanOrEqual(800);
  expect(pause - ms).toBeLessThanOrEqual(1600);
});
