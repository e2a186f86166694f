// Rolls that follow the rule, and that nobody wants.
import pMap from 'p-map';
import { IGNORE_SOURCES, RELOAD_SOURCES } from '../base/names.js';
import { PARALLEL } from '../operations/concurrency.js';
import { reloadedBySidecar, writtenByItself } from '../operations/needless-rolls.js';
import type { SourceId } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { describeObject, listNames, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

const watched = ({ record }: WorkloadUpdate) =>
  [...(record?.entries ?? [])].flatMap(([id, { reloaded }]) => (reloaded ? [] : id));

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
      reloadedBySidecar(update, watched(update)),
      'which a sidecar reloads too',
      RELOAD_SOURCES,
    ),
  );
}

export async function checkOwnWrites(installation: Installation): Promise<Finding[]> {
  async function check(update: WorkloadUpdate): Promise<Finding[]> {
    const own = await writtenByItself(installation.client, update, watched(update));
    return finding(update, own, 'which it seems to write itself', IGNORE_SOURCES);
  }
  return (await pMap(await installation.workloads(), check, PARALLEL)).flat();
}
