import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse as parseWhole } from 'yaml';
import { UserError } from '../../src/base/errors.js';
import { withValue } from '../../src/base/json.js';
import { parseDocuments } from '../../src/manifests/documents.js';
import { editDocument } from '../../src/manifests/edit.js';
import { manifestsOf } from '../../src/manifests/objects.js';
import { YamlDocument } from '../../src/manifests/syntax.js';
import { mutated, yamlValue } from '../drift/yaml.js';

const seed = 5;
const parse = async (text) => parseDocuments({ name: 'in.yaml', text });

test('a document is read as the YAML library reads it whole', () => {
  const item = fc.constantFrom(
    'a',
    '"q"',
    '? k',
    'k: v',
    '&x b',
    '[c,d]',
    '{e,f}',
    'g ',
    '!!str h',
    ' i #,\n ',
  );
  fc.assert(
    fc.property(fc.array(item), (items) => {
      const text = `list: [${items.join(',')}]`;
      expect(new YamlDocument(text).value).toEqual(parseWhole(text));
    }),
    { seed, numRuns: 1000 },
  );
});

test('a damaged Secret is read, or refused with its place and without its text', async () => {
  const secret = fc.constantFrom(
    'apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n  a: hunter2\n  b: "hunter2"\n',
    '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s"},"stringData":{"a":"hunter2"}}',
  );
  let refused = 0;
  await fc.assert(
    fc.asyncProperty(mutated(secret), async (text) => {
      try {
        manifestsOf(await parse(text));
      } catch (error) {
        refused++;
        expect(error).toBeInstanceOf(UserError);
        expect(error.message).toMatch(/^in\.yaml, document \d+, line \d+: |holds no objects/);
        expect(error.message).not.toMatch(/hunt|ter2/);
      }
    }),
    { seed, numRuns: 3000 },
  );
  expect(refused).toBeGreaterThan(500);
});

test('an annotation can be added after any value, and every line stays', async () => {
  let edited = 0;
  await fc.assert(
    fc.asyncProperty(
      yamlValue,
      fc.constantFrom('', '# end\n', '\n\nz: 1\n'),
      fc.constantFrom('\n', '\r\n'),
      fc.boolean(),
      async (value, tail, newline, isCut) => {
        const whole = `metadata:\n  last:${value('  ')}${tail}`;
        const text = (isCut ? whole.slice(0, -1) : whole).replaceAll('\n', newline);
        let document;
        try {
          [document] = await parse(text);
        } catch {
          return;
        }
        edited++;
        const wanted = withValue(document.value, ['metadata', 'annotations', 'new'], 'added');
        const result = editDocument(document, wanted);
        expect((await parse(result))[0].value).toEqual(wanted);
        const lines = (each) =>
          each.split(newline).filter((line) => !/^(?:| +annotations:| +new: added)$/.test(line));
        expect(lines(result)).toEqual(lines(text));
      },
    ),
    { seed, numRuns: 2000 },
  );
  expect(edited).toBeGreaterThan(1000);
});

test.each([
  ['deep YAML', `a: ${'['.repeat(100_000)}`, /nested more than 200|bracket/],
  ['deep JSON', `${'{"a":'.repeat(300)}1${'}'.repeat(300)}`, /nested more than 200/],
  [
    'aliases that multiply',
    Array.from(
      { length: 12 },
      (_, i) => `k${i}: &k${i} [${Array(10).fill(i ? `*k${i - 1}` : 'x')}]`,
    ).join('\n'),
    /aliases expand to more than 32 MiB/,
  ],
  ['an alias inside its anchor', 'a: &a [*a]', /no finished anchor/],
  ['an unrendered template', 'a: {{ .Values.a }}', /template that was not rendered/],
])('%s is refused', async (_, text, cause) => {
  await expect(parse(text)).rejects.toThrow(cause);
});
