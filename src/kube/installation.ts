import { parseJson } from '../base/json.js';
import { settingsFrom, type Settings } from '../base/settings.js';
import type { KubeClient } from './client/client.js';
import { unlessForbidden } from './client/errors.js';
import { LEASE_NAME, leasePath, type Lease } from './lease.js';
import { listWebhookConfigurations, serviceNamespace } from './webhook-configuration.js';

const ANNOTATION = 'confighash.dev/settings';

/** The server's settings. The leader publishes them on its Lease, where the commands read them. */
export interface PublishedSettings extends Settings {
  version: string;
  keySecret: string;
  namespaces: string[];
  /** With the log of changes: how long an entry is kept, in milliseconds. */
  changesRetention?: number;
}

export const settingsAnnotation = (published: PublishedSettings) => ({
  [ANNOTATION]: JSON.stringify(published),
});

export function readPublished(lease: Lease | undefined): PublishedSettings | undefined {
  const json = parseJson(lease?.metadata?.annotations?.[ANNOTATION] ?? '') as
    PublishedSettings | undefined;
  return json ? { ...json, ...settingsFrom(json) } : undefined;
}

export const DEFAULT_NAMESPACE = 'confighash-system';

/** The namespace of an installation that observes. It has no webhook to be found by. */
export async function findObserver(client: KubeClient): Promise<string | undefined> {
  const query = { fieldSelector: `metadata.name=${LEASE_NAME}` };
  const leases = await client
    .collect<Lease>(leasePath(undefined), { query })
    .catch(unlessForbidden);
  return leases?.find((lease) => readPublished(lease)?.observe)?.metadata?.namespace;
}

/**
 * Finds the server's namespace from its webhook's Service, and reads its settings from its Lease.
 */
export async function findInstallation(client: KubeClient, given: string | undefined) {
  const registered = given ? [] : await listWebhookConfigurations(client).catch(unlessForbidden);
  const observer = !given && registered?.length === 0 ? await findObserver(client) : undefined;
  const namespace = given ?? serviceNamespace(registered?.[0]) ?? observer ?? DEFAULT_NAMESPACE;
  const lease = await client
    .get<Lease>(leasePath(namespace, LEASE_NAME))
    .catch((error: unknown) => (unlessForbidden(error), null));
  return {
    namespace,
    published: readPublished(lease ?? undefined),
    lease,
    isForbidden: lease === null,
  };
}
