/** Generators of YAML text, valid or nearly so. */
import fc from 'fast-check';

const from = (units, maxLength) =>
  fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength });

const WORDS =
  `y N yes No on OFF oN true False tRue ~ null Null nULL 0755 0o17 089 0x1F 0b11 1_000 +1 -0 1e3 1E+3
  e3 .5 5. . 1:30 2001-01-01 2001-12-14T21:59:43Z 1.10 9007199254740991 1e400 1000m 1Gi = a#b a:b é`.split(
    /\s+/,
  );

/** Unquoted scalars, most of which look like numbers. */
export const plainScalar = fc
  .oneof(fc.constantFrom(...WORDS), from('0123456789', 8), from('00189._-+eExXob:', 6))
  .filter((text) => text !== '-' && !text.endsWith(':'));

const key = fc.constantFrom('a', 'b', 'c', 'a.b/c', 'on', '1', '"q"', '__proto__', 'constructor');
const comment = fc.constantFrom('', '', '', ' # note', '  ');

/** Each gives the text after a colon or a dash, for a parent at some indentation. */
const { value } = fc.letrec((tie) => ({
  scalar: fc
    .tuple(
      fc.oneof(
        plainScalar,
        fc.constantFrom('', '""', '"a b"', "'it''s'", "'#'", '{}', '[]', '[a]', '"\\n"', '-x y'),
      ),
      comment,
    )
    .map(
      ([text, end]) =>
        () =>
          ` ${text}${end}\n`,
    ),
  wrapped: fc
    .array(fc.constantFrom('a', '- b', '1', '"c"', '', '# d', 'e: f'), { maxLength: 3 })
    .map((lines) => (pad) => ` start\n${lines.map((line) => `${pad}  ${line}\n`).join('')}`),
  quoted: fc
    .array(fc.constantFrom('a', 'a\\', '\\ b', '\\n\\t', '\\"', '\\\\', '# c', 'd: e', '', 'f '), {
      maxLength: 3,
    })
    .map((lines) => (pad) => ` "${lines.map((line) => `${line}\n${pad}  `).join('')}end"\n`),
  block: fc
    .tuple(
      fc.constantFrom('|', '|-', '|+', '>'),
      fc.array(fc.constantFrom('a', ' b', '', ' ', '# c', '\td', 'e: f '), { maxLength: 4 }),
    )
    .map(
      ([head, lines]) =>
        (pad) =>
          ` ${head}\n${pad}  x\n${lines.map((line) => `${line && `${pad}  `}${line}\n`).join('')}`,
    ),
  map: fc
    .array(fc.tuple(key, tie('value')), { minLength: 1, maxLength: 3 })
    .map((pairs) => (pad, isItem) => {
      const text = pairs.map(([name, below]) => `${pad}  ${name}:${below(`${pad}  `)}`).join('');
      return isItem ? text.slice(pad.length + 1) : `\n${text}`;
    }),
  list: fc
    .tuple(fc.constantFrom('', '  '), fc.array(tie('value'), { minLength: 1, maxLength: 3 }))
    .map(
      ([step, items]) =>
        (pad) =>
          `\n${items.map((item) => `${pad}${step}-${item(pad + step, true)}`).join('')}`,
    ),
  value: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: tie('scalar'), weight: 4 },
    ...['wrapped', 'quoted', 'block', 'map', 'map', 'list'].map(tie),
  ),
}));

/** What follows `key:` at an indentation. */
export const yamlValue = value;

/** The text with a few characters put in, taken out or replaced. */
export const mutated = (text) =>
  fc
    .tuple(
      text,
      fc.array(
        fc.tuple(
          fc.nat(),
          fc.nat(2),
          fc.constantFrom('', ...' \n\t\r:-#"\'|>&*!{[,?%\u00a0\u2028\ufeff'),
        ),
        { maxLength: 3 },
      ),
    )
    .map(([original, edits]) =>
      edits.reduce((rest, [place, cut, put]) => {
        const at = place % (rest.length + 1);
        return rest.slice(0, at) + put + rest.slice(at + cut);
      }, original),
    );
