import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseQuantity } from '../../src/base/quantity.js';

const options = { seed: 5, numRuns: 2000 };

test.each([
  ['1', 1_000_000_000n],
  ['-.5', -500_000_000n],
  ['1.5Ki', 1_536_000_000_000n],
  ['1E', 10n ** 27n],
  ['1E2', 10n ** 11n],
  ['0.1n', 1n],
  ['9Ei', (2n ** 63n - 1n) * 10n ** 9n],
  ...['', '1K', '1ki', '1 Gi', '1e', '1e1.5', '0x10', '1e999999999', '9'.repeat(5000)].map(
    (text) => [text, undefined],
  ),
])('quantity %#', (text, billionths) => {
  expect(parseQuantity(text)).toBe(billionths);
});

test('spellings of one amount are equal, and its neighbour is not', () => {
  fc.assert(
    fc.property(fc.bigInt(0n, 10n ** 12n), (n) => {
      const spellings = [
        `${n}Ki`,
        `${n * 1024n}`,
        `+0${n * 1024n}.00`,
        `${n * 1_024_000n}m`,
        `${n * 10_240n}e-1`,
      ];
      for (const text of spellings) expect(parseQuantity(text)).toBe(n * 1024n * 10n ** 9n);
      expect(parseQuantity(`${n * 1_024_000n + 1n}m`)).toBeGreaterThan(parseQuantity(`${n}Ki`));
    }),
    options,
  );
});

test('any text gives an amount or nothing, and rounding only moves away from zero', () => {
  const near = fc.string({ unit: fc.constantFrom(...'0019.-+eEKimn '), maxLength: 8 });
  fc.assert(
    fc.property(fc.oneof(near, fc.string({ unit: 'binary' })), (text) => {
      const [exact, rounded] = [parseQuantity(text), parseQuantity(text, 3)];
      expect(typeof rounded).toBe(typeof exact);
      if (exact === undefined) return;
      const gap = exact < 0n ? exact - rounded : rounded - exact;
      expect(gap >= 0n && gap < 1_000_000n).toBe(true);
    }),
    options,
  );
});
