import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { createAuthority } from '../../dev/cluster/pki.js';
import { mustRun, waitFor } from '../../dev/cluster/process.js';
import { objectPath, resourcePath } from '../../src/kube/client/paths.js';
import { webhookConfigurationPath } from '../../src/kube/webhook-configuration.js';
import { CHART } from './chart.js';
import { ChartPods } from './chart-pods.js';
import { CORPUS } from './corpus.js';
import { allOf, secret, stampOf, workload } from './objects.js';

/** The webhook's own timeout is generous, so that a loaded machine is not taken for a fault. */
const QUICK = {
  settle: '300ms',
  leaseDuration: '6s',
  shutdownDelay: '500ms',
  webhook: { timeoutSeconds: 30 },
};

let releases = 0;

/** An installation in a namespace of its own that enforces the restricted Pod Security Standard. */
export class Release {
  pods;
  address;

  constructor(
    readonly plane,
    readonly namespace = `own-${++releases}`,
    readonly tool = 'helm3',
  ) {
    this.pods = new ChartPods(plane, namespace);
  }

  async createNamespace() {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const body = { metadata: { name: this.namespace, labels } };
    await this.plane.client.request('POST', resourcePath('v1', 'namespaces'), { body });
  }

  helm(args, input?) {
    const options = { env: this.plane.env, input };
    return mustRun(toolBinary(this.tool), ['-n', this.namespace, ...args], options);
  }

  kubectl(args, ...items) {
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    return this.plane.kubectl(['-n', this.namespace, ...args], { input });
  }

  /** Installs or upgrades the chart. */
  apply(values) {
    const quick = this.plane.write('quick.json', JSON.stringify(QUICK));
    const args = ['upgrade', '--install', 'confighash', CHART, '-f', quick, '-f-'];
    return this.helm(args, JSON.stringify(values));
  }

  /** Runs its pods behind its Service, until the Deployment's rollout is complete. */
  async run() {
    this.address ??= await this.pods.expose();
    await this.pods.run();
  }

  async install(values) {
    const result = await this.apply(values);
    await this.run();
    return result;
  }

  async uninstall() {
    await this.helm(['uninstall', 'confighash', '--ignore-not-found']);
    await this.pods.close();
    this.address = undefined;
  }

  registration() {
    return this.plane.client.get(webhookConfigurationPath('confighash'));
  }

  async secretData(name) {
    return (await this.plane.client.get(objectPath('secret', this.namespace, name)))?.data;
  }

  /** Stores a pair from an authority, for the Service's name unless told otherwise. */
  async putTlsSecret(name, authority, options = {}) {
    const { hosts = [`confighash.${this.namespace}.svc`], days = 90 } = options;
    const { cert, key } = await authority.issue(hosts, days);
    const values = { 'tls.crt': cert, 'tls.key': key, 'ca.crt': authority.cert };
    await this.kubectl(['apply', '-f-'], { ...secret(name, values), type: 'kubernetes.io/tls' });
    return cert;
  }

  /**
   * Stands in for cert-manager: follows the webhook's annotation to a Certificate, and that to its
   * issuers, then writes the Secret and injects the CA. It throws where a reference dangles.
   */
  async issue() {
    const { client } = this.plane;
    const registration = await this.registration();
    const from = registration.metadata.annotations['cert-manager.io/inject-ca-from'];
    const [namespace, name] = from.split('/');
    const path = (...rest) => resourcePath('cert-manager.io/v1', rest[0], namespace, rest[1]);
    const { spec } = await client.request('GET', path('certificates', name));
    const issuer = await client.request('GET', path('issuers', spec.issuerRef.name));
    const root = (await client.list(path('certificates'))).items.find(
      (each) => each.spec.isCA && each.spec.secretName === issuer.spec.ca.secretName,
    );
    const signer = await client.request('GET', path('issuers', root.spec.issuerRef.name));
    if (!signer.spec.selfSigned) throw new Error('the root has no self-signed issuer');
    const authority = await createAuthority();
    await this.putTlsSecret(spec.secretName, authority, { hosts: spec.dnsNames });
    await injectCa(this.plane, 'confighash', authority.cert);
  }

  /** The stamp that a dry run gets in a namespace. */
  async probe({ namespace }) {
    const body = workload('Deployment', 'probe', { envFrom: [allOf('configmap/probe', true)] });
    const path = resourcePath('apps/v1', 'deployments', namespace);
    const query = { dryRun: 'All' };
    return stampOf(await this.plane.client.request('POST', path, { body, query }));
  }

  reachable(scene) {
    return waitFor('the webhook to be called', () => this.probe(scene), 60_000);
  }
}

/**
 * Does what cert-manager 1.21's CA injector does to a MutatingWebhookConfiguration that asks for it:
 * it adds the CA to the bundle of every entry, by a forced server-side apply. So it co-owns each entry.
 */
export async function injectCa({ client }, name, pem) {
  const path = webhookConfigurationPath(name);
  const { apiVersion, kind, metadata, webhooks } = await client.get(path);
  if (!metadata.annotations?.['cert-manager.io/inject-ca-from']) return;
  const withCa = ({ name, clientConfig }) => {
    const bundle = atob(clientConfig.caBundle ?? '');
    return { name, clientConfig: { caBundle: btoa(bundle.includes(pem) ? bundle : bundle + pem) } };
  };
  await client.request('PATCH', path, {
    query: { fieldManager: 'cert-manager-cainjector', force: true },
    contentType: 'application/apply-patch+yaml',
    body: { apiVersion, kind, metadata: { name }, webhooks: webhooks.map(withCa) },
  });
}

/** Makes releases in a cluster, and removes them after each test. */
export function useReleases(cluster) {
  const made = [];
  afterEach(async () => {
    for (const release of made.splice(0)) await release.uninstall();
  });
  return async (tool?) => {
    made.push(new Release(cluster.plane, undefined, tool));
    await made.at(-1).createNamespace();
    return made.at(-1);
  };
}

/** Adds CRDs that accept anything, each given as `[group, version, kind]`. */
export async function addLooseCrds(plane, ...kinds) {
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  };
  const items = kinds.map(([group, version, kind]) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${kind.toLowerCase()}s.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural: `${kind.toLowerCase()}s` },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  }));
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  await plane.kubectl(['create', '-f-'], { input });
  for (const [group, version, kind] of kinds) await served(plane, `${group}/${version}`, kind);
}

/** Adds cert-manager's own CRDs, from the corpus. */
export async function addCertManagerCrds(plane) {
  const folder = join(CORPUS, 'cert-manager');
  const files = readdirSync(folder).filter((name) => name.endsWith('.yaml'));
  // They have selectableFields, which Kubernetes 1.29 must be allowed to drop.
  await plane.kubectl([
    'create',
    '--validate=false',
    ...files.map((name) => `-f${join(folder, name)}`),
  ]);
  for (const kind of ['Certificate', 'Issuer']) await served(plane, 'cert-manager.io/v1', kind);
}

async function served({ client }, apiVersion, kind) {
  await waitFor(`${kind} to be served`, async () => {
    const { resources } = await client.request('GET', `/apis/${apiVersion}`);
    await client.list(resourcePath(apiVersion, `${kind.toLowerCase()}s`));
    return resources.some((resource) => resource.kind === kind);
  });
}
