import type { Warn } from '../base/annotations.js';
import { UserError } from '../base/errors.js';
import type { NamespacedName } from '../base/objects.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { stalePodsOf, unknownSourceOf } from '../status/pods.js';
import type { SourceUse } from '../status/readers.js';
import type { WorkloadStatus } from '../status/workload.js';
import { statusFromWebhook } from './dry-run.js';
import type { Inspector } from './inspector.js';
import { poll } from './poll.js';
import { findReaders } from './readers.js';
import { readStatuses } from './status.js';

/** A workload, or a source whose readers to wait for. */
export type Target = NamespacedName & { kind: Kind };

/** One workload that is waited for. If it was found as a reader, `source` names what it reads. */
export interface WaitItem extends Partial<SourceUse> {
  status: WorkloadStatus;
  source?: string;
  /** `failed`: waiting would not help. `unknown`: a source may not be read. */
  result: 'done' | 'waiting' | 'failed' | 'unknown';
}

interface WaitOptions {
  /** By `performance.now()`. */
  deadline: number;
  watchedOnly?: boolean;
  onRetry: Warn;
}

/** Yields the items at each poll. It ends when all are done, one can't be, or the deadline passes. */
export async function* waitFor(
  first: Inspector,
  targets: Target[],
  options: WaitOptions,
): AsyncGenerator<WaitItem[]> {
  /** The statuses with no roll owed and no rollout under way, by uid and resourceVersion. */
  const finished = new Map<string, WorkloadStatus>();

  function read(inspector: Inspector) {
    return readItems(inspector, targets, options, async (update) => {
      const id = `${update.incoming.uid} ${update.incoming.resourceVersion}`;
      const status = finished.get(id) ?? (await verifiedStatus(inspector, update));
      if (status.owed.length === 0 && status.rollout?.phase === 'complete')
        finished.set(id, status);
      return status;
    });
  }

  // A source can change without its workload changing, so success never rests on a cached status.
  async function check(inspector: Inspector) {
    const usesCache = finished.size > 0;
    const items = await read(inspector);
    if (!usesCache || items.some(({ result }) => result !== 'done')) return items;
    finished.clear();
    return read(await inspector.reopen());
  }

  for await (const items of poll(first, check, options)) {
    yield items;
    const results = new Set(items.map(({ result }) => result));
    if (!results.has('waiting') || results.has('failed') || results.has('unknown')) return;
  }
}

async function readItems(
  inspector: Inspector,
  targets: Target[],
  { watchedOnly }: WaitOptions,
  statusOf: (update: WorkloadUpdate) => Promise<WorkloadStatus>,
): Promise<WaitItem[]> {
  const workloads = targets.flatMap(({ kind, ...rest }) =>
    isWorkloadKind(kind) ? { kind, ...rest } : [],
  );
  const items: WaitItem[] = (await readStatuses(inspector, workloads, statusOf))
    .filter(({ watched }) => watched ?? !watchedOnly)
    .map((status) => ({ status, result: resultOf(status, true) }));
  let hasPods = items.every(({ status }) => status.pods);
  for (const { kind, ...rest } of targets) {
    if (isWorkloadKind(kind)) continue;
    const address = { kind, ...rest };
    const found = await findReaders(inspector, address, { watchedOnly, statusOf });
    for (const use of found.readers)
      items.push({ ...use, source: nameOf(address), result: resultOf(use.status, use.watched) });
    hasPods &&= found.hasPods;
  }
  if (!hasPods) throw new UserError('cannot tell, since pods may not be listed');
  return items;
}

/** A status that was checked against the sources: by the caller if it may, else by the webhook. */
async function verifiedStatus(inspector: Inspector, update: WorkloadUpdate) {
  const { status, evaluation, namespace } = await inspector.inspect(update);
  if (evaluation ?? !namespace) return status;
  const fromWebhook = await statusFromWebhook(inspector.client, update);
  if (fromWebhook) return fromWebhook;
  throw new UserError(
    `confighash's webhook gave no verdict on ${nameOf(status)}: it is down, cannot read the config, or does not serve the namespace ${status.namespace}`,
  );
}

export function resultOf(status: WorkloadStatus, needsRollout: boolean): WaitItem['result'] {
  const { owed, halted, refused, rollout, update } = status;
  if (unknownSourceOf(status)) return 'unknown';
  // An owed roll comes first, since it may be the fix for a rollout that has failed.
  if (owed.length > 0 && update?.incoming.progress.state !== 'empty')
    return halted || owed.some((id) => refused?.includes(id)) ? 'failed' : 'waiting';
  if (needsRollout && rollout?.phase !== 'complete')
    return rollout?.phase === 'failed' ? 'failed' : 'waiting';
  return stalePodsOf(status).length > 0 ? 'waiting' : 'done';
}
