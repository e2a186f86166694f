import type { Waiting } from '../pacing/deferral.js';
import type { Decision } from '../stamping/decision.js';
import type { EnabledNamespace, Facts } from '../stamping/config.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { describeRefusal, describeWaiting } from './waiting.js';

export const WORKLOAD_STATES = [
  'current',
  'pending',
  'waiting',
  'missing',
  'unrecorded',
  'left-out',
] as const;
export type WorkloadState = (typeof WORKLOAD_STATES)[number];

export interface Standing {
  state: WorkloadState;
  reason?: string;
}

const NO_SOURCE: Standing = { state: 'left-out', reason: 'it has no watched source' };
const UNRECORDED: Standing = { state: 'unrecorded', reason: 'its config is not on record yet' };

/** How a stored workload stands, given the decision for a write that changes nothing. */
export function standingOf(update: WorkloadUpdate, decision: Decision, keyId: string): Standing {
  const { outcome, changed, missing, waiting, record } = decision;
  if (outcome === 'left-out') {
    return {
      state: 'left-out',
      reason: update.selection.leftOut?.reason ?? decision.warnings.at(-1),
    };
  }
  const pending =
    changed.length > 0
      ? ({ state: 'pending', reason: `${changed.join(', ')} changed` } as const)
      : undefined;
  const needed = missing.map((id) => withKeys(id, decision.lacking?.[id] ?? []));
  const owed = withRefusal(obstacle(needed, changed, waiting) ?? pending, update, decision.refused);
  if (owed) return owed;
  if (record === undefined) return NO_SOURCE;
  return update.record?.keyId === keyId ? { state: 'current' } : UNRECORDED;
}

/** How it stands by its record alone, for callers that can read neither the key nor its sources. */
export function recordedStanding(update: WorkloadUpdate): Standing {
  const { record, selection } = update;
  if (selection.leftOut && !record?.entries.size)
    return { state: 'left-out', ...selection.leftOut };
  if (!record) return selection.candidates({}).length > 0 ? UNRECORDED : NO_SOURCE;
  const { missing, waiting } = record;
  return (
    withRefusal(obstacle(missing, waiting?.sources ?? [], waiting), update, update.refusal) ?? {
      state: 'current',
    }
  );
}

/** Such as `secret/db (user, password)`. */
export const withKeys = (id: string, keys: readonly string[]) =>
  keys.length > 0 ? `${id} (${keys.join(', ')})` : id;

function withRefusal(
  standing: Standing | undefined,
  { incoming }: WorkloadUpdate,
  refusal: Decision['refused'],
): Standing | undefined {
  if (!refusal) return standing;
  const reasons = [standing?.reason, describeRefusal(incoming, refusal)];
  return { state: standing?.state ?? 'waiting', reason: reasons.filter(Boolean).join('; ') };
}

function obstacle(
  missing: string[],
  changed: string[],
  waiting: Waiting | undefined,
): Standing | undefined {
  if (missing.length > 0) {
    const held = changed.length > 0 ? `; the roll for ${changed.join(', ')} waits` : '';
    return { state: 'missing', reason: `needs ${missing.join(', ')}${held}` };
  }
  return waiting && { state: 'waiting', reason: describeWaiting(waiting) };
}

/** A stored workload as a command sees it. */
export interface Inspection {
  update: WorkloadUpdate;
  standing: Standing;
  /** Undefined if its namespace is not enabled. */
  namespace: EnabledNamespace | undefined;
  /** Undefined if the key or a source can't be read. The standing then rests on the record alone. */
  live?: { facts: Facts; decision: Decision };
}
