import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { createAuthority } from '../../dev/cluster/pki.js';
import { useCluster } from '../support/cluster.js';
import { startHoldingProxy } from '../support/holding-proxy.js';
import { needs } from '../support/needs.js';

// The bundle leaves out parts of the Kubernetes client, so each way to connect is tried on it.
needs('control-plane')('the built command', () => {
  const cluster = useCluster({ controllers: false });

  async function expectConnects(edit, format = JSON.stringify) {
    const { plane } = cluster;
    const config = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
    edit({ server: config.clusters[0].cluster, entry: config.users[0] });
    const args = ['diff', '--kubeconfig', plane.write('edited', format(config)), '-f', '-'];
    const input = '{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}';
    expect(await cluster.confighash(args, { input })).toEqual({
      code: 0,
      stdout: expect.stringContaining('1 synced'),
      stderr: '',
    });
  }

  test('reads a kubeconfig in YAML with a BOM and CRLF', () =>
    expectConnects(
      () => {},
      (config) => `\ufeff${stringify(config).replaceAll('\n', '\r\n')}`,
    ));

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

  const proxies = {
    http: (tunnel) =>
      createHttpServer().on('connect', (_request, socket) =>
        tunnel(socket, 'HTTP/1.1 200 OK\r\n\r\n'),
      ),
    socks5: (tunnel) =>
      createServer(async (socket) => {
        await once(socket, 'data');
        socket.write(Buffer.from([5, 0]));
        await once(socket, 'data');
        tunnel(socket, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      }),
  };

  test.each(Object.keys(proxies))('goes through a proxy-url of scheme %s', async (scheme) => {
    const sockets = [];
    const proxy = proxies[scheme]((socket, accepted) => {
      const upstream = connect(cluster.plane.ports.api, '127.0.0.1');
      for (const each of [socket, upstream]) sockets.push(each.on('error', () => {}));
      socket.write(accepted);
      socket.pipe(upstream).pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    try {
      const url = `${scheme}://127.0.0.1:${proxy.address().port}`;
      await expectConnects(({ server }) => (server['proxy-url'] = url));
      expect(sockets).not.toHaveLength(0);
    } finally {
      proxy.close();
      for (const socket of sockets) socket.destroy();
    }
  });
});
