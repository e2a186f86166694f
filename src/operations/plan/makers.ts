import pMap from 'p-map';
import { isObjectName } from '../../base/names.js';
import { compare } from '../../drift/compare.js';
import type { KubeClient } from '../../kube/client/client.js';
import type { MakerChange } from '../../makers/forecast.js';
import type { Made } from '../../makers/maker.js';
import { makerOf } from '../../makers/table.js';
import { deployHookOf } from '../../manifests/hooks.js';
import { addressKey, type SourceAddress } from '../../sources/source.js';
import { PARALLEL } from '../concurrency.js';
import type { LiveObjects } from '../live-objects.js';
import { addressOfMade, makerName, readMaker } from '../makers.js';
import type { Orphan } from '../orphans.js';
import { comparable, type PlannedChange, type PlannedManifest } from './change.js';

export type MadeSource = MakerChange & { address: SourceAddress };

/** What the change does to each maker that it applies or prunes, for each source that is or would be made. */
export async function readMakerChanges(
  client: KubeClient,
  objects: LiveObjects,
  { manifests, orphans, fieldManager, note }: PlannedChange,
): Promise<MadeSource[]> {
  async function read(target: Orphan, manifest?: PlannedManifest): Promise<MadeSource[]> {
    const row = makerOf(target);
    if (!row) return [];
    const maker = makerName({ ...target, row });
    const found = await readMaker(client, { ...target, row });
    const live = found === 'forbidden' ? undefined : found;
    let object = manifest && comparable(manifest, live, note);
    if (found === 'forbidden')
      note(
        `${maker} in ${target.namespace} may not be read, so a change to it is not judged; grant get on ${row.resource}`,
      );
    if (object && live && deployHookOf(object)?.runsOnUpgrade === false) object = undefined;
    const [before, declared] = [live, object].map((each) => each && row.makes(each));
    const after = manifest && !object ? before : declared;
    if (object && !after)
      note(
        `${maker} in ${target.namespace} names no ConfigMap or Secret to make, so it is not judged`,
      );

    const paths =
      object && live
        ? compare(object, live, { openapi: await objects.openapi(object), fieldManager }).paths
        : [];
    const part = (made: Made | undefined, change: Pick<MakerChange, 'before' | 'after'>) =>
      made && isObjectName(made.name)
        ? [{ maker, paths, address: addressOfMade(made, target), ...change }]
        : [];
    if (found === 'forbidden') return part(after, { before: after, after });
    const [from, to] = [before, after].map(
      (made) => made && addressKey(addressOfMade(made, target)),
    );
    if (from === to) return part(after, { before, after });
    return [
      ...part(before, { before, after: undefined }),
      ...part(after, { before: undefined, after }),
    ];
  }
  const pruned = await pMap(orphans, (orphan) => read(orphan), PARALLEL);
  const applied = await pMap(
    manifests,
    (each) => read({ ...each, apiVersion: each.object.apiVersion, kind: each.object.kind }, each),
    PARALLEL,
  );
  // A source that one maker gives up and another takes on is still there.
  return [...pruned, ...applied].flat().sort((a, b) => Number(!!a.after) - Number(!!b.after));
}
