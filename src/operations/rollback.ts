import pMap from 'p-map';
import { messageOf, UserError } from '../base/errors.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { identityOf } from '../kinds/workload.js';
import { refusedIds } from '../pinning/refusal.js';
import { rollbackOutcome, whyNoRollback, type RollbackOutcome } from '../reporting/rollback.js';
import type { SourceId } from '../sources/source.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { PARALLEL } from './arrivals.js';
import { isPermanentError } from '../kube/client/errors.js';
import type { Inspector } from './inspector.js';
import { WorkloadClient } from '../kube/workloads.js';

/** Asks the webhook to take back workloads, or the consumers of ConfigMaps. It needs no key. */
export async function rollBack(
  inspector: Inspector,
  namespace: string,
  targets: { kind: Kind; name: string }[],
  isDryRun: boolean,
) {
  const chosen = new Map<string, { update: WorkloadUpdate; source?: SourceId }>();
  for (const { kind, name } of targets) {
    if (isWorkloadKind(kind)) {
      const { update } = await inspector.workload({ kind, namespace, name });
      const reason = whyNoRollback(update);
      if (reason) throw new UserError(`cannot roll back ${nameOf(update.incoming)}: ${reason}`);
      chosen.set(update.incoming.uid, { update });
      continue;
    }
    const source: SourceId = `${kind}/${name}`;
    if (kind !== 'configmap')
      throw new UserError(`only ConfigMaps are pinned; restore ${source} itself`);
    const consumers = (await inspector.workloads(namespace)).filter(({ record }) =>
      record?.entries.has(source),
    );
    if (!consumers.some(({ pins }) => pins?.sources[source]))
      throw new UserError(`no workload in ${namespace} pins ${source}`);
    for (const update of consumers)
      if (!chosen.has(update.incoming.uid)) chosen.set(update.incoming.uid, { update, source });
  }

  const workloads = new WorkloadClient(inspector.client, inspector.catalog);
  const send = async (update: WorkloadUpdate, dryRun: boolean) =>
    WorkloadUpdate.unchanged(
      await workloads.patch(update.incoming, { type: 'rollback' }, dryRun),
      update.settings,
    );
  const one = async (
    update: WorkloadUpdate,
    source: SourceId | undefined,
  ): Promise<RollbackOutcome> => {
    const reason = whyNoRollback(update, source);
    if (reason) return { result: 'failed', reason };
    // A consumer's last change may have been to another source, which must stay.
    const trial = source && (await send(update, true));
    if (
      trial &&
      trial.pins?.sources[source] === update.pins?.sources[source] &&
      !refusedIds(trial.refusal).includes(source)
    ) {
      const outcome = rollbackOutcome(update, trial);
      return outcome.result === 'failed' &&
        update.backPins?.sources[source] !== update.pins?.sources[source]
        ? outcome
        : { result: 'unchanged', reason: `its last change was not to ${source}` };
    }
    return rollbackOutcome(update, await send(update, isDryRun));
  };
  return pMap(
    chosen.values(),
    async ({ update, source }) => ({
      ...identityOf(update.incoming),
      ...(await one(update, source).catch((error: unknown): RollbackOutcome => {
        if (chosen.size === 1 || !isPermanentError(error)) throw error;
        return { result: 'failed', reason: messageOf(error) };
      })),
    }),
    PARALLEL,
  );
}
