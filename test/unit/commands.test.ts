import { expect, test } from '@jest/globals';
import { compileSelector } from '../../src/base/selector.js';
import { formatComment } from '../../src/cli/markdown.js';

test.each([
  ['app=web', true],
  [' app == web , tier ', true],
  ['app!=web', false],
  ['other!=web', true],
  ['tier=', true],
  ['app in (db, web),!other', true],
  ['app notin (web)', false],
  ['constructor', false],
  ['', undefined],
  ['app=web,', undefined],
  ['app=web tier', undefined],
  ['!app=web', undefined],
  ['app in web', undefined],
])('the selector "%s" gives %s', (text, result) => {
  expect(compileSelector(text)?.({ app: 'web', tier: '' })).toBe(result);
});

test('names in a comment stay text', () => {
  const row = ['@team #1 <b>', 'a|b\\|c', '` [x](y) ``', 'a\n# b'];
  expect(
    formatComment('plan', 'Sum.', [['A', 'B', 'C', 'D'], row])
      .split('\n')
      .at(-2),
  ).toBe('| `@team #1 <b>` | `a\\|b\\|c` | ``` ` [x](y) `` ``` | `a\\x0a# b` |');
});

test('a comment on a very large change is cut to fit', () => {
  const comment = formatComment('plan', 'Sum.', [['A'], ...Array(5000).fill(['x'.repeat(2000)])]);
  expect([comment.length < 65_536, comment]).toEqual([
    true,
    expect.stringMatching(/And \d+ more\.\n$/),
  ]);
});
