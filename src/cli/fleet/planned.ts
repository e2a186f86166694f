import { checkedSource } from '../../drift/declared.js';
import { sourcePath } from '../../kube/paths.js';
import type { HashKey } from '../../stamping/key.js';
import { isNamespaceName, isObjectName } from '../../stamping/names.js';
import type { SourceObject } from '../../stamping/objects.js';
import {
  addressKey,
  digestSource,
  type Source,
  type SourceAddress,
} from '../../stamping/source.js';
import { messageOf, UserError } from '../../support/errors.js';
import type { Manifest } from '../manifests/read.js';
import type { PlanOptions } from '../plan.js';
import { afterApply, type LiveSource } from './applied.js';
import type { Fleet } from './fleet.js';

/** A source as it is, and as it would be. */
export interface Planned {
  address: SourceAddress;
  before: Source | null;
  after: Source;
}

const KINDS = new Map<unknown, SourceAddress['kind']>([
  ['ConfigMap', 'configmap'],
  ['Secret', 'secret'],
]);

/** The ConfigMaps and Secrets among the manifests. Of two for one object, the later counts. */
export async function planSources(
  fleet: Fleet,
  key: HashKey,
  manifests: Manifest[],
  options: PlanOptions,
): Promise<Planned[]> {
  const planned = new Map<string, Planned>();
  for (const { object, origin } of manifests) {
    const manifest = object as SourceObject;
    const kind = manifest.apiVersion === 'v1' ? KINDS.get(manifest.kind) : undefined;
    if (!kind) continue;
    const address = { kind, ...locate(manifest, origin, fleet.namespace, options.namespace) };
    const live = await fleet.client.get<LiveSource>(
      sourcePath(kind, address.namespace, address.name),
    );
    const applied = afterApply(live, checked(address, object, origin), options.fieldManager);
    planned.set(addressKey(address), {
      address,
      before: live ? digestSource(key, address, live) : null,
      after: digestSource(key, address, applied),
    });
  }
  return [...planned.values()];
}

function locate(
  { metadata }: SourceObject,
  origin: string,
  fallback: string,
  flag: string | undefined,
) {
  const namespace = metadata?.namespace || fallback;
  const name = metadata?.name ?? '';
  if (!isObjectName(name) || !isNamespaceName(namespace)) {
    throw new UserError(`${origin}: its name or namespace is not valid`);
  }
  if (flag !== undefined && flag !== namespace) {
    throw new UserError(`${origin}: its namespace is ${namespace}, but -n says ${flag}`);
  }
  return { namespace, name };
}

function checked(address: SourceAddress, object: object, origin: string): SourceObject {
  try {
    return checkedSource(address, object);
  } catch (error) {
    throw new UserError(`${origin}: ${messageOf(error)}`);
  }
}
