import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { expect, test } from '@jest/globals';
import { createAuthority } from '../../dev/cluster/pki.js';
import { waitFor } from '../../dev/cluster/process.js';
import { certificatesIn } from '../../src/support/pem.js';
import { setCaBundle } from '../../src/kube/webhook-configuration.js';
import { sleep } from '../../src/support/time.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { base64, configMap, reading, workload } from '../support/objects.js';
import { useReleases } from '../support/release.js';
import { reviewOf } from '../support/reviews.js';

const EXPIRY = 'confighash_certificate_expiry_timestamp_seconds';
const serialOf = (pem) => new X509Certificate(pem).serialNumber;

/** How a client reaches a replica's port, with the checks that the API server makes. */
const clientOf = (release, replica, ca, port = 'webhook') => ({
  host: replica.address,
  port: replica.portOf(port),
  servername: `confighash.${release.namespace}.svc`,
  ca,
});

/** The serial number of what a replica serves. It throws if `ca` doesn't verify that. */
async function served(...args) {
  const socket = connect(clientOf(...args));
  await once(socket, 'secureConnect');
  const { serialNumber } = socket.getPeerCertificate();
  socket.destroy();
  return serialNumber;
}

/** Repeats each action until the returned function is called, which gives the tally. */
function underLoad(...actions) {
  const tally = { done: 0, failures: [] };
  let running = true;
  const loops = actions.map(async (action) => {
    while (running) {
      await action().then(
        () => tally.done++,
        (error) => tally.failures.push(error.message),
      );
      await sleep(20);
    }
  });
  return async () => {
    running = false;
    await Promise.all(loops);
    return tally;
  };
}

const admission = (release, scene) => async () => {
  if (!(await release.probe(scene))) throw new Error('not stamped');
};

needs('control-plane', 'helm3')('TLS', () => {
  const cluster = useCluster();
  const newRelease = useReleases(cluster);
  const strict = { failurePolicy: 'Fail' };

  async function withExistingSecret(release, values = {}) {
    const authority = await createAuthority();
    const cert = await release.putTlsSecret('serving', authority);
    const existingSecret = { name: 'serving', caBundle: authority.cert };
    const all = { tls: { mode: 'existingSecret', existingSecret }, webhook: strict, ...values };
    await release.install(all);
    return { authority, cert, values: all };
  }

  test('rotating the Secret, and then the pods, fails no admission', async () => {
    const [release, scene] = [await newRelease(), await cluster.scene()];
    const { authority, values } = await withExistingSecret(release, { shutdownDelay: '2s' });
    await release.reachable(scene);
    const stop = underLoad(...[1, 2, 3].map(() => admission(release, scene)));
    // The API server keeps its connections, so these make the new handshakes.
    const stopHandshakes = underLoad(
      ...release.pods.running.map((each) => () => served(release, each, authority.cert)),
    );
    for (const days of [30, 60, 120]) {
      const cert = await release.putTlsSecret('serving', authority, { days });
      await release.pods.remount();
      for (const replica of release.pods.running) {
        const isNew = async (port) =>
          (await served(release, replica, authority.cert, port)) === serialOf(cert);
        await waitFor('the new pair', async () => (await isNew('webhook')) && isNew('api'));
        expect(await replica.metric(EXPIRY)).toBe(
          Date.parse(new X509Certificate(cert).validTo) / 1000,
        );
      }
    }
    expect((await stopHandshakes()).failures).toEqual([]);
    await release.apply({ ...values, logLevel: 'debug' });
    await release.run();
    const { done, failures } = await stop();
    expect(failures).toEqual([]);
    expect(done).toBeGreaterThan(20);
  });

  test('an unusable pair is reported, and the last good one stays until there is another', async () => {
    const release = await newRelease();
    const { authority, cert } = await withExistingSecret(release, { replicaCount: 1 });
    const [replica] = release.pods.running;
    const { key } = await authority.issue(['other']);
    const patch = JSON.stringify({ data: { 'tls.key': base64(key) } });
    await release.kubectl(['patch', 'secret/serving', '-p', patch]);
    await release.pods.remount();
    await waitFor('the error', () => replica.metric('confighash_certificate_errors_total'));
    expect(await served(release, replica, authority.cert)).toBe(serialOf(cert));
    expect(replica.daemon.output()).toContain('the key does not belong to the certificate');
    expect(replica.daemon.output()).not.toContain(key.split('\n')[1]);

    const good = await release.putTlsSecret('serving', authority);
    await release.pods.remount();
    await waitFor(
      'the good pair',
      async () => (await served(release, replica, authority.cert)) === serialOf(good),
    );
  });

  test('after SIGTERM it is not ready, finishes a request under way, and exits with 0', async () => {
    const [release, scene] = [await newRelease(), await cluster.scene()];
    const { authority } = await withExistingSecret(release, { replicaCount: 1 });
    const [replica] = release.pods.running;
    const web = workload('Deployment', 'web', reading('configmap/app'));
    const body = JSON.stringify(reviewOf(web, scene.namespace));
    const headers = {
      'content-type': 'application/json',
      'content-length': body.length,
      expect: '100-continue',
    };
    const sent = request({
      ...clientOf(release, replica, authority.cert),
      method: 'POST',
      path: '/mutate',
      headers,
    });
    await once(sent, 'continue');

    const exited = release.pods.stop(replica);
    const readyz = `http://${replica.address}:${replica.portOf('metrics')}/readyz`;
    await waitFor('it to be unready', async () => (await fetch(readyz)).status === 503);
    const refused = () =>
      served(release, replica, authority.cert).then(
        () => false,
        ({ code }) => code === 'ECONNREFUSED',
      );
    await waitFor('the port to close', refused);
    const [response] = await once(sent.end(body), 'response');
    expect(response.headers.connection).toBe('close');
    expect(JSON.parse(await text(response)).response.patchType).toBe('JSONPatch');
    expect(await exited).toBe(0);
  });

  test('a client CA closes the webhook port, and not the hash API, to all other clients', async () => {
    const release = await newRelease();
    const [clients, strangers] = [await createAuthority(), await createAuthority()];
    await release.kubectl(['create', '-f-'], configMap('clients', { 'ca.crt': clients.cert }));
    const values = { replicaCount: 1, webhook: { clientCaConfigMap: 'clients' } };
    const { authority } = await withExistingSecret(release, values);
    const [replica] = release.pods.running;
    const answers = (port, pair = {}) => {
      const sent = request({
        ...clientOf(release, replica, authority.cert, port),
        ...pair,
        agent: false,
      });
      return once(sent.end(), 'response').then(
        ([response]) => Boolean(response.resume()),
        () => false,
      );
    };
    const [known, stranger] = [await clients.issue(['api']), await strangers.issue(['api'])];
    const all = async () => [
      await answers('webhook', known),
      await answers('webhook', stranger),
      await answers('webhook'),
      await answers('api'),
    ];
    expect(await all()).toEqual([true, false, false, true]);

    const cert = await release.putTlsSecret('serving', authority);
    await release.pods.remount();
    await waitFor(
      'the new pair',
      async () => (await served(release, replica, authority.cert, 'api')) === serialOf(cert),
    );
    expect(await all()).toEqual([true, false, false, true]);

    // C2b
    await release.kubectl(['replace', '-f-'], configMap('clients', { 'ca.crt': strangers.cert }));
    await release.pods.remount();
    await waitFor('the new CA', () => answers('webhook', stranger));
    expect(await all()).toEqual([false, true, false, true]);
  });

  const stored = async (release) => {
    const data = await release.secretData('confighash-managed-tls');
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
  };
  const caBundle = async (release) =>
    atob((await release.registration()).webhooks[0].clientConfig.caBundle);

  /** Waits until every replica serves the stored pair under the registered CA, and returns it. */
  const agreed = (release) =>
    waitFor('the replicas to agree', async () => {
      const [state, ca] = [await stored(release), await caBundle(release)];
      const serials = await Promise.all(
        release.pods.running.map((each) => served(release, each, ca)),
      );
      return serials.every((serial) => serial === serialOf(state['tls.crt'])) && state;
    });

  test('replicas renew their own CA and certificate, with an overlap, and fail no admission', async () => {
    const [release, scene] = [await newRelease(), await cluster.scene()];
    const tls = { mode: 'selfManaged', selfManaged: { duration: '60s' } };
    await release.install({ tls, webhook: strict });
    await release.reachable(scene);
    const first = await agreed(release);
    const stop = underLoad(
      admission(release, scene),
      admission(release, scene),
      ...release.pods.running.map(
        (each) => async () => served(release, each, await caBundle(release)),
      ),
    );
    const isRenewed = async () => (await stored(release))['tls.crt'] !== first['tls.crt'];
    await waitFor('the renewal', isRenewed, 90_000);
    const second = await agreed(release);
    const { done, failures } = await stop();
    expect(failures).toEqual([]);
    expect(done).toBeGreaterThan(20);
    expect(second['ca.crt']).toContain(first['ca.crt']);
    expect(certificatesIn(second['ca.crt'])).toHaveLength(2);
    expect(Object.keys(second).sort()).toEqual(['ca.crt', 'tls.crt', 'tls.key']);
    for (const replica of release.pods.running) {
      expect(await replica.metric('confighash_certificate_errors_total')).toBe(0);
      expect(replica.daemon.output()).not.toContain(second['tls.key'].split('\n')[1]);
    }
  });

  test('they repair the caBundle and a damaged Secret, and a deleted one takes its CA with it', async () => {
    const [release, scene] = [await newRelease(), await cluster.scene()];
    await release.install({ tls: { mode: 'selfManaged' }, webhook: strict });
    const first = await agreed(release);
    await setCaBundle(
      cluster.plane.client,
      await release.registration(),
      (await createAuthority()).cert,
    );
    expect(await agreed(release)).toEqual(first);

    const patch = JSON.stringify({ data: { 'tls.key': base64('damaged') } });
    await release.kubectl(['patch', 'secret/confighash-managed-tls', '-p', patch]);
    await waitFor(
      'a new pair',
      async () => (await stored(release))['tls.crt'] !== first['tls.crt'],
    );
    expect((await agreed(release))['ca.crt']).toContain(first['ca.crt']);

    await release.kubectl(['delete', 'secret/confighash-managed-tls']);
    await agreed(release);
    expect(certificatesIn(await caBundle(release))).toHaveLength(1);
    expect(await caBundle(release)).not.toBe(first['ca.crt']);
    await release.reachable(scene);
  });

  test('flags that cannot work together are named', async () => {
    const { plane } = cluster;
    await plane.kubectl(['create', 'serviceaccount', 'nobody']);
    const nobody = plane.writeKubeconfig('nobody', await plane.tokenFor('default', 'nobody'));
    const managed = ['--tls-managed-secret=tls', '--tls-dns-names=a.svc'];
    const base = [
      'serve',
      `--kubeconfig=${nobody}`,
      '--namespace=default',
      '--host=127.0.0.1',
      '--metrics-port=0',
    ];
    for (const [args, message] of [
      [[], /no certificate; pass .* or --tls-managed-secret/],
      [[managed[0]], /needs --tls-dns-names, such as confighash.default.svc/],
      [[...managed, '--tls-cert-file=a'], /cannot be used with option '--tls-cert-file/],
      [[...managed, '--key-secret=tls'], /must name different Secrets/],
      [[...managed, '--tls-duration=1s'], /from 30s to a year/],
      [['--tls-dns-names=A_b'], /lower-case DNS names/],
      [[`--client-ca-file=${nobody}`], /holds no certificate/],
      [
        managed,
        /missing permissions.*patch secrets\/tls in default.*mutatingwebhookconfigurations/,
      ],
    ]) {
      expect(await cluster.confighash([...base, ...args])).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(message),
      });
    }
  });
});
