import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { parse, stringify } from 'yaml';
import { controlPlaneBinaries } from '../../dev/cluster/binaries.js';
import { createAuthority } from '../../dev/cluster/pki.js';
import { run } from '../../dev/cluster/process.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { needs } from '../support/needs.js';
import { NO_PROXIES, startProxy } from '../support/proxies.js';

const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
const [EXPIRED, VALID, FRESH] = [1, 4_000_000_000, 4_000_000_001].map(jwt);

// Each story runs with kubectl too, against one server that plays the API server and an OIDC issuer.
needs('control-plane')('logging in', () => {
  const root = mkdtempSync(join(tmpdir(), 'logins-'));
  let authority, pair;
  beforeAll(async () => {
    authority = await createAuthority();
    pair = await authority.issue(['127.0.0.1', 'cluster.test', 'issuer.test']);
  });
  afterAll(() => rmSync(root, { recursive: true }));

  describe.each(['kubectl', 'confighash'])('%s', (tool) => {
    /** `issue` answers a request for tokens. `story` gets a function that runs the tool as a user. */
    async function withServer(story, issue?) {
      const [logins, grants] = [new Set(), []];
      const tls = { ...pair, ca: authority.cert, requestCert: true, rejectUnauthorized: false };
      const server = createServer(tls, async (request, reply) => {
        const { url, headers, socket } = request;
        const send = (status, body) =>
          reply.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
        if (url === '/idp/.well-known/openid-configuration')
          return send(200, { token_endpoint: `https://${headers.host}/idp/token` });
        if (url === '/idp/token') {
          const form = Object.fromEntries(new URLSearchParams(await text(request)));
          grants.push({
            ...form,
            basic: headers.authorization && atob(headers.authorization.slice(6)),
          });
          return send(...issue(grants.at(-1)));
        }
        logins.add(headers.authorization ?? (socket.authorized ? 'certificate' : 'nothing'));
        send(403, { kind: 'Status', message: 'played' });
      });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const { port } = server.address();
      const folder = mkdtempSync(join(root, 'story-'));
      const file = join(folder, 'config');
      const write = (user, host = `127.0.0.1:${port}`, format = stringify) => {
        const cluster = {
          server: `https://${host}`,
          'certificate-authority-data': btoa(authority.cert),
        };
        const config = {
          'current-context': 'c',
          contexts: [{ name: 'c', context: { cluster: 'k', user: 'me' } }],
          clusters: [{ name: 'k', cluster }],
          users: [
            { name: 'other', user: { token: 'other' } },
            { name: 'me', user },
          ],
        };
        writeFileSync(file, format(config), { mode: 0o600 });
      };
      const call = async (more = {}) => {
        logins.clear();
        const env = { ...NO_PROXIES, KUBECONFIG: file, KUBERC: 'off', ...more };
        const { stderr } = await (tool === 'kubectl'
          ? run(controlPlaneBinaries().kubectl, ['get', '--raw=/api'], { env })
          : run(process.execPath, [CONFIGHASH, 'status'], { env }));
        return { logins: [...logins], stderr };
      };
      try {
        await story({ port, folder, file, write, call, grants });
      } finally {
        server.close().closeAllConnections();
      }
    }

    const plugin = (status) => {
      const apiVersion = 'client.authentication.k8s.io/v1';
      const output = JSON.stringify({ apiVersion, kind: 'ExecCredential', status });
      const args = ['-c', 'echo plugin ran >&2; printf %s "$0"', output];
      return { exec: { apiVersion, command: 'sh', args, interactiveMode: 'Never' } };
    };

    test.concurrent(
      "takes a plugin's certificate beside an empty token, but not without its key",
      () =>
        withServer(async ({ write, call }) => {
          write(plugin({ token: '', clientCertificateData: pair.cert, clientKeyData: pair.key }));
          expect((await call()).logins).toEqual(['certificate']);
          write(plugin({ token: 't', clientCertificateData: pair.cert }));
          expect(await call()).toEqual({ logins: [], stderr: expect.stringContaining('not both') });
        }),
    );

    test.concurrent('runs no plugin beside other credentials', () =>
      withServer(async ({ folder, write, call }) => {
        writeFileSync(join(folder, 'token'), 'from-file');
        for (const [user, login] of [
          [{ token: 'fixed' }, 'Bearer fixed'],
          [{ token: 'fixed', tokenFile: 'token' }, 'Bearer from-file'],
          [{ username: 'a', password: 'b' }, `Basic ${btoa('a:b')}`],
          [
            { 'client-certificate-data': btoa(pair.cert), 'client-key-data': btoa(pair.key) },
            'certificate',
          ],
        ]) {
          write({ ...user, ...plugin({ token: 'plugin' }) });
          expect(await call()).toEqual({
            logins: [login],
            stderr: expect.not.stringContaining('plugin ran'),
          });
        }
      }),
    );

    test.concurrent('takes HTTPS_PROXY without a scheme, before https_proxy and ALL_PROXY', () =>
      withServer(async ({ port, write, call }) => {
        const [upper, other] = [await startProxy(port), await startProxy(port)];
        write({ token: 't' }, 'cluster.test');
        const env = { HTTPS_PROXY: upper.address, https_proxy: other.url, ALL_PROXY: other.url };
        const { logins } = await call(env).finally(() =>
          [upper, other].map((each) => each.close()),
        );
        expect([logins, upper.seen[0], other.seen]).toEqual([
          ['Bearer t'],
          'CONNECT cluster.test:443',
          [],
        ]);
      }),
    );

    const oidc = (host, more = {}) => ({
      'auth-provider': {
        name: 'oidc',
        config: {
          'idp-issuer-url': `https://${host}/idp/`,
          'idp-certificate-authority-data': btoa(authority.cert),
          'client-id': 'cli',
          'id-token': EXPIRED,
          'refresh-token': 'planted',
          ...more,
        },
      },
    });
    const savedIn = (file) =>
      parse(readFileSync(file, 'utf8')).users.find(({ name }) => name === 'me').user[
        'auth-provider'
      ].config;
    const rotate = () => [200, { access_token: 'a', id_token: FRESH, refresh_token: 'next' }];
    const grant = { grant_type: 'refresh_token', refresh_token: 'planted' };

    /** The user's fields are behind a YAML alias. */
    const aliased = (config) => stringify({ preferences: { x: config.users[1].user }, ...config });

    test.concurrent.each([
      ['YAML', stringify],
      ['JSON', JSON.stringify],
      ['YAML with aliases', aliased],
    ])('refreshes an expired OIDC token once, and saves the tokens in %s', (_title, format) =>
      withServer(async ({ port, folder, file, write, call, grants }) => {
        write(oidc(`127.0.0.1:${port}`, { 'client-secret': 's/1' }), undefined, format);
        for (let i = 0; i < 2; i++) expect((await call()).logins).toEqual([`Bearer ${FRESH}`]);
        expect(grants).toEqual([{ ...grant, basic: 'cli:s%2F1' }]);
        expect(savedIn(file)).toMatchObject({
          'id-token': FRESH,
          'refresh-token': 'next',
          'client-id': 'cli',
        });
        expect([readdirSync(folder), statSync(file).mode & 0o777]).toEqual([['config'], 0o600]);
      }, rotate),
    );

    test.concurrent(
      'refreshes through a proxy, for a public client, and keeps a refresh token that is not replaced',
      () =>
        withServer(
          async ({ port, file, write, call, grants }) => {
            const proxy = await startProxy(port);
            write(oidc('issuer.test', { 'id-token': undefined }));
            const { logins } = await call({ HTTPS_PROXY: proxy.url }).finally(proxy.close);
            expect([logins, grants.at(-1)]).toEqual([
              [`Bearer ${FRESH}`],
              { ...grant, client_id: 'cli' },
            ]);
            expect(savedIn(file)['refresh-token']).toBe('planted');
          },
          ({ basic }) =>
            basic
              ? [401, { error: 'invalid_client' }]
              : [200, { access_token: 'a', id_token: FRESH }],
        ),
    );

    test.concurrent('asks the issuer nothing for a valid token, or beside a fixed one', () =>
      withServer(async ({ port, write, call, grants }) => {
        write(oidc(`127.0.0.1:${port}`, { 'id-token': VALID }));
        expect((await call()).logins).toEqual([`Bearer ${VALID}`]);
        write({ ...oidc(`127.0.0.1:${port}`), token: 'fixed' });
        expect([(await call()).logins, grants]).toEqual([['Bearer fixed'], []]);
      }, rotate),
    );

    test.concurrent('stops with the cause if a refresh is refused, or cannot be saved', () => {
      const answers = { planted: [400, { error: 'invalid_grant' }], good: rotate() };
      return withServer(
        async ({ port, file, write, call }) => {
          write(oidc(`127.0.0.1:${port}`));
          const refused = await call();
          expect(refused).toEqual({ logins: [], stderr: expect.stringContaining('invalid_grant') });
          expect(refused.stderr).not.toContain('planted');
          write(oidc(`127.0.0.1:${port}`, { 'refresh-token': 'good' }));
          writeFileSync(`${file}.lock`, '');
          expect(await call()).toEqual({
            logins: [],
            stderr: expect.stringContaining('config.lock'),
          });
          expect(savedIn(file)['id-token']).toBe(EXPIRED);
        },
        (asked) => answers[asked.refresh_token],
      );
    });
  });
});
