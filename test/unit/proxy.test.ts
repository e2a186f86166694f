import { once } from 'node:events';
import { createServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { createAuthority } from '../../dev/cluster/pki.js';
import { requestOutside } from '../../src/kube/client/outside.js';
import { proxyFor } from '../../src/kube/client/proxy.js';
import { NO_PROXIES, startProxy } from '../support/proxies.js';

const before = { ...process.env };
beforeEach(() => void Object.assign(process.env, NO_PROXIES));
afterEach(() => void (process.env = { ...before }));

test.each([
  ['https', { HTTPS_PROXY: 'proxy:3128' }, 'http://proxy:3128'],
  ['https', { HTTPS_PROXY: 'me:pw@10.0.0.1:3128' }, 'http://me:pw@10.0.0.1:3128'],
  ['https', { HTTPS_PROXY: 'https://proxy' }, 'https://proxy'],
  ['https', { HTTPS_PROXY: 'socks5://proxy:1080' }, 'socks5h://proxy:1080'],
  ['https', { HTTPS_PROXY: 'upper', https_proxy: 'lower' }, 'http://upper'],
  ['https', { https_proxy: 'lower' }, 'http://lower'],
  ['https', { https_proxy: 'p', NO_PROXY: 'other', no_proxy: '*' }, 'http://p'],
  ['https', { ALL_PROXY: 'all', HTTP_PROXY: 'plain' }, undefined],
  ['http', { HTTPS_PROXY: 'tls', HTTP_PROXY: 'plain' }, 'http://plain'],
])('for %s, %j gives %s', (scheme, env, proxy) => {
  Object.assign(process.env, env);
  expect(proxyFor(`${scheme}://cluster.test`)).toBe(proxy);
});

test.each([
  ['cluster.test', '', true],
  ['cluster.test', 'a.test, Cluster.test', false],
  ['api.cluster.test', 'cluster.test', false],
  ['mycluster.test', 'cluster.test', true],
  ['api.cluster.test', '.cluster.test', false],
  ['api.cluster.test', '*.cluster.test', false],
  ['cluster.test', '.cluster.test', true],
  ['cluster.test', '*cluster.test', true],
  ['cluster.test', 'a.test cluster.test', true],
  ['cluster.test', 'a.test,*', false],
  ['api.cluster.test', 'cluster.test:443', false],
  ['cluster.test:6443', 'cluster.test:443', true],
  ['10.1.2.3:6443', '10.0.0.0/8', false],
  ['11.1.2.3:6443', '10.0.0.0/8', true],
  ['10.1.2.3:6443', '10.1.2.3:6443', false],
  ['10.1.2.3', '.2.3,10.0.0.0/,10.0.0.0/33,::/0', true],
  ['[fd00::1]:6443', 'fd00:0::1', false],
  ['[fd00::1]:6443', '[fd00::1]:443', true],
  ['[fd00::1]:6443', 'fd00::/8', false],
  ['127.0.0.1:6443', '', false],
  ['[::1]:6443', '', false],
  ['localhost', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (host, list, isProxied) => {
  Object.assign(process.env, { HTTPS_PROXY: 'http://proxy.test', NO_PROXY: list });
  expect(proxyFor(`https://${host}`)).toBe(isProxied ? 'http://proxy.test' : undefined);
});

test.each(['me:planted@proxy:port', 'ftp://me:planted@proxy'])(
  '%s is refused unquoted',
  (value) => {
    process.env.HTTPS_PROXY = value;
    expect(() => proxyFor('https://cluster.test')).toThrow(/^HTTPS_PROXY must be [^@]*$/);
  },
);

describe('a request to an outside server', () => {
  let receiver, ca, proxies;
  beforeAll(async () => {
    const authority = await createAuthority();
    ca = authority.cert;
    receiver = createServer(
      await authority.issue(['hooks.test', '127.0.0.1']),
      async (got, reply) => reply.end(`${got.headers.host} ${got.url} ${await text(got)}`),
    );
    await once(receiver.listen(0, '127.0.0.1'), 'listening');
    const start = (scheme) => startProxy(receiver.address().port, scheme);
    proxies = { http: await start('http'), socks5: await start('socks5') };
  });
  afterAll(() => [receiver, ...Object.values(proxies)].forEach((each) => each.close()));
  const post = async (url, more = {}) =>
    text(await requestOutside(new URL(url), { body: 'é', ca, timeoutMs: 60_000, ...more }));

  test.each([
    ['http', 'CONNECT hooks.test:443'],
    ['socks5', 'SOCKS hooks.test'],
  ])('goes through a proxy of scheme %s, which learns only the host', async (scheme, seen) => {
    process.env.HTTPS_PROXY = proxies[scheme].url;
    expect(await post('https://hooks.test/private')).toBe('hooks.test /private é');
    expect(proxies[scheme].seen.at(-1)).toBe(seen);
    await expect(post('https://hooks.test/private', { ca: undefined })).rejects.toThrow(
      'UNABLE_TO_VERIFY_LEAF_SIGNATURE, by way of the proxy',
    );
  });

  test.each([
    ['https', 'CONNECT hooks.test:443'],
    ['http', 'POST http://hooks.test/a'],
  ])('for %s, logs in to the proxy', async (scheme, expected) => {
    const { address, seen, logins } = proxies.http;
    process.env[`${scheme}_proxy`] = `me:p%40ss@${address}`;
    await post(`${scheme}://hooks.test/a`);
    expect([seen.at(-1), logins.at(-1)]).toEqual([expected, 'me:p@ss']);
  });

  test('names what a proxy refused with, and not the URL', async () => {
    process.env.HTTPS_PROXY = proxies.http.url;
    await expect(post('https://denied.test/private')).rejects.toThrow(
      /^HTTP 403, by way of the proxy$/,
    );
  });

  test.each([
    ['a receiver', ''],
    ['a proxy', 'http'],
    ['a SOCKS proxy', 'socks5'],
  ])('gives up on %s that never answers, and hangs up', async (_title, scheme) => {
    const silent = createTcpServer((socket) => socket.on('error', () => {}).resume());
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    const address = `127.0.0.1:${silent.address().port}`;
    process.env.HTTPS_PROXY = scheme && `${scheme}://${address}`;
    await expect(
      post(`https://${scheme ? 'hooks.test' : address}/private`, { timeoutMs: 50 }),
    ).rejects.toThrow(/^timed out(, by way of the proxy)?$/);
    await once(silent.close(), 'close');
  });
});
