import pMap from 'p-map';
import { messageOf, UserError } from '../base/errors.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { identityOf } from '../kinds/workload.js';
import { refusedIds } from '../pinning/refusal.js';
import { rollbackOutcome, whyNoRollback, type RollbackOutcome } from '../reporting/rollback.js';
import type { SourceId } from '../sources/source.js';
import { Write } from '../stamping/write.js';
import { PARALLEL } from './arrivals.js';
import { isPermanentError } from './client/errors.js';
import type { Inspector } from './inspector.js';
import { WorkloadClient } from './workloads.js';

/** Asks the webhook to take back workloads, or the consumers of ConfigMaps. It needs no key. */
export async function rollBack(
  inspector: Inspector,
  namespace: string,
  targets: { kind: Kind; name: string }[],
  isDryRun: boolean,
) {
  const chosen = new Map<string, { write: Write; source?: SourceId }>();
  for (const { kind, name } of targets) {
    if (isWorkloadKind(kind)) {
      const { write } = await inspector.workload({ kind, namespace, name });
      const reason = whyNoRollback(write);
      if (reason) throw new UserError(`cannot roll back ${nameOf(write.incoming)}: ${reason}`);
      chosen.set(write.incoming.uid, { write });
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
    for (const write of consumers)
      if (!chosen.has(write.incoming.uid)) chosen.set(write.incoming.uid, { write, source });
  }

  const workloads = new WorkloadClient(inspector.client, inspector.catalog);
  const send = async (write: Write, dryRun: boolean) =>
    Write.unchanged(
      await workloads.patch(write.incoming, { type: 'rollback' }, dryRun),
      write.settings,
    );
  const one = async (write: Write, source: SourceId | undefined): Promise<RollbackOutcome> => {
    const reason = whyNoRollback(write, source);
    if (reason) return { result: 'failed', reason };
    // A consumer's last change may have been to another source, which must stay.
    const trial = source && (await send(write, true));
    if (
      trial &&
      trial.pins?.sources[source] === write.pins?.sources[source] &&
      !refusedIds(trial.refusal).includes(source)
    ) {
      const outcome = rollbackOutcome(write, trial);
      return outcome.result === 'failed' &&
        write.backPins?.sources[source] !== write.pins?.sources[source]
        ? outcome
        : { result: 'unchanged', reason: `its last change was not to ${source}` };
    }
    return rollbackOutcome(write, await send(write, isDryRun));
  };
  return pMap(
    chosen.values(),
    async ({ write, source }) => ({
      ...identityOf(write.incoming),
      ...(await one(write, source).catch((error: unknown): RollbackOutcome => {
        if (chosen.size === 1 || !isPermanentError(error)) throw error;
        return { result: 'failed', reason: messageOf(error) };
      })),
    }),
    PARALLEL,
  );
}
