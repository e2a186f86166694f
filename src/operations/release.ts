import pMap, { pMapSkip } from 'p-map';
import type { Warn } from '../base/annotations.js';
import { UserError } from '../base/errors.js';
import { RECORD, REFUSED } from '../base/names.js';
import { nameOf } from '../kinds/names.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import { identityOf, type WorkloadAddress } from '../kinds/workload.js';
import { WorkloadClient } from '../kube/workloads.js';
import { refusedIds } from '../pinning/refusal.js';
import { parseRecord } from '../stamping/record/record.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { PARALLEL } from './concurrency.js';
import type { Inspector } from './inspector.js';
import { requireNamespace } from './namespaces.js';

interface ReleaseQuery {
  /** Undefined for all namespaces. */
  namespace: string | undefined;
  selector?: string;
  /** Such as `deployment/web` or `configmap/app`. With none, all that a failed rollout holds back. */
  names: string[];
}

/** Asks the webhook to let halted, refused or flapping rolls go on. Returns the workloads released. */
export async function release(
  inspector: Inspector,
  query: ReleaseQuery,
  note: Warn,
): Promise<WorkloadAddress[]> {
  const chosen = await pMap(
    await inspector.workloads(query.namespace, query.selector),
    async (update) => ((await isChosen(inspector, update, query.names, note)) ? update : pMapSkip),
    PARALLEL,
  );
  if (chosen.length === 0) await requireNamespace(inspector.client, query.namespace);
  const unmatched = query.names.find(
    (name) => !chosen.some((each) => namesOf(each).includes(name)),
  );
  if (unmatched !== undefined) {
    throw new UserError(
      `no roll is halted for ${unmatched}; "confighash status" shows what waits and why`,
    );
  }

  const workloads = new WorkloadClient(inspector.client, inspector.catalog);
  const releaseOne = async ({ incoming }: WorkloadUpdate) => {
    const { annotations } = await workloads.patch(incoming, { type: 'release' });
    const reason = parseRecord(annotations[RECORD])?.waiting?.reason;
    if (reason !== 'halted' && reason !== 'flap' && !(REFUSED in annotations))
      return identityOf(incoming);
    throw new UserError(`the webhook did not release ${nameOf(incoming)}; run "confighash doctor"`);
  };
  return pMap(chosen, releaseOne, PARALLEL);
}

/** The names that select a workload: its own, its Rollout's, and those of the sources held back. */
const namesOf = ({ incoming, record, refusal }: WorkloadUpdate) => [
  nameOf(incoming),
  nameOf(podOwnerOf(incoming)),
  ...(record?.waiting?.sources ?? []),
  ...refusedIds(refusal),
];

/** A rollback by hand and the flap breaker are lifted only for a workload or source that is named. */
async function isChosen(inspector: Inspector, update: WorkloadUpdate, names: string[], note: Warn) {
  const { incoming, record, refusal } = update;
  const isNamed = namesOf(update).some((name) => names.includes(name));
  if (record?.waiting?.reason === 'halted' || record?.waiting?.kept || refusal?.failed)
    return isNamed || names.length === 0;
  if (refusal && names.length === 0)
    note(`${nameOf(incoming)} was rolled back by hand; name it to release it`);
  if (refusal || !isNamed) return isNamed;
  // The flap breaker may have tripped too recently to be in the record.
  const { evaluation } = await inspector.inspect(update);
  return (evaluation?.decision ?? record)?.waiting?.reason === 'flap';
}
