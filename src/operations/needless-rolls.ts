// The sources for which a workload would roll by the rule, and yet nobody wants it to.
import type { KubeObject } from '../base/objects.js';
import type { KubeClient } from '../kube/client/client.js';
import { pathTo } from '../kube/client/paths.js';
import { addressOf, type SourceId } from '../sources/source.js';
import { writersOf } from '../sources/writers.js';
import type { WorkloadUpdate } from '../stamping/update.js';

/** Those of `watched` that a well-known sidecar reloads too. */
export const reloadedBySidecar = (update: WorkloadUpdate, watched: SourceId[]) =>
  watched.filter((id) => update.incoming.reloads?.includes(id) && !update.reloads(id));

/** A program that writes its own optional source, such as a certificate at its start, rolls itself. */
export async function writtenByItself(
  client: KubeClient,
  { incoming }: WorkloadUpdate,
  watched: SourceId[],
) {
  const { namespace, references, programs = [] } = incoming;
  const own: SourceId[] = [];
  for (const { id } of references.filter((each) => !each.required && watched.includes(each.id))) {
    const address = addressOf(id, namespace);
    const source = await client.get<KubeObject>(pathTo(address), { metadataOnly: true });
    const writers = writersOf(address.kind, source?.metadata);
    if (writers.some(({ manager }) => programs.includes(manager))) own.push(id);
  }
  return own;
}
