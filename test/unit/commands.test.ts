import { afterEach, expect, test } from '@jest/globals';
import { compileSelector } from '../../src/base/selector.js';
import { formatComment } from '../../src/cli/markdown.js';
import { proxyFor } from '../../src/kube/client/proxy.js';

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

const before = { ...process.env };
afterEach(() => void (process.env = { ...before }));

test.each([
  ['https://cluster.test', '', true],
  ['https://cluster.test', 'a.test, cluster.test', false],
  ['https://api.cluster.test', 'cluster.test', false],
  ['https://10.1.2.3:6443', '10.0.0.0/8', false],
  ['https://11.1.2.3:6443', '10.0.0.0/8', true],
  ['https://127.0.0.1:6443', '', false],
  ['https://[::1]:6443', '', false],
])('%s with NO_PROXY=%s is proxied: %s (11e)', (server, list, isProxied) => {
  Object.assign(process.env, { https_proxy: 'http://proxy.test', no_proxy: list, NO_PROXY: list });
  expect(proxyFor(server)).toBe(isProxied ? 'http://proxy.test' : undefined);
});
