// Upgrades that turn features on and off, beside a CA injector that co-owns the webhook's entries.
import { cpSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { createAuthority } from '../../dev/cluster/pki.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { setCaBundle, webhookConfigurationPath } from '../../src/kube/webhook-configuration.js';
import { CHART, EVERYTHING } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { copyEarlierManifests } from '../support/earlier-release.js';
import { needs } from '../support/needs.js';
import { addLooseCrds, injectCa, Release } from '../support/release.js';

const pick = (...names) => Object.fromEntries(names.map((name) => [name, EVERYTHING[name]]));
const PINNING = pick('pinning');

/** Each value that adds or removes an object, a right, a webhook rule, a port or a volume. */
const FEATURES = [
  ...['pinning', 'evict', 'argoRollouts', 'workloadKinds', 'cronJobs', 'csi', 'notify'].map(
    (name) => pick(name),
  ),
  { maxConcurrentRollouts: 2 },
  // One release at a time can own the CRDs. policy-crds.test.ts installs and uninstalls them.
  { policies: true, changes: true, crds: { install: false } },
  pick('watchNamespaces', 'sharedNamespaces', 'compat'),
  pick('hostNetwork', 'webhook'),
  pick('metrics', 'networkPolicy'),
  { key: { existingSecret: 'mine' }, tls: { certManager: { issuerRef: { name: 'mine' } } } },
  { api: { enabled: false }, flowSchema: { enabled: false } },
  { podDisruptionBudget: { enabled: false }, rbac: { create: false } },
];

const RESOURCES = {
  v1: ['services', 'serviceaccounts', 'configmaps'],
  'apps/v1': ['deployments'],
  'policy/v1': ['poddisruptionbudgets'],
  'networking.k8s.io/v1': ['networkpolicies'],
  'rbac.authorization.k8s.io/v1': ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'],
  'flowcontrol.apiserver.k8s.io/v1': ['flowschemas'],
  'admissionregistration.k8s.io/v1': ['mutatingwebhookconfigurations'],
  'cert-manager.io/v1': ['certificates', 'issuers'],
  'monitoring.coreos.com/v1': ['servicemonitors', 'prometheusrules'],
};

needs(
  'control-plane',
  'helm3',
  'helm4',
  'earlier-release',
)('reconfiguring', () => {
  const cluster = useCluster({ controllers: false });
  let earlier, injected, own;

  beforeAll(async () => {
    await addLooseCrds(
      cluster.plane,
      ...['Certificate', 'Issuer'].map((kind) => ['cert-manager.io', 'v1', kind]),
      ...['ServiceMonitor', 'PrometheusRule'].map((kind) => ['monitoring.coreos.com', 'v1', kind]),
    );
    earlier = mkdtempSync(join(cluster.plane.folder, 'earlier-'));
    await copyEarlierManifests(earlier);
    [injected, own] = [(await createAuthority()).cert, (await createAuthority()).cert];
  });

  /** All that is stored for an installation, without metadata and status. */
  async function stored(instance) {
    const query = { labelSelector: `app.kubernetes.io/instance=${instance}` };
    const lists = Object.entries(RESOURCES).flatMap(([apiVersion, resources]) =>
      resources.map(async (resource) => {
        const path = resourcePath(apiVersion, resource);
        const { items } = await cluster.plane.client.list(path, { query });
        return items.map((item) => [
          [resource, item.metadata.namespace, item.metadata.name].join('/'),
          { ...item, metadata: undefined, status: undefined },
        ]);
      }),
    );
    return Object.fromEntries((await Promise.all(lists)).flat());
  }

  const registration = (name) => cluster.plane.client.get(webhookConfigurationPath(name));
  const takesPods = async (name) =>
    (await registration(name)).webhooks.some(({ rules }) => rules?.[0].resources.includes('pods'));
  const bundles = async (name) =>
    (await registration(name)).webhooks.map(({ clientConfig }) => atob(clientConfig.caBundle));

  /** A Helm release with a name of its own. The injector acts after each command. */
  async function newRelease(tool) {
    const release = new Release(cluster.plane, undefined, tool);
    await release.createNamespace();
    const name = `confighash-${release.namespace}`;
    const helm = async (args, input?) => {
      await release.helm(args, input);
      await injectCa(cluster.plane, name, injected);
    };
    return {
      name,
      upgrade: (values, flags = [], chart = CHART) =>
        helm(['upgrade', '--install', name, chart, '-f-', ...flags], JSON.stringify(values)),
      rollback: (revision, flags = []) => helm(['rollback', name, String(revision), ...flags]),
    };
  }

  describe.each(['helm3', 'helm4'])('with %s', (tool) => {
    /** Helm 3 patches, so it meets no conflict and has neither flag. */
    const inHelm4 = (flag) => (tool === 'helm4' ? [flag] : []);

    test.concurrent('each feature turns on, and off again without a trace', async () => {
      const { name, upgrade } = await newRelease(tool);
      await upgrade({});
      const defaults = await stored(name);
      // Each upgrade also turns off the feature before it.
      for (const values of FEATURES) {
        await upgrade(values);
        expect(await stored(name)).not.toEqual(defaults);
        expect(await takesPods(name)).toBe('pinning' in values);
      }
      await upgrade({}, ['--reset-values']);
      expect(await stored(name)).toEqual(defaults);
    });

    test.concurrent('the earlier chart upgrades, and a rollback turns pinning off', async () => {
      const { name, upgrade, rollback } = await newRelease(tool);
      await upgrade({}, [], join(earlier, CHART));
      await upgrade(PINNING, [], join(earlier, CHART));
      await upgrade({ pinning: [] });
      expect(await takesPods(name)).toBe(false);
      const defaults = await stored(name);
      await upgrade(PINNING);
      expect(await takesPods(name)).toBe(true);
      await rollback(3);
      expect(await stored(name)).toEqual(defaults);

      // The earlier chart has one entry without pinning.
      await rollback(1, inHelm4('--server-side=false'));
      expect(await bundles(name)).toEqual([injected]);
      await upgrade({ pinning: [] }, inHelm4('--server-side=true'));
      expect(await stored(name)).toEqual(defaults);
    });

    test.concurrent('every TLS mode changes to every other', async () => {
      const { name, upgrade } = await newRelease(tool);
      const existingSecret = { name: 'serving', caBundle: own };
      const modes = {
        certManager: async () => {
          await upgrade({ tls: { mode: 'certManager' } });
          for (const bundle of await bundles(name)) expect(bundle).toContain(injected);
        },
        existingSecret: async () => {
          const tls = { mode: 'existingSecret', existingSecret };
          await upgrade({ tls }, inHelm4('--force-conflicts'));
          expect(await bundles(name)).toEqual([own, own]);
        },
        selfManaged: async () => {
          await upgrade({ tls: { mode: 'selfManaged' } });
          const { cert } = await createAuthority();
          await setCaBundle(cluster.plane.client, await registration(name), cert);
          expect(await bundles(name)).toEqual([cert, cert]);
        },
      };
      const [a, b, c] = Object.values(modes);
      for (const change of [a, b, c, a, c, b, a]) await change();
    });
  });

  test.concurrent(
    'kubectl apply --server-side -k upgrades, and turns each component on and off',
    async () => {
      const { plane } = cluster;
      const present = mkdtempSync(join(plane.folder, 'present-'));
      for (const each of ['certs', 'deploy'])
        cpSync(each, join(present, each), { recursive: true });
      async function apply(root, feature?) {
        const file = join(root, 'deploy/kustomization.yaml');
        const text = readFileSync(file, 'utf8');
        writeFileSync(file, text.replace(`# - features/${feature}\n`, `- features/${feature}\n`));
        await plane.kubectl(['apply', '--server-side', '-k', join(root, 'deploy')]);
        writeFileSync(file, text);
        await injectCa(plane, 'confighash', injected);
        expect(await takesPods('confighash')).toBe(feature === 'pinning');
        return stored('confighash');
      }
      await apply(earlier, 'pinning');
      const defaults = await apply(present);
      for (const feature of readdirSync('deploy/features'))
        expect(await apply(present, feature)).not.toEqual(defaults);
      // kubectl prunes nothing, and two features have objects of their own.
      for (const file of ['policies/roles.yaml', 'changes/role.yaml'])
        await plane.kubectl(['delete', '-f', `deploy/features/${file}`]);
      expect(await apply(present)).toEqual(defaults);
    },
  );
});
