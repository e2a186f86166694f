import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { digestDependency, isMissing } from '../../src/sources/dependency.js';
import { covers, digestFor } from '../../src/sources/large.js';
import { digestSource, packSource, unpackSource } from '../../src/sources/source.js';
import { testKey } from '../support/world.js';

const key = testKey();
const address = { kind: 'configmap', namespace: 'shop', name: 'big' };
const entries = (prefix, count) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, 'dg==']));
const object = { data: entries('k', 1100), binaryData: entries('b', 20) };
const whole = digestSource(key, address, object);

const names = fc.subarray(['k1', 'k15', 'k1099', 'b1', 'absent']);
const use = fc.record({ all: fc.boolean(), keys: names, required: names });
const dependency = fc.record({
  id: fc.constant('configmap/big'),
  reference: fc.option(fc.record({ required: fc.boolean(), env: use, files: use }), {
    nil: undefined,
  }),
  extra: fc.oneof(names, fc.constant(['*'])),
  ignored: fc.subarray(['k1*', '*9', 'b*', 'absent']),
  matched: fc.boolean(),
});

function narrowedFor(dependencies) {
  const slices = digestFor(key, address, object, dependencies);
  for (;;) {
    const { done, value } = slices.next();
    if (done) return value;
  }
}

test('a source that is digested in slices gives what the whole one gives, and keeps few keys (L4)', () => {
  const outcomeFor = (each, source) => [
    isMissing(each, source),
    digestDependency(key, 'shop', each, source),
  ];
  fc.assert(
    fc.property(dependency, dependency, dependency, (a, b, other) => {
      const source = narrowedFor([a, b]);
      expect([covers(source, a), covers(source, b), source.values.size < 5]).toEqual([
        true,
        true,
        true,
      ]);
      for (const each of [a, b, other].filter((one) => covers(source, one))) {
        expect(outcomeFor(each, source)).toEqual(outcomeFor(each, whole));
      }
    }),
    { seed: 1, numRuns: 40 },
  );
});

test('a packed source is unpacked as it was, less who wrote it', () => {
  const source = digestSource(key, address, {
    data: { ['__proto__']: '1', 7: '2' },
    binaryData: { b: '' },
    immutable: true,
  });
  expect(unpackSource(packSource(source))).toEqual({ ...source, origin: undefined });
});
