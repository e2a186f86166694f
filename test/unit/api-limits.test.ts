import { Writable } from 'node:stream';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { MAX_BACKLOG_BYTES, WRITE_TIMEOUT_MS } from '../../src/api/limits.js';
import { StreamWriter } from '../../src/api/stream-writer.js';
import { RateLimit } from '../../src/api/quotas.js';
import { TimeSlicer } from '../../src/api/time-slicer.js';

afterEach(() => void jest.useRealTimers());

test('a rate allows its burst, then its pace, to each name', () => {
  let now = 0;
  const limit = new RateLimit({ perSecond: 20, burst: 100 }, () => now);
  const granted = (name) => Array.from({ length: 500 }).filter(() => limit.take(name)).length;
  expect([granted('a'), granted('a'), granted('b')]).toEqual([100, 0, 100]);
  now += 1500;
  expect(granted('a')).toBe(30);
  now += 3_600_000;
  expect(granted('a')).toBe(100);
});

test.each([0.25, 40])('tasks of %d ms take a quarter of the time, failing or not', async (ms) => {
  let now = 0;
  const slicer = new TimeSlicer({ now: () => now, sleep: async (rest) => void (now += rest) });
  const work = (index) => () => {
    now += ms;
    if (index % 2) throw new Error('failed');
  };
  await Promise.allSettled(Array.from({ length: 400 }, (_, index) => slicer.run(work(index))));
  expect((400 * ms) / now).toBeCloseTo(0.25, 2);
});

describe("a stream's reader", () => {
  const item = JSON.stringify('x'.repeat(1022));

  /** A writer whose reader takes one line for each call of `read`. */
  function open(initial) {
    jest.useFakeTimers({ doNotFake: ['nextTick'] });
    const lines = [];
    let done;
    const write = (line, _encoding, callback) => {
      lines.push(JSON.parse(line));
      done = callback;
    };
    const sink = new Writable({ highWaterMark: 1, write });
    const onCutOff = jest.fn();
    return {
      writer: new StreamWriter(sink, initial, onCutOff),
      sink,
      lines,
      onCutOff,
      read: () => done(),
    };
  }

  test('that is slow but steady gets a state of any size, and then its changes in order', () => {
    const { writer, sink, lines, read } = open(Array(3000).fill(item));
    writer.send('MODIFIED', '1');
    writer.send('DELETED', '2');
    for (let line = 0; line < 3002; line++) {
      jest.advanceTimersByTime(WRITE_TIMEOUT_MS - 1);
      read();
    }
    jest.advanceTimersByTime(10 * WRITE_TIMEOUT_MS);
    expect([sink.destroyed, lines.length]).toEqual([false, 3002]);
    expect(lines.slice(-2).map(({ object }) => object)).toEqual([1, 2]);
  });

  test('that stops is cut off', () => {
    const { sink, onCutOff } = open([item, item]);
    jest.advanceTimersByTime(WRITE_TIMEOUT_MS);
    expect([sink.destroyed, onCutOff.mock.calls.length]).toEqual([true, 1]);
  });

  test('that falls too far behind is cut off at once', () => {
    const { writer, sink } = open([]);
    let sent = 0;
    for (; !sink.destroyed && sent < 5000; sent++) writer.send('MODIFIED', item);
    expect(sent).toBe(MAX_BACKLOG_BYTES / item.length + 2);
  });
});
