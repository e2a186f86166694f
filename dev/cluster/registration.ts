import { ENABLED, PINS } from '../../src/base/names.js';
import { DEFAULT_SETTINGS } from '../../src/base/settings.js';
import { servedResources } from '../../src/kinds/table.js';
import { namespacePath, resourcePath } from '../../src/kube/client/paths.js';
import type { ControlPlane } from './control-plane.js';
import { waitFor } from './process.js';
import type { Replica } from './replica.js';

export const webhookPath = (name: string) =>
  resourcePath('admissionregistration.k8s.io/v1', 'mutatingwebhookconfigurations', undefined, name);

/** Registers a webhook for workloads in namespaces with a label. They are called in name order. */
export async function registerWebhook(
  plane: ControlPlane,
  {
    name,
    url,
    label,
    matchConditions,
    forPods = false,
  }: { name: string; url: string; label: string; matchConditions?: object[]; forPods?: boolean },
): Promise<void> {
  const webhook = {
    name: `${name}.confighash.dev`,
    clientConfig: { url, caBundle: btoa(plane.authority.cert) },
    rules: [
      forPods
        ? { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }
        : {
            apiGroups: ['apps'],
            apiVersions: ['v1'],
            operations: ['CREATE', 'UPDATE'],
            resources: servedResources(DEFAULT_SETTINGS).map(({ resource }) => resource),
          },
    ],
    namespaceSelector: { matchLabels: { [label]: 'true' } },
    matchConditions,
    admissionReviewVersions: ['v1'],
    failurePolicy: 'Ignore',
    sideEffects: forPods ? 'NoneOnDryRun' : 'None',
    reinvocationPolicy: forPods ? 'Never' : 'IfNeeded',
    timeoutSeconds: 5,
  };
  await plane.client.request('PATCH', webhookPath(name), {
    query: { fieldManager: 'setup' },
    contentType: 'application/apply-patch+yaml',
    body: {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name },
      webhooks: [webhook],
    },
  });
}

export const HAS_PINS = [
  {
    name: 'has-pins',
    expression: `has(object.metadata.annotations) && "${PINS}" in object.metadata.annotations`,
  },
];

/** Points the API server at a replica. With `pinning` it also sends it the pods that have pins. */
export async function registerConfighash(
  plane: ControlPlane,
  replica: Replica,
  { pinning = false } = {},
): Promise<void> {
  const common = { url: replica.webhookUrl, label: ENABLED };
  if (pinning)
    await registerWebhook(plane, {
      ...common,
      name: 'confighash-pods',
      forPods: true,
      matchConditions: HAS_PINS,
    });
  await registerWebhook(plane, { ...common, name: 'confighash' });
  await untilCalled(plane, replica);
}

/** Waits until a dry run reaches a replica. */
export async function untilCalled(plane: ControlPlane, replica: Replica): Promise<void> {
  const label = (value: string | null) =>
    plane.client.request('PATCH', namespacePath('kube-public'), {
      contentType: 'application/merge-patch+json',
      body: { metadata: { labels: { [ENABLED]: value } } },
    });
  await label('true');
  const labels = { app: 'probe' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app' }] } };
  const body = {
    metadata: { name: 'probe' },
    spec: { selector: { matchLabels: labels }, template },
  };
  const before = await replica.metric('confighash_admissions_total');
  await waitFor('the webhook to be called', async () => {
    const path = resourcePath('apps/v1', 'deployments', 'kube-public');
    await plane.client.request('POST', path, { query: { dryRun: 'All' }, body });
    return (await replica.metric('confighash_admissions_total')) > before;
  });
  await label(null);
}
