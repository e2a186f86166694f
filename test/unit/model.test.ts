// The model of test/faults is only worth something if it objects to wrong behaviour.
import { expect, test } from '@jest/globals';
import { Expectation } from '../faults/model.js';

const config = (x, y = '0') => new Map([['secret/a', { x, y }]]);

function deployed() {
  const expectation = new Expectation();
  expectation.deployed([{ id: 'secret/a', key: 'x', optional: false }], config('0'), true);
  return expectation;
}

test('it accepts one roll for a change, and objects to a second', () => {
  const expectation = deployed();
  expectation.configChanged(config('1'));
  expect([expectation.rolled(), expectation.rolled()]).toEqual([undefined, 'a needless roll']);
  expect(expectation.settled(config('1'), true)).toBeUndefined();
});

test('it objects to a roll for a key that is not read, or while a source is missing', () => {
  const expectation = deployed();
  expectation.configChanged(config('0', '1'));
  expect(expectation.rolled()).toBe('a needless roll');
  expectation.settled(new Map(), true);
  expect(expectation.rolled()).toMatch(/missing a source/);
});

test('it objects to a change with no roll after it', () => {
  const expectation = deployed();
  expectation.configChanged(config('1'));
  expectation.rolled();
  expectation.configChanged(config('2'));
  expect(expectation.settled(config('2'), true)).toBe('a missed change of secret/a');
});
