// Reads and writes ConfigChanges.
import { CONFIG_CHANGE, parseChange, type ConfigChange } from '../changes/spec.js';
import type { KubeClient } from './client/client.js';
import { unlessAbsent } from './client/errors.js';
import { resourcePath } from './client/paths.js';

export const changePath = (namespace?: string, name?: string) =>
  resourcePath(CONFIG_CHANGE.apiVersion, CONFIG_CHANGE.resource, namespace, name);

/** Without a namespace, those of the whole cluster. It throws a 404 if the CRD is absent. */
export const listChanges = (client: KubeClient, namespace?: string, signal?: AbortSignal) =>
  client.collect(changePath(namespace), { signal }, parseChange);

/** The CRD has no status subresource, so that one request stores all of an entry. */
export async function applyChange(client: KubeClient, change: ConfigChange, signal: AbortSignal) {
  const { apiVersion, kind } = CONFIG_CHANGE;
  const { namespace, name } = change.metadata;
  await client.patch(
    changePath(namespace, name),
    { apiVersion, kind, ...change },
    {
      type: 'apply',
      query: { fieldManager: 'confighash', force: true },
      metadataOnly: true,
      signal,
    },
  );
}

export async function deleteChange(
  client: KubeClient,
  { namespace, name }: ConfigChange['metadata'],
  signal: AbortSignal,
) {
  await client.request('DELETE', changePath(namespace, name), { signal }).catch(unlessAbsent);
}
