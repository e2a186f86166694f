import { digestMounts, type PodStatusObject } from '../sources/csi.js';
import { HashKey } from '../sources/key.js';
import { CSI } from '../sources/kinds.js';
import type { Source, SourceAddress } from '../sources/source.js';
import { unlessAbsent } from './client/errors.js';
import { KubeClient, type RequestOptions } from './client/client.js';
import { objectPath } from './client/paths.js';

/**
 * Reads a SecretProviderClass as a source, from the SecretProviderClassPodStatus objects that name
 * it. No label or field selects those, so the whole namespace is listed.
 */
export async function readMounts(
  client: KubeClient,
  key: HashKey,
  address: SourceAddress,
  options: RequestOptions,
): Promise<Source | null> {
  const ofClass = (object: PodStatusObject) =>
    object.status?.secretProviderClassName === address.name ? object : undefined;
  const all = await client
    .collect(objectPath(CSI, address.namespace), { ...options, query: { limit: 500 } }, ofClass)
    .catch(unlessAbsent);
  return digestMounts(key, address, all ?? []);
}
