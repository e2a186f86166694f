import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { ApiError, ConnectionError } from '../../src/kube/client/errors.js';
import { EventRecorder } from '../../src/kube/events.js';
import { createMetrics } from '../../src/support/metrics.js';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['queueMicrotask', 'nextTick'] }));
afterEach(() => void jest.useRealTimers());

function recorderWith(respond) {
  const [metrics, request] = [createMetrics(), jest.fn(respond)];
  const log = { info() {}, warn() {} };
  const recorder = new EventRecorder({ client: { request }, log, metrics });
  return {
    request,
    record: () =>
      recorder.record(
        { kind: 'Deployment', namespace: 'shop', name: 'web', uid: '1' },
        { type: 'Normal', reason: 'ConfigChanged', message: 'secret/db changed' },
      ),
    async dropped() {
      await jest.advanceTimersByTimeAsync(60_000);
      const { values } = await metrics.eventsDropped.get();
      return Object.fromEntries(values.map(({ labels, value }) => [labels.cause, value]));
    },
  };
}

test.each([
  ['a 403', new ApiError(403, 'Forbidden', ''), 1, 1],
  ['a 429', new ApiError(429, 'TooManyRequests', ''), 6, 1],
  ['no response', new ConnectionError(), 6, 1],
  ['a conflict, so it is stored already', new ApiError(409, 'AlreadyExists', ''), 1, 0],
])('an Event that always gets %s', async (_title, error, attempts, failed) => {
  const { record, dropped, request } = recorderWith(() => Promise.reject(error));
  record();
  expect(await dropped()).toEqual({ failed, 'queue-full': 0 });
  expect(request).toHaveBeenCalledTimes(attempts);
});

test('an Event that is stored at a later attempt is not counted as dropped', async () => {
  const { record, dropped, request } = recorderWith(async () => ({}));
  request.mockRejectedValueOnce(new ApiError(503, undefined, ''));
  record();
  expect(await dropped()).toEqual({ failed: 0, 'queue-full': 0 });
  expect(request).toHaveBeenCalledTimes(2);
});

test('Events beyond the 10,000 that wait are counted as dropped', async () => {
  const { record, dropped } = recorderWith(() => new Promise(() => {}));
  // One more is being sent.
  for (let count = 0; count < 10_001 + 7; count++) record();
  expect(await dropped()).toEqual({ failed: 0, 'queue-full': 7 });
});
