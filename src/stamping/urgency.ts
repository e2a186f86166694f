// Whether the roll that a workload is owed is urgent. pacing/urgency.ts says what that means.
import { ROLL } from '../base/names.js';
import { parseRollRequest, type Urgency } from '../pacing/urgency.js';
import type { SourceId } from '../sources/source.js';
import { currentConfigOf } from './config.js';
import type { Facts } from './facts.js';
import type { WorkloadUpdate } from './update.js';

/** The urgency that this write asks for, or else the stored one if its sources are still as they were. */
export function urgencyOf(update: WorkloadUpdate, facts: Facts): Urgency | undefined {
  const { record, incoming, startsPods } = update;
  if (startsPods || record?.keyId !== facts.key.id) return undefined;
  const request =
    facts.intent.type === 'roll' ? parseRollRequest(incoming.annotations[ROLL]) : undefined;
  const stored = record.waiting?.urgent;
  if (!request && !stored) return undefined;

  const { entries } = currentConfigOf(update, facts);
  const digestOf = (id: string) => entries.get(id as SourceId)?.digest;
  const kept = Object.entries(stored?.sources ?? {});
  const isIntact = kept.every(([id, digest]) => digestOf(id) === digest);
  const added = (request?.sources ?? []).flatMap((id) => {
    const digest = digestOf(id);
    return digest && digest !== record.entries.get(id)?.digest ? [[id, digest] as const] : [];
  });
  if (!request || added.length === 0) return isIntact ? stored : undefined;
  const sources = Object.fromEntries([...(isIntact ? kept : []), ...added].sort());
  return { reason: request.reason, sources, allAtOnce: request.allAtOnce };
}
