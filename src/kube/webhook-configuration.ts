import type { KubeObject } from '../base/objects.js';
import type { KubeClient } from './client/client.js';
import { resourcePath } from './client/paths.js';

export interface Webhook {
  name: string;
  clientConfig: {
    caBundle?: string;
    service?: { namespace: string; name: string; port?: number };
  };
  rules?: { apiGroups?: string[]; operations?: string[]; resources?: string[] }[];
  failurePolicy?: string;
  reinvocationPolicy?: string;
}

/** A MutatingWebhookConfiguration. */
export interface WebhookConfiguration extends KubeObject {
  webhooks?: Webhook[];
}

export const WEBHOOK_CONFIGURATIONS = {
  group: 'admissionregistration.k8s.io',
  resource: 'mutatingwebhookconfigurations',
};

/** Selects the objects that the chart or the kustomize base installs. */
export const INSTALLATION_SELECTOR = 'app.kubernetes.io/name=confighash';

/** The namespace that the server runs in, taken from its webhook's Service. */
export const serviceNamespace = (webhookConfiguration: WebhookConfiguration | undefined) =>
  webhookConfiguration?.webhooks?.[0]?.clientConfig.service?.namespace;

export const webhookConfigurationPath = (name?: string) =>
  resourcePath(
    `${WEBHOOK_CONFIGURATIONS.group}/v1`,
    WEBHOOK_CONFIGURATIONS.resource,
    undefined,
    name,
  );

/** The webhook configurations of every installation in the cluster. */
export const listWebhookConfigurations = (client: KubeClient) =>
  client.collect<WebhookConfiguration>(webhookConfigurationPath(), {
    query: { labelSelector: INSTALLATION_SELECTOR },
  });

/**
 * Sets every webhook's caBundle. Fails with a 409 if the configuration has changed since it was
 * read.
 */
export async function setCaBundle(
  client: KubeClient,
  { metadata, webhooks = [] }: WebhookConfiguration,
  pem: string,
): Promise<void> {
  const caBundle = btoa(pem);
  if (webhooks.every(({ clientConfig }) => clientConfig.caBundle === caBundle)) return;
  const patch = {
    metadata: { resourceVersion: metadata?.resourceVersion },
    webhooks: webhooks.map(({ name }) => ({ name, clientConfig: { caBundle } })),
  };
  await client.patch(webhookConfigurationPath(metadata?.name), patch, { type: 'strategic' });
}
