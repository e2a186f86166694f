import { parseAllDocuments } from 'yaml';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { mustRun, run, waitFor } from '../../dev/cluster/process.js';
import { untilCalled, webhookPath } from '../../dev/cluster/registration.js';

export const CHART = 'charts/confighash';

export const objectsIn = (text) =>
  parseAllDocuments(text, { version: '1.1' })
    .map((document) => document.toJS())
    .filter(Boolean);

/** The result of `helm template`, which may be a failure. */
export function template(values = {}, options = {}) {
  const { tool = 'helm3', release = 'confighash', namespace = 'confighash-system' } = options;
  const { flags = ['--api-versions=cert-manager.io/v1'] } = options;
  const args = ['template', release, CHART, '-n', namespace, '--kube-version=1.29.0', '-f-'];
  return run(toolBinary(tool), [...args, ...flags], { input: JSON.stringify(values) });
}

export async function render(values?, options?) {
  const { code, stdout, stderr } = await template(values, options);
  if (code !== 0) throw new Error(stderr);
  return objectsIn(stdout);
}

export const kustomize = async (folder) =>
  objectsIn((await mustRun(toolBinary('kustomize'), ['build', folder])).stdout);

export const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);

export const containerIn = (objects) =>
  ofKind(objects, 'Deployment')[0].spec.template.spec.containers[0];

/** Values that turn on every optional object and field. */
export const EVERYTHING = {
  image: { repository: 'registry.example/confighash', digest: `sha256:${'0'.repeat(64)}` },
  imagePullSecrets: [{ name: 'pull' }],
  watchNamespaces: ['default'],
  sharedNamespaces: ['kube-public'],
  compat: ['reloader', 'wave'],
  exactManagers: ['Terraform', 'pulumi-kubernetes'],
  pinning: ['configmaps'],
  evict: true,
  argoRollouts: true,
  cronJobs: true,
  csi: true,
  workloadKinds: ['apps.kruise.io/v1alpha1/clonesets=spec.template'],
  policies: true,
  changes: true,
  notify: { existingSecret: 'notify', format: 'slack', hosts: ['*.chat.example'] },
  extraEnv: [{ name: 'TZ', value: 'UTC' }],
  tls: { extraDnsNames: ['hashes.example'] },
  webhook: { port: 9443, failurePolicy: 'Fail', clientCaConfigMap: 'clients' },
  api: { audiences: ['confighash'] },
  metrics: {
    byNamespace: true,
    serviceMonitor: { enabled: true },
    prometheusRule: { enabled: true },
    dashboard: { enabled: true },
  },
  networkPolicy: {
    enabled: true,
    webhookFrom: [{ ipBlock: { cidr: '192.0.2.0/28' } }],
    apiFrom: [{ namespaceSelector: { matchLabels: { team: 'observers' } } }],
    egress: [{ ports: [{ port: 443 }] }],
  },
  hostNetwork: true,
  tolerations: [{ operator: 'Exists' }],
  affinity: { podAntiAffinity: {} },
  topologySpreadConstraints: [{ topologyKey: 'a', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }],
  priorityClassName: 'system-cluster-critical',
  podDisruptionBudget: { maxUnavailable: '50%' },
  serviceAccount: { name: 'account', annotations: { a: 'b' } },
  commonLabels: { team: 'platform' },
  podLabels: { tier: 'control' },
  podAnnotations: { a: 'b' },
};

/** Creates the chart's ServiceAccount, with its rights, its FlowSchema and any CRDs. Returns a token for it. */
export async function chartAccount(plane, namespace = 'confighash-system', values = {}) {
  const wanted = /^(ServiceAccount|(Cluster)?Role(Binding)?|FlowSchema|CustomResourceDefinition)$/;
  const rendered = await render({ ...values, fullnameOverride: namespace }, { namespace });
  const items = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    ...rendered.filter(({ kind }) => wanted.test(kind)),
  ];
  await plane.kubectl(['apply', '-f-'], {
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });
  return plane.tokenFor(namespace, namespace);
}

/** Runs confighash as the chart would with these values: its flags for features, its account and its webhooks. */
export async function serveAsChart(cluster, values, ...args) {
  const { plane } = cluster;
  const kubeconfig = plane.writeKubeconfig('chart', await chartAccount(plane, undefined, values));
  const objects = await render(values);
  const defaults = containerIn(await render()).args;
  const flags = containerIn(objects).args.filter((arg) => !defaults.includes(arg));
  // A new right takes a moment to apply, and the server checks its rights as it starts.
  await waitFor('the server', () =>
    cluster.restart([...flags, ...args], { kubeconfig }).then(() => true),
  );
  const [{ apiVersion, kind, metadata, webhooks }] = ofKind(
    objects,
    'MutatingWebhookConfiguration',
  );
  const clientConfig = { url: cluster.replica.webhookUrl, caBundle: btoa(plane.authority.cert) };
  await plane.client.request('PATCH', webhookPath(metadata.name), {
    query: { fieldManager: 'setup' },
    contentType: 'application/apply-patch+yaml',
    body: {
      apiVersion,
      kind,
      metadata,
      webhooks: webhooks.map((each) => ({ ...each, clientConfig })),
    },
  });
  await untilCalled(plane, cluster.replica);
}
