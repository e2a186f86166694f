import pMap from 'p-map';
import { messageOf, UserError } from '../base/errors.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { identityOf } from '../kinds/workload.js';
import { refusedIds } from '../pinning/refusal.js';
import { rollbackOutcome, whyNoRollback, type RollbackOutcome } from './rollback-outcome.js';
import type { SourceId } from '../sources/source.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { PARALLEL } from './concurrency.js';
import { isPermanentError } from '../kube/client/errors.js';
import type { Inspector } from './inspector.js';
import { WorkloadClient } from '../kube/workloads.js';

/** Asks the webhook to roll back workloads, or the consumers of ConfigMaps. It needs no key. */
export async function rollBack(
  inspector: Inspector,
  /** Undefined for all namespaces. */
  namespace: string | undefined,
  targets: { kind: Kind; name: string }[],
  isDryRun: boolean,
) {
  const chosen = new Map<string, { update: WorkloadUpdate; source?: SourceId }>();
  for (const { kind, name } of targets) {
    if (isWorkloadKind(kind)) {
      if (namespace === undefined) throw new UserError('-A takes only ConfigMaps');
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
      throw new UserError(`no workload in ${namespace ?? 'any namespace'} pins ${source}`);
    for (const update of consumers)
      if (!chosen.has(update.incoming.uid)) chosen.set(update.incoming.uid, { update, source });
  }

  const workloads = new WorkloadClient(inspector.client, inspector.catalog);
  const send = async (update: WorkloadUpdate, dryRun: boolean) =>
    WorkloadUpdate.unchanged(
      await workloads.patch(update.incoming, { type: 'rollback' }, dryRun),
      update.settings,
    );
  const rollBackOne = async (
    update: WorkloadUpdate,
    source: SourceId | undefined,
  ): Promise<RollbackOutcome> => {
    const reason = whyNoRollback(update, source);
    if (reason) return { result: 'failed', reason };
    // Try it as a dry run first: the consumer's last change may be to another source, which must stay.
    const dryRun = source && (await send(update, true));
    if (
      dryRun &&
      dryRun.pins?.sources[source] === update.pins?.sources[source] &&
      !refusedIds(dryRun.refusal).includes(source)
    ) {
      const outcome = rollbackOutcome(update, dryRun);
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
      ...(await rollBackOne(update, source).catch((error: unknown): RollbackOutcome => {
        if (chosen.size === 1 || !isPermanentError(error)) throw error;
        return { result: 'failed', reason: messageOf(error) };
      })),
    }),
    PARALLEL,
  );
}
