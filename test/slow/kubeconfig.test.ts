import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { createAuthority } from '../../dev/cluster/pki.js';
import { useCluster } from '../support/cluster.js';
import { startHoldingProxy } from '../support/holding-proxy.js';
import { needs } from '../support/needs.js';
import { startProxy } from '../support/proxies.js';

// The bundle leaves out parts of the Kubernetes client, so each way to connect is tried on it.
needs('control-plane')('the built command', () => {
  const cluster = useCluster({ controllers: false });

  async function connectWith(edit, { format = JSON.stringify, env = {} } = {}) {
    const { plane } = cluster;
    const config = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
    edit({ server: config.clusters[0].cluster, entry: config.users[0] });
    const args = ['diff', '--kubeconfig', plane.write('edited', format(config)), '-f', '-'];
    const input = '{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}';
    return cluster.confighash(args, { input, env });
  }

  async function expectConnects(edit, { stderr = '', ...options } = {}) {
    expect(await connectWith(edit, options)).toEqual({
      code: 0,
      stdout: expect.stringContaining('1 synced'),
      stderr,
    });
  }

  test('reads a kubeconfig in YAML with a BOM and CRLF', () =>
    expectConnects(() => {}, {
      format: (config) => `\ufeff${stringify(config).replaceAll('\n', '\r\n')}`,
    }));

  test('trusts an intermediate certificate as the CA, as kubectl does (C2a)', async () => {
    const authority = await createAuthority({ isIntermediate: true });
    const proxy = await startHoldingProxy(cluster.plane, authority);
    const via = { server: proxy.url, 'certificate-authority-data': btoa(authority.cert) };
    await expectConnects(({ server }) => Object.assign(server, via)).finally(proxy.close);
  });

  test('takes a token from a file beside the kubeconfig', () =>
    expectConnects(({ entry }) => {
      cluster.plane.write('token', `${entry.user.token}\n`);
      entry.user = { tokenFile: 'token' };
    }));

  test('takes a token from an exec plugin', () =>
    expectConnects(({ entry }) => {
      const apiVersion = 'client.authentication.k8s.io/v1';
      const credential = { apiVersion, kind: 'ExecCredential', status: entry.user };
      entry.user = { exec: { apiVersion, command: 'echo', args: [JSON.stringify(credential)] } };
    }));

  /** A plugin that runs a script, in which `answer TOKEN` prints a credential and `$GOOD` is a valid token. */
  const plugin =
    (script, more = {}) =>
    ({ entry }) => {
      const apiVersion = 'client.authentication.k8s.io/v1';
      const answer = `answer() { echo '{"status": {"token": "'$1'", "expirationTimestamp": "2100-01-01T00:00:00Z"}}'; }`;
      const env = [{ name: 'GOOD', value: entry.user.token }];
      entry.user = {
        exec: { apiVersion, command: 'sh', args: ['-c', `${answer}; ${script}`], env, ...more },
      };
    };

  test("shows a plugin's messages, and tells it of the cluster (11a, 11b)", async () => {
    const { code, stderr } = await connectWith(
      plugin('echo "$KUBERNETES_EXEC_INFO" >&2; answer $GOOD', { provideClusterInfo: true }),
    );
    expect([code, JSON.parse(stderr)]).toMatchObject([
      0,
      {
        kind: 'ExecCredential',
        spec: { interactive: false, cluster: { server: expect.stringMatching(/^https:/) } },
      },
    ]);
  });

  test("gives a missing plugin's hint, and never quotes what a plugin printed (11c)", async () => {
    const absent = await connectWith(
      plugin('', { command: 'no-such-plugin', installHint: 'Get it\nfrom your admin.' }),
    );
    expect(absent).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/no-such-plugin is not installed: Get it from your admin.\n$/),
    });
    expect(await connectWith(plugin('echo $GOOD'))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/printed no ExecCredential[a-z ]*\n$/),
    });
  });

  test('runs a plugin again when its token is refused (11d)', () =>
    expectConnects(
      plugin(`mkdir ${cluster.plane.folder}/asked 2>/dev/null && answer revoked || answer $GOOD`),
    ));

  test('acts as the groups that the kubeconfig names (11f)', async () => {
    const as =
      (groups) =>
      ({ entry }) =>
        Object.assign(entry.user, { as: 'guest', 'as-groups': groups });
    expect(await connectWith(as(['other']))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('"guest" cannot get'),
    });
    await expectConnects(as(['other', 'system:masters']));
  });

  test('works through kubectl proxy (11g)', async () => {
    const { plane } = cluster;
    const port = await freePort();
    const proxy = plane.spawn(
      'proxy',
      plane.binaries.kubectl,
      ['proxy', `--port=${port}`],
      plane.env,
    );
    await waitFor('the proxy', () => fetch(`http://127.0.0.1:${port}/version`));
    await expectConnects(({ server }) => (server.server = `http://127.0.0.1:${port}`)).finally(() =>
      proxy.stop(),
    );
  });

  test('trusts SSL_CERT_FILE where the kubeconfig has no CA (11h)', async () => {
    const withoutCa = ({ server }) => delete server['certificate-authority-data'];
    expect(await connectWith(withoutCa)).toMatchObject({ code: 2 });
    await expectConnects(withoutCa, {
      env: { SSL_CERT_FILE: cluster.plane.write('roots.pem', cluster.plane.authority.cert) },
    });
  });

  test.each(['http', 'socks5'])(
    'goes through a proxy-url or HTTPS_PROXY of scheme %s (11e)',
    async (scheme) => {
      const { url, seen, close } = await startProxy(cluster.plane.ports.api, scheme);
      try {
        await expectConnects(({ server }) => (server['proxy-url'] = url));
        expect(seen).not.toHaveLength(0);
        // Only the proxy knows this name.
        const named = ({ server }) =>
          Object.assign(server, { server: 'https://cluster.test', 'tls-server-name': 'localhost' });
        await expectConnects(named, { env: { HTTPS_PROXY: url, https_proxy: url } });
      } finally {
        close();
      }
    },
  );
});
