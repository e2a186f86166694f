import { X509Certificate } from 'node:crypto';
import { beforeAll, expect, test } from '@jest/globals';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { kustomize } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { installCrdsOf, startProgram } from '../support/neighbours.js';
import { keyOf, secret, workload } from '../support/objects.js';
import { Release, useReleases } from '../support/release.js';

const API = 'cert-manager.io/v1';

/** The controller, the CA injector, and the webhook that says who made each CertificateRequest. */
async function startCertManager(plane) {
  await installCrdsOf(plane, 'cert-manager');
  const common = [`--kubeconfig=${plane.kubeconfig}`, '--metrics-listen-address=0'];
  const port = await freePort();
  const pair = await plane.authority.issue(['127.0.0.1']);
  startProgram(plane, 'cert-manager-webhook', [
    ...common,
    `--secure-port=${port}`,
    `--healthz-port=${await freePort()}`,
    `--tls-cert-file=${plane.write('cert-manager.crt', pair.cert)}`,
    `--tls-private-key-file=${plane.write('cert-manager.key', pair.key)}`,
  ]);
  const rule = { apiGroups: ['cert-manager.io'], apiVersions: ['v1'], operations: ['CREATE'] };
  const registration = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'cert-manager' },
    webhooks: [
      {
        name: 'webhook.cert-manager.io',
        rules: [{ ...rule, resources: ['certificaterequests'] }],
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: {
          url: `https://127.0.0.1:${port}/mutate`,
          caBundle: btoa(plane.authority.cert),
        },
      },
    ],
  };
  await plane.kubectl(['create', '-f-'], { input: JSON.stringify(registration) });
  startProgram(plane, 'cert-manager-cainjector', [...common, '--leader-elect=false']);
  startProgram(plane, 'cert-manager-controller', [
    `--kubeconfig=${plane.kubeconfig}`,
    `--metrics-listen-address=127.0.0.1:${await freePort()}`,
    '--leader-elect=false',
    '--controllers=*,-orders,-challenges,-certificaterequests-issuer-acme',
  ]);
}

needs(
  'control-plane',
  'helm3',
  'helm4',
  'kustomize',
  'cert-manager',
)('beside cert-manager', () => {
  const cluster = useCluster({ own: true });
  const newRelease = useReleases(cluster);
  beforeAll(() => startCertManager(cluster.plane));

  /** Does what `cmctl renew` does, and returns once the Secret has another certificate. */
  async function renew(namespace, name) {
    const kubectl = async (...args) =>
      (await cluster.plane.kubectl(['-n', namespace, ...args])).stdout;
    const stored = JSON.parse(await kubectl('get', 'certificate', name, '-ojson'));
    const read = () => kubectl('get', 'secret', stored.spec.secretName, '-ojsonpath={.data}');
    const before = await read();
    const issuing = {
      ...{ type: 'Issuing', status: 'True', reason: 'ManuallyTriggered' },
      observedGeneration: stored.metadata.generation,
    };
    const patch = JSON.stringify([{ op: 'add', path: '/status/conditions/-', value: issuing }]);
    await kubectl('patch', 'certificate', name, '--subresource=status', '--type=json', '-p', patch);
    await waitFor('the renewal', async () => (await read()) !== before, 90_000);
  }

  const injected = (release) =>
    waitFor(
      'the CA in every entry',
      async () =>
        (await release.registration()).webhooks.every(({ clientConfig }) => clientConfig.caBundle),
      90_000,
    );

  async function installed(tool, values = {}) {
    const [release, scene] = [await newRelease(tool), await cluster.runningScene()];
    await release.install(values);
    await injected(release);
    await release.reachable(scene);
    return { release, scene };
  }

  test("the chart's certificate and CA are renewed, and each is trusted", async () => {
    const { release, scene } = await installed('helm4');
    for (const name of ['confighash-ca', 'confighash']) await renew(release.namespace, name);
    const served = await release.secretData('confighash-tls');
    await waitFor('the new CA', async () => {
      const [{ clientConfig }] = (await release.registration()).webhooks;
      return atob(clientConfig.caBundle).includes(atob(served['ca.crt']));
    });
    // New pods make the API server open new connections, and so check the new certificate.
    await release.kubectl(['rollout', 'restart', 'deploy/confighash']);
    await release.run();
    await release.reachable(scene);
    const expiry = Date.parse(new X509Certificate(atob(served['tls.crt'])).validTo) / 1000;
    for (const replica of release.pods.running)
      expect(await replica.metric('confighash_certificate_expiry_timestamp_seconds')).toBe(expiry);
  });

  test.each(['helm3', 'helm4'])('%s turns pinning on and off, and rolls back', async (tool) => {
    const { release, scene } = await installed(tool);
    for (const values of [{ pinning: ['configmaps'] }, {}, { pinning: ['configmaps'] }]) {
      await release.install(values);
      await injected(release);
    }
    await release.helm(['rollback', 'confighash', '1']);
    await release.run();
    await release.reachable(scene);
    const rules = (await release.registration()).webhooks.flatMap(({ rules = [] }) => rules);
    expect(rules.flatMap(({ resources }) => resources)).not.toContain('pods');
  });

  test('deploy/ is issued and trusted', async () => {
    const release = new Release(cluster.plane, 'confighash-system');
    const objects = await kustomize('deploy');
    await release.kubectl(['apply', '--server-side', '-f-'], ...objects);
    await release.run();
    await injected(release);
    expect(await release.reachable(await cluster.scene())).toBeDefined();
    await release.pods.close();
    await release.kubectl(['delete', '--wait=false', '-f-'], ...objects);
  });

  test("a user's renewal rolls once, and wait follows a changed Certificate", async () => {
    const { scene } = await installed('helm3');
    const issuer = {
      ...{ apiVersion: API, kind: 'Issuer', metadata: { name: 'self' } },
      spec: { selfSigned: {} },
    };
    const certificate = (host, issuerName = 'self') => ({
      ...{ apiVersion: API, kind: 'Certificate', metadata: { name: 'web' } },
      spec: { secretName: 'web-tls', dnsNames: [host], issuerRef: { name: issuerName } },
    });
    const web = workload('Deployment', 'web', { env: [keyOf('secret/web-tls', 'tls.crt')] });
    const waitOn = (object, ...flags) =>
      scene.run('wait', '-f', cluster.plane.write('wait.json', JSON.stringify(object)), ...flags);
    const hostInPod = async () =>
      new X509Certificate(await scene.values('web', ['tls_crt'])).subjectAltName;
    await scene.put(issuer, certificate('one.example'));
    await waitFor('the Secret', () => scene.get(secret('web-tls', {})));
    await scene.deploy(web);

    await renew(scene.namespace, 'web');
    await scene.event(web, 'RolloutComplete');
    await scene.settled();
    expect(await scene.rolls([web])).toEqual([1]);

    await scene.put(certificate('two.example'));
    expect(await waitOn(certificate('two.example'))).toMatchObject({ code: 0 });
    expect(await hostInPod()).toBe('DNS:two.example');

    await scene.put(certificate('three.example', 'absent'));
    expect(await waitOn(certificate('three.example', 'absent'), '--timeout=5s')).toMatchObject({
      code: 1,
    });
  });
});
