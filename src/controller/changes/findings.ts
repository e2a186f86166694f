// The changes that a workload's record tells of: those that it is owed, and those that its present
// revision brought. That is how a leader learns of a change that it did not see happen.
import type { Write } from '../../changes/identity.js';
import { isSourceId, sourceKey, type Source } from '../../sources/source.js';
import { contextOf } from '../../stamping/context.js';
import { changesSince, describeWrite } from '../../stamping/history/changed-keys.js';
import type { Change } from '../../stamping/record/history.js';
import type { Evaluation } from '../../stamping/rule.js';
import type { Assessment } from '../observed/assess.js';

export interface Finding extends Write {
  /** Such as `secret/shop/db`. */
  source: string;
  current: Source | null | undefined;
  change: Change;
  /** The time to log it under, in Unix seconds. */
  time: number;
  /** `owed`: the workload's pods lack it. `refused`: it was taken back. `rolled`: they were given it. */
  state: 'owed' | 'refused' | 'rolled';
}

export function rolledChanges({ update, facts }: Evaluation): Finding[] {
  const { at = 0, sources = {}, undo } = update.record?.history?.lastRevision ?? {};
  return Object.entries(undo ? {} : sources).flatMap(([id, change]): Finding | [] => {
    // A revision from before the log was turned on has no version.
    const { version, keys = [] } = change;
    if (!isSourceId(id) || version === undefined) return [];
    const [source, current] = [sourceKey(id, update.incoming), facts.sources.get(id)];
    const time = change.at ?? at;
    return { source, current, change, version, keys, at: change.at, time, state: 'rolled' };
  });
}

/** `isWanted` says which sources to look at. */
export function owedChanges(
  { update, facts, decision }: Evaluation,
  { differences }: Assessment,
  isWanted: (source: string) => boolean,
): Finding[] {
  if (!differences || decision.waiting?.adopt) return [];
  // A source that is missing, or was never on record, has not changed.
  const ids = [...(update.record?.entries.keys() ?? [])].filter((id) => {
    const source = sourceKey(id, update.incoming);
    return differences.has(source) && !decision.missing.includes(id) && isWanted(source);
  });
  const described = ids.length > 0 ? changesSince(contextOf(update, facts)) : undefined;
  return ids.map((id) => {
    const [source, current] = [sourceKey(id, update.incoming), facts.sources.get(id) ?? null];
    const { keys = [], exact, isRefused } = differences.get(source) ?? {};
    const known = exact ? { keys: keys.filter((key) => key !== '*'), removed: false } : undefined;
    const change = (known ? undefined : described?.get(id)) ?? describeWrite(known, current);
    const { version = '0', writtenAt = 0 } = current ?? {};
    return {
      ...{ source, current, change, writtenAt },
      version: parseInt(version) || 0,
      keys: known?.keys ?? change.keys ?? [],
      at: change.at,
      time: change.at ?? (writtenAt || Math.floor(facts.now / 1000)),
      state: isRefused ? 'refused' : 'owed',
    };
  });
}
