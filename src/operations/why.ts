import { formatTime } from '../base/duration.js';
import type { WorkloadAddress } from '../kinds/workload.js';
import type { KubeClient } from '../kube/client/client.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { eventsPath, latestEvent, type StoredEvent } from '../kube/events.js';
import type { Inherited } from '../policy/config-policy.js';
import { describePolicy, type PolicyDescription } from '../policy/describe.js';
import { resolvePolicy } from '../policy/resolve.js';
import { rollReport } from '../reporting/events.js';
import { problemsOf } from '../reporting/problems.js';
import type { SourceAddress } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { lastRevision } from '../status/history.js';
import { sourceStatuses } from '../status/sources.js';
import { unlessRefused } from './context.js';
import { statusFromWebhook } from './dry-run.js';
import type { Inspector } from './inspector.js';
import { queuePlaceOf } from './queue.js';
import { findReaders } from './readers.js';
import { listPodsOf } from './status.js';

/** Who reads a source, and who last wrote it. */
export async function explainSource(inspector: Inspector, address: SourceAddress) {
  const found = await findReaders(inspector, address, { withBatch: true });
  const age = await inspector.age(address);
  const [writer] = age && age !== 'unknown' ? age.writers : [];
  return {
    ...found,
    isAbsent: age === null,
    written: writer && { time: formatTime(writer.at * 1000), manager: writer.manager },
  };
}

/** A workload's status with its pods, each of its sources, its settings and its last roll. */
export async function explainWorkload(inspector: Inspector, address: WorkloadAddress) {
  const { update, selector } = await inspector.workload(address);
  const { status, evaluation, namespace } = await inspector.inspect(update);
  const withItsPods = await listPodsOf(inspector, [status], selector);
  const isKnown = namespace && (await inspector.namespace(address.namespace)).isWhole;
  const inherited = isKnown ? namespace : 'unknown';
  return {
    status: await withItsPods(status),
    sources: sourceStatuses(update, status, evaluation),
    policy: namespace && (status.policy ?? (await policyOf(inspector.client, update, inherited))),
    lastRoll: await lastRollOf(inspector.client, update),
    warnings: problemsOf(update, inherited),
    queue: await queuePlaceOf(inspector, update),
  };
}

/** The settings in force. Null if the caller can't read all that they come from, nor ask the webhook. */
async function policyOf(
  client: KubeClient,
  update: WorkloadUpdate,
  inherited: Inherited | 'unknown',
): Promise<PolicyDescription | null> {
  if (inherited !== 'unknown')
    return describePolicy(resolvePolicy(update.incoming, inherited, update.settings));
  return (await statusFromWebhook(client, update).catch(unlessRefused))?.policy ?? null;
}

export interface LastRoll {
  cause: 'config' | 'template' | 'none' | 'rollback';
  time?: string;
  sources?: string[];
  /** The message of its Event, which names the keys where they are known. */
  message?: string;
}

async function lastRollOf(client: KubeClient, update: WorkloadUpdate): Promise<LastRoll> {
  const { incoming, record } = update;
  const last = lastRevision(record);
  if (last?.undo) {
    return {
      cause: 'rollback',
      time: formatTime(last.at * 1000),
      sources: Object.keys(last.sources ?? {}),
      message: 'Taken back to an earlier revision',
    };
  }
  const at = record?.rolls.at(-1);
  const sources = record?.cause ?? [];
  if (at === undefined || sources.length === 0)
    return { cause: incoming.generation === 1 ? 'none' : 'template' };

  const fieldSelector = `involvedObject.uid=${incoming.uid},reason=ConfigChanged`;
  const events = await client
    .list<StoredEvent>(eventsPath(incoming.namespace), { query: { fieldSelector } })
    .catch(unlessForbidden);
  // The record rounds its time up, and an Event rounds it down.
  const message =
    latestEvent(events?.items, at - 1) ??
    rollReport(
      sources.map((id) => [id, last?.sources?.[id]?.keys ?? []]),
      false,
      update,
    ).message;
  return { cause: 'config', time: formatTime(at * 1000), sources, message };
}
