import { digestMounts, type PodStatusObject } from '../sources/csi.js';
import { HashKey } from '../sources/key.js';
import { CSI } from '../sources/kinds.js';
import type { Source, SourceAddress } from '../sources/source.js';
import { unlessAbsent } from './client/errors.js';
import { KubeClient, type RequestOptions } from './client/client.js';
import { objectPath } from './client/paths.js';

/** A SecretProviderClass as a source. Its statuses have no label or field to select them by. */
export async function readMounts(
  client: KubeClient,
  key: HashKey,
  address: SourceAddress,
  options: RequestOptions,
): Promise<Source | null> {
  const ofClass = (object: PodStatusObject) =>
    object.status?.secretProviderClassName === address.name ? [object] : [];
  const all = await client
    .collect(objectPath(CSI, address.namespace), { ...options, query: { limit: 500 } }, ofClass)
    .catch(unlessAbsent);
  return digestMounts(key, address, all?.flat() ?? []);
}
