import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { anyWorkload, SEEDED, sources } from '../support/arbitraries.js';
import { reading, secret, stampOf, workload } from '../support/objects.js';
import { copy, testKey, World } from '../support/world.js';

/** A workload that was stored under some config, which has since been replaced. */
const history = fc
  .tuple(sources, fc.option(anyWorkload), sources)
  .map(([before, stored, after]) => {
    return () => {
      const world = new World().set(...before);
      if (stored) world.write(stored);
      world.objects.clear();
      return world.set(...after);
    };
  });

test('the rule is idempotent: on its own answer, and once that is stored', () => {
  fc.assert(
    fc.property(history, fc.option(anyWorkload), anyWorkload, (make, incoming, fallback) => {
      const world = make();
      const { object } = world.admit(incoming ?? world.stored ?? fallback);
      expect(world.admit(object).patch).toEqual([]);
      expect(world.write(object).admit(object).patch).toEqual([]);
    }),
    SEEDED,
  );
});

test('the patch applies to any workload, and touches nothing but the two annotations', () => {
  const without = (object) => {
    const rest = copy(object);
    for (const { metadata } of [rest, rest.spec.template]) {
      delete metadata.annotations?.['confighash.dev/sources'];
      delete metadata.annotations?.['confighash.dev/config-hash'];
      metadata.annotations ??= {};
    }
    return rest;
  };
  fc.assert(
    fc.property(history, anyWorkload, (make, incoming) => {
      const { object, decision } = make().admit(incoming);
      expect(without(object)).toEqual(without(incoming));
      expect(stampOf(object)).toBe(decision.stamps['confighash.dev/config-hash']);
      expect(object.metadata.annotations?.['confighash.dev/sources']).toBe(decision.record);
    }),
    SEEDED,
  );
});

test('the patch creates template metadata that is absent', () => {
  const object = workload('Deployment', 'web', reading('secret/db'));
  delete object.spec.template.metadata;
  expect(new World().write(object).stamp).toBeDefined();
});

test('the order of keys, references and annotation entries never matters', () => {
  const reversed = (value) => {
    if (Array.isArray(value)) return value.map(reversed).reverse();
    if (typeof value === 'string') return value.split(', ').reverse().join(', ');
    if (typeof value !== 'object') return value;
    return Object.fromEntries(
      Object.entries(value)
        .map(([k, v]) => [k, reversed(v)])
        .reverse(),
    );
  };
  fc.assert(
    fc.property(sources, anyWorkload, (config, object) => {
      const answer = (all, incoming) => {
        const { stamps, record } = new World().set(...all).admit(incoming).decision;
        // Reordering references does make another pod template.
        return { stamps, record: { ...JSON.parse(record ?? '{}'), template: undefined } };
      };
      expect(answer(reversed(config), reversed(object))).toEqual(answer(config, object));
    }),
    SEEDED,
  );
});

test('with config unchanged, no edit of annotations rolls anything', () => {
  fc.assert(
    fc.property(sources, anyWorkload, fc.array(anyWorkload), (config, object, others) => {
      const world = new World().set(...config).write(object);
      for (const { metadata } of others) world.write({ ...object, metadata });
      expect(world.rolls).toBe(0);
    }),
    SEEDED,
  );
});

test('different content never frames alike', () => {
  // Every way to cut one string, which is full of the framing's own words, into fields and bytes.
  const text = fc.array(fc.constantFrom('a', ':', 'string:1:', 'array:0:', '1'), { maxLength: 6 });
  const cuts = fc.array(fc.nat(20), { maxLength: 4 }).map((all) => all.sort((a, b) => a - b));
  const cut = (whole, at) => [0, ...at].map((start, index) => whole.slice(start, at[index]));
  const digest = (parts) => testKey().digest('test', parts.slice(0, -1), Buffer.from(parts.at(-1)));
  fc.assert(
    fc.property(text, cuts, cuts, (words, first, second) => {
      const [a, b] = [first, second].map((at) => cut(words.join(''), at));
      expect(digest(a) === digest(b)).toBe(JSON.stringify(a) === JSON.stringify(b));
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

test('two Secrets give the same stamp only if their name, namespace and content are the same', () => {
  const word = fc.constantFrom('a', 'b', 'ab');
  const data = fc.dictionary(word, fc.constantFrom('', 'a', 'b', 'ab'), { maxKeys: 2 });
  const stamps = new Map();
  fc.assert(
    fc.property(word, word, data, (namespace, name, values) => {
      const world = Object.assign(new World(), { namespace }).set(secret(name, values));
      const { stamp } = world.write(workload('Deployment', 'web', reading(`secret/${name}`)));
      const identity = JSON.stringify([namespace, name, Object.entries(values).sort()]);
      expect(stamps.get(stamp) ?? identity).toBe(identity);
      stamps.set(stamp, identity);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
  expect(stamps.size).toBeGreaterThan(200);
});
