import { UserError } from '../base/errors.js';
import type { KubeObject } from '../base/objects.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import { CSI } from '../sources/kinds.js';
import type { SourceAddress } from '../sources/source.js';
import { mentions } from '../status/readers.js';
import type { Inspector } from './inspector.js';

/** For `-A`: a source's name in each namespace that has such an object, or a workload that names it. */
export async function findCopies(
  inspector: Inspector,
  { kind, name }: { kind: Kind; name: string },
): Promise<SourceAddress[]> {
  if (isWorkloadKind(kind)) throw new UserError('-A takes only ConfigMaps and Secrets');
  const named = (await inspector.workloads(undefined))
    .filter((update) => mentions(update, { kind, name, namespace: update.incoming.namespace }))
    .map(({ incoming }) => incoming.namespace);
  // Only Jobs or bare pods may read a copy, so its own namespace counts too.
  const options = { query: { fieldSelector: `metadata.name=${name}` }, metadataOnly: true };
  const stored =
    kind === CSI
      ? []
      : await inspector.client
          .collect(objectPath(kind), options, ({ metadata }: KubeObject) => metadata?.namespace)
          .catch(unlessForbidden);
  if (!stored)
    throw new UserError(`-A needs the right to list every ${kind}, to find all copies of ${name}`);
  const namespaces = [...new Set([...named, ...stored])].sort();
  if (namespaces.length === 0)
    throw new UserError(`no namespace has or reads ${nameOf({ kind, name })}`);
  return namespaces.map((namespace) => ({ kind, namespace, name }));
}
