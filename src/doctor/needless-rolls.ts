// Rolls that follow the rule, and that nobody wants.
import pMap from 'p-map';
import { IGNORE_SOURCES, RELOAD_SOURCES } from '../base/names.js';
import type { KubeObject } from '../base/objects.js';
import { pathTo } from '../kube/client/paths.js';
import { PARALLEL } from '../operations/concurrency.js';
import { addressOf, type SourceId } from '../sources/source.js';
import { writersOf } from '../sources/writers.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { describeObject, listNames, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

const watched = ({ record }: WorkloadUpdate, ids: SourceId[]) =>
  ids.filter((id) => record?.entries.has(id) && !record.entries.get(id)?.reloaded);

const finding = (
  { incoming }: WorkloadUpdate,
  ids: SourceId[],
  why: string,
  annotation: string,
): Finding[] =>
  ids.length === 0
    ? []
    : [
        warning(
          `${describeObject(incoming)} rolls for ${listNames(ids)}, ${why}`,
          `if it needs no restart for that, add ${ids.join(',')} to its annotation ${annotation}`,
        ),
      ];

export async function checkReloadSidecars(installation: Installation): Promise<Finding[]> {
  return (await installation.workloads()).flatMap((update) =>
    finding(
      update,
      watched(update, update.incoming.reloads ?? []).filter((id) => !update.reloads(id)),
      'which a sidecar reloads too',
      RELOAD_SOURCES,
    ),
  );
}

/** A program that writes its own optional source, such as a certificate at its start, rolls itself. */
export async function checkOwnWrites(installation: Installation): Promise<Finding[]> {
  async function check(update: WorkloadUpdate): Promise<Finding[]> {
    const { namespace, references, programs = [] } = update.incoming;
    const optional = references.filter(({ required }) => !required).map(({ id }) => id);
    const own: SourceId[] = [];
    for (const id of watched(update, optional)) {
      const address = addressOf(id, namespace);
      const source = await installation.client.get<KubeObject>(pathTo(address), {
        metadataOnly: true,
      });
      const writers = writersOf(address.kind, source?.metadata);
      if (writers.some(({ manager }) => programs.includes(manager))) own.push(id);
    }
    return finding(update, own, 'which it seems to write itself', IGNORE_SOURCES);
  }
  return (await pMap(await installation.workloads(), check, PARALLEL)).flat();
}
