import { settingsFrom, type Settings } from '../base/settings.js';
import type { KubeClient } from './client/client.js';
import { unlessForbidden } from './client/errors.js';
import { LEASE_NAME, leasePath, type Lease } from './lease.js';
import { registrationPath, SELECTOR, serviceNamespace, type Registration } from './registration.js';

const ANNOTATION = 'confighash.dev/settings';

/** How a server is configured. The leader writes it on the Lease, for the commands to read. */
export interface Published extends Settings {
  version: string;
  keySecret: string;
  namespaces: string[];
}

export const publish = (published: Published) => ({ [ANNOTATION]: JSON.stringify(published) });

export function readPublished(lease: Lease | undefined): Published | undefined {
  try {
    const json = JSON.parse(lease?.metadata?.annotations?.[ANNOTATION] ?? '') as Published;
    return { ...json, ...settingsFrom(json) };
  } catch {
    return undefined;
  }
}

export const DEFAULT_NAMESPACE = 'confighash-system';

/** Finds the server's namespace by its webhook's Service, and its settings on its Lease. */
export async function findInstallation(client: KubeClient, given: string | undefined) {
  const query = { labelSelector: SELECTOR };
  const registered = given
    ? undefined
    : await client.list<Registration>(registrationPath(), { query }).catch(unlessForbidden);
  const namespace = given ?? serviceNamespace(registered?.items[0]) ?? DEFAULT_NAMESPACE;
  const lease = await client.get<Lease>(leasePath(namespace, LEASE_NAME)).catch(unlessForbidden);
  return { namespace, published: readPublished(lease) };
}
