import { UserError } from '../base/errors.js';
import type { KubeObject, NamespacedName } from '../base/objects.js';
import { nameOf } from '../kinds/names.js';
import type { KubeClient } from '../kube/client/client.js';
import { readIfServed } from '../kube/client/discovery.js';
import { unlessAbsent, unlessForbidden } from '../kube/client/errors.js';
import { resourcePath } from '../kube/client/paths.js';
import type { Made, MakerRow, Sync } from '../makers/maker.js';
import type { SourceAddress } from '../sources/source.js';

/** A maker of a Secret. Without `apiVersion`, it is read in the version that the server prefers. */
export interface MakerAddress extends NamespacedName {
  row: MakerRow;
  apiVersion?: string;
}

export interface MakerStatus extends NamespacedName, Sync {
  kind: string;
  source?: SourceAddress;
}

export const makerName = ({ row, name }: MakerAddress) => nameOf({ kind: row.kind, name });

export const addressOfMade = ({ kind, namespace, name }: Made, maker: NamespacedName) => ({
  kind,
  namespace: namespace ?? maker.namespace,
  name,
});

/** Undefined if there is no such object, or its operator is not installed. */
export async function readMaker(
  client: KubeClient,
  { row, apiVersion, namespace, name }: MakerAddress,
): Promise<KubeObject | 'forbidden' | undefined> {
  const preferred = () =>
    readIfServed<{ preferredVersion: { groupVersion: string } }>(client, `/apis/${row.group}`);
  const version = apiVersion ?? (await preferred())?.preferredVersion.groupVersion;
  if (version === undefined) return undefined;
  return client
    .get<KubeObject>(resourcePath(version, row.resource, namespace, name))
    .catch(unlessAbsent)
    .catch((error: unknown) => {
      unlessForbidden(error);
      return 'forbidden' as const;
    });
}

/** Whether a maker has synced, and what it makes. */
export async function makerStatus(client: KubeClient, maker: MakerAddress): Promise<MakerStatus> {
  const { row, namespace, name } = maker;
  const object = await readMaker(client, maker);
  if (object === 'forbidden')
    throw new UserError(`cannot tell, since ${makerName(maker)} in ${namespace} may not be read`);
  if (!object) throw new UserError(`there is no ${row.kind} ${name} in the namespace ${namespace}`);
  const made = row.makes(object);
  return {
    kind: row.kind,
    namespace,
    name,
    source: made && addressOfMade(made, maker),
    ...row.sync(object),
  };
}
