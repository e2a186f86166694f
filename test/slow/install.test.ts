import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:https';
import { json } from 'node:stream/consumers';
import { beforeAll, expect, test } from '@jest/globals';
import { createAuthority } from '../../dev/cluster/pki.js';
import { run, waitFor } from '../../dev/cluster/process.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { EVERYTHING, kustomize, objectsIn, render } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eachKind, reading, secret, stampOf } from '../support/objects.js';
import { addCertManagerCrds, addLooseCrds, Release, useReleases } from '../support/release.js';

const SELF_MANAGED = { tls: { mode: 'selfManaged' } };
const FLAGS = ['--api-versions=cert-manager.io/v1', '--no-hooks'];
const DRY_RUN = ['create', '--dry-run=server', '--validate=strict', '-f-'];
const apps = eachKind('web', reading('secret/db'));
const MONITORING = ['ServiceMonitor', 'PrometheusRule'].map((kind) => [
  'monitoring.coreos.com',
  'v1',
  kind,
]);

/** Workloads are stamped as they are created, and roll once for a change. */
async function expectItWorks(release, scene) {
  await release.reachable(scene);
  await scene.put(secret('db', { p: '1' }), ...apps);
  for (const app of apps) expect(stampOf(await scene.get(app))).toBeDefined();
  await scene.put(secret('db', { p: '2' }));
  for (const app of apps) await scene.event(app, 'ConfigChanged');
  await scene.settled();
  expect(await scene.rolls(apps)).toEqual([1, 1, 1]);
  for (const { daemon } of release.pods.running) expect(daemon.output()).not.toMatch(/forbidden/);
}

/** Whether a ServiceAccount may do what `kubectl auth can-i` would be asked. */
async function may({ plane, namespace: own }, question) {
  const [verb, target, namespace] = question.split(' ');
  const [, resource, group = '', name] = /^(\w+)(?:\.([^/]+))?(?:\/(.+))?$/.exec(target);
  const resourceAttributes = { verb, resource, group, name, namespace };
  const body = { spec: { user: `system:serviceaccount:${own}:confighash`, resourceAttributes } };
  const path = resourcePath('authorization.k8s.io/v1', 'subjectaccessreviews');
  return (await plane.client.request('POST', path, { body })).status.allowed;
}

async function expectRights(release, expected) {
  const answers = Object.keys(expected).map(async (each) => [each, await may(release, each)]);
  expect(Object.fromEntries(await Promise.all(answers))).toEqual(expected);
}

needs(
  'control-plane',
  'helm3',
  'helm4',
)('installing', () => {
  const cluster = useCluster();
  const newRelease = useReleases(cluster);

  test('without cert-manager, the default mode says what to do and installs nothing', async () => {
    const release = await newRelease();
    await expect(release.apply({})).rejects.toThrow(/cert-manager's CRDs are not in this cluster/);
    expect(await release.registration()).toBeUndefined();
  });

  test.each(['helm3', 'helm4'])(
    '%s: self-managed TLS works, and upgrade, uninstall and reinstall roll nothing',
    async (tool) => {
      const [release, scene] = [await newRelease(tool), await cluster.scene()];
      const { stdout } = await release.install(SELF_MANAGED);
      expect(stdout).toContain('kubectl label namespace NAMESPACE confighash.dev/enabled=true');
      expect(release.pods.running).toHaveLength(2);
      await expectItWorks(release, scene);
      const lasting = async () => ({
        key: await release.secretData('confighash-key'),
        tls: await release.secretData('confighash-managed-tls'),
      });
      const before = await lasting();
      expect(before.key.key).toHaveLength(44);

      const old = release.pods.running;
      await release.apply({ ...SELF_MANAGED, logLevel: 'debug', commonLabels: { a: 'b' } });
      const { webhooks } = await release.registration();
      expect(webhooks[0].clientConfig.caBundle).toBe(before.tls['ca.crt']);
      const exits = old.map(({ daemon }) => daemon.exited);
      await release.run();
      expect(await Promise.all(exits)).toEqual([0, 0]);
      await scene.settled();

      await release.uninstall();
      expect(await release.registration()).toBeUndefined();
      await waitFor('the pods to go', async () => (await release.pods.list()).length === 0);
      await scene.put(...apps);
      await release.install(SELF_MANAGED);
      await release.reachable(scene);
      await scene.settled();
      expect(await lasting()).toEqual(before);
      expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
      await scene.enable(false);
    },
    400_000,
  );

  test('it writes no Secret but its own, only patches workloads, and its test pod can fail', async () => {
    const release = await newRelease();
    const own = release.namespace;
    await release.install({ ...SELF_MANAGED, replicaCount: 1 });
    const registrations = 'mutatingwebhookconfigurations.admissionregistration.k8s.io';
    await expectRights(release, {
      'list secrets': true,
      [`patch secrets/confighash-key ${own}`]: true,
      [`patch secrets/other ${own}`]: false,
      [`create secrets ${own}`]: false,
      [`delete secrets/confighash-key ${own}`]: false,
      'patch secrets/confighash-key default': false,
      'patch configmaps default': false,
      'patch deployments.apps default': true,
      'create deployments.apps default': false,
      'update deployments.apps default': false,
      'delete deployments.apps default': false,
      'list pods default': false,
      [`patch ${registrations}/confighash`]: true,
      [`patch ${registrations}/other`]: false,
      'create tokenreviews.authentication.k8s.io': true,
    });

    const [pod] = objectsIn((await release.helm(['get', 'hooks', 'confighash'])).stdout);
    await release.kubectl(['create', '--dry-run=server', '-f-'], pod);
    const args = pod.spec.containers[0].command
      .slice(1)
      .map((arg) => arg.replace(`confighash.${own}.svc`, release.address));
    expect((await run(process.execPath, args)).code).toBe(0);
    await release.pods.stop(release.pods.running[0]);
    expect((await run(process.execPath, args)).code).toBeGreaterThan(0);
  });

  test('a caller with the viewer role gets hashes through the Service', async () => {
    const [release, scene] = [await newRelease(), await cluster.scene({ enabled: false })];
    const { namespace } = scene;
    await release.install({
      ...SELF_MANAGED,
      replicaCount: 1,
      watchNamespaces: [namespace],
      api: { audiences: ['hashes'] },
    });
    await scene.put(secret('db', { p: '1' }));
    for (const name of ['viewer', 'stranger'])
      await scene.kubectl(['create', 'serviceaccount', name]);
    const binding = ['--clusterrole=confighash-viewer', `--serviceaccount=${namespace}:viewer`];
    await scene.kubectl(['create', 'rolebinding', 'viewer', ...binding]);
    const ca = atob((await release.secretData('confighash-managed-tls'))['ca.crt']);
    const ask = async (account, audiences?) => {
      const token = await cluster.plane.tokenFor(namespace, account, audiences);
      const sent = get(`https://${release.address}:8443/v1/namespaces/${namespace}/secrets/db`, {
        ca,
        servername: `confighash.${release.namespace}.svc`,
        headers: { authorization: `Bearer ${token}` },
        agent: false,
      });
      return json((await once(sent, 'response'))[0]);
    };
    expect(await ask('viewer', ['hashes'])).toMatchObject({
      name: 'db',
      configHash: expect.any(String),
    });
    expect(await ask('stranger', ['hashes'])).toMatchObject({ code: 403 });
    expect(await ask('viewer')).toMatchObject({ code: 401 });
  });

  test('with watchNamespaces, an existing key and an existing certificate, it reads only there', async () => {
    const release = await newRelease('helm4');
    const [inside, outside] = [await cluster.scene(), await cluster.scene()];
    const shared = await cluster.scene({ enabled: false });
    const authority = await createAuthority();
    await release.putTlsSecret('serving', authority);
    await release.kubectl(['create', '-f-'], secret('mine', { key: randomBytes(32) }));
    await release.install({
      watchNamespaces: [inside.namespace],
      sharedNamespaces: [shared.namespace],
      compat: ['wave'],
      api: { enabled: false },
      key: { existingSecret: 'mine' },
      tls: {
        mode: 'existingSecret',
        existingSecret: { name: 'serving', caBundle: authority.cert },
      },
    });
    await expectItWorks(release, inside);
    expect(await release.probe(outside)).toBeUndefined();
    expect(await release.secretData('confighash-key')).toBeUndefined();
    await expectRights(release, {
      [`list secrets ${inside.namespace}`]: true,
      [`list secrets ${shared.namespace}`]: true,
      [`get secrets/db ${outside.namespace}`]: false,
      [`list secrets ${release.namespace}`]: false,
      [`patch secrets/mine ${release.namespace}`]: false,
      [`patch deployments.apps ${shared.namespace}`]: false,
      'list secrets': false,
      'create tokenreviews.authentication.k8s.io': false,
      'patch mutatingwebhookconfigurations.admissionregistration.k8s.io/confighash': false,
    });
  });

  test('with failurePolicy Fail and no pod, only enabled namespaces are blocked, never its own', async () => {
    const [release, enabled] = [await newRelease(), await cluster.scene()];
    await release.apply({ ...SELF_MANAGED, webhook: { failurePolicy: 'Fail' } });
    await release.pods.expose();
    const spared = [release.namespace, 'kube-system'];
    await release.kubectl(['label', 'namespace', ...spared, 'confighash.dev/enabled=true']);
    const refusal = () => release.probe(enabled).catch((error) => error.message);
    expect(await waitFor('a refusal', refusal)).toContain('failed calling webhook');
    for (const namespace of [...spared, 'default']) {
      await expect(release.probe({ namespace })).resolves.toBeUndefined();
    }
  });
});

needs('control-plane', 'helm4')('installing beside cert-manager', () => {
  const cluster = useCluster();
  const newRelease = useReleases(cluster);
  beforeAll(() =>
    addLooseCrds(
      cluster.plane,
      ...['Certificate', 'Issuer'].map((kind) => ['cert-manager.io', 'v1', kind]),
      ...MONITORING,
    ),
  );

  test('the default mode works, and an upgrade keeps the injected CA', async () => {
    const [release, scene] = [await newRelease('helm4'), await cluster.scene()];
    await release.apply({});
    await release.issue();
    await release.run();
    await expectItWorks(release, scene);
    await release.apply({ webhook: { timeoutSeconds: 29 } });
    const { 'ca.crt': ca } = await release.secretData('confighash-tls');
    expect((await release.registration()).webhooks[0].clientConfig.caBundle).toBe(ca);
  });

  test('the API server accepts every optional object and field', async () => {
    const objects = await render(EVERYTHING, { namespace: 'default', tool: 'helm4', flags: FLAGS });
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
    const { stdout } = await cluster.plane.kubectl(DRY_RUN, { input });
    expect(stdout.trim().split('\n')).toHaveLength(objects.length);
  });

  test('one kubectl apply -k installs it, and deleting by label keeps the key and rolls nothing', async () => {
    const { plane } = cluster;
    const [release, scene] = [new Release(plane, 'confighash-system'), await cluster.scene()];
    try {
      expect((await plane.kubectl(['apply', '-k', 'deploy'])).stderr).toBe('');
      await release.issue();
      await release.run();
      await expectItWorks(release, scene);
      await plane.kubectl(['apply', '-k', 'deploy']);
      expect((await release.registration()).webhooks[0].clientConfig.caBundle).toBeDefined();
      await plane.kubectl(['delete', '-k', 'deploy', '-l', 'app.kubernetes.io/name=confighash']);
    } finally {
      await release.pods.close();
    }
    expect(await release.registration()).toBeUndefined();
    const { stdout } = await plane.kubectl(['get', 'ns/confighash-system', '-ojson']);
    expect(JSON.parse(stdout).status.phase).toBe('Active');
    expect(await release.secretData('confighash-key')).toBeDefined();
    expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
  });
});

needs(
  'control-plane',
  'helm3',
  'kustomize',
  'corpus',
)("cert-manager's own CRDs", () => {
  const cluster = useCluster({ controllers: false });

  test('accept the objects of the chart and of certs/, and would refuse a misspelt one', async () => {
    const { plane } = cluster;
    await addCertManagerCrds(plane);
    await plane.kubectl(['create', 'namespace', 'confighash-system']);
    const issuerRef = { name: 'company', kind: 'ClusterIssuer', group: 'cert-manager.io' };
    const items = [
      await kustomize('certs'),
      await render(),
      await render({ tls: { certManager: { issuerRef } } }),
    ]
      .flat()
      .filter(({ apiVersion }) => apiVersion === 'cert-manager.io/v1');
    const create = (list) =>
      plane.kubectl(DRY_RUN, {
        input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: list }),
      });
    expect((await create(items)).stdout.trim().split('\n')).toHaveLength(9);
    const misspelt = { ...items[0], spec: { ...items[0].spec, dnsName: 'a' } };
    await expect(create([misspelt])).rejects.toThrow(/unknown field "(spec.)?dnsName"/);
  });
});
