import { isDeepStrictEqual } from 'node:util';
import { formatTime } from '../base/duration.js';
import { isSourceId, addressOf, type SourceAddress } from '../sources/source.js';
import { notesOf, type Revision } from '../stamping/record/history.js';
import type { WorkloadRecord } from '../stamping/record/record.js';
import type { RolloutState } from './rollout.js';

/** A ReplicaSet or a ControllerRevision. Kubernetes has copied the workload's record to it. */
export interface Retained {
  revision: number;
  /** When it was made or used again, in Unix seconds. */
  at: number;
  /** Its copy of the record is from an earlier time when this template was in use. */
  isOutdated: boolean;
  record: WorkloadRecord | undefined;
  /** Equal for templates that differ only in their stamp. */
  template: string;
  stamp: string | undefined;
  images: string[];
  /** The snapshot of each source that is pinned in it. */
  pins: Record<string, string> | undefined;
}

export interface SourceChange extends SourceAddress {
  /** Empty if they are not known. */
  keys: string[];
  /** More keys changed than are named. */
  moreKeys: boolean;
  managers: string[];
  time?: string;
}

export interface HistoryEntry {
  revision: number;
  time: string;
  cause: 'created' | 'config' | 'template' | 'both' | 'rollback' | 'unknown';
  sources: SourceChange[];
  /** The field manager that changed the pod template, and the images that are new in it. */
  manager?: string;
  images: string[];
  outcome?: RolloutState | 'unfinished';
  pins?: Record<string, string>;
}

/** `retained` is oldest first. `current` is how the rollout of the last one stands, if that is known. */
export function historyOf(
  retained: Retained[],
  namespace: string,
  current: RolloutState | undefined,
): HistoryEntry[] {
  const causes = retained.map((each, index) => notedCause(each, retained[index - 1]));
  return retained.map((each, index) => {
    const adjacent = (other: Retained | undefined, step: number) =>
      other?.revision === each.revision + step ? other : undefined;
    const before = adjacent(retained[index - 1], -1);
    const noted = causes[index];
    const sources = changesIn(noted, namespace);
    const next = adjacent(retained[index + 1], 1) && causes[index + 1];
    return {
      revision: each.revision,
      time: formatTime((noted?.at ?? each.at) * 1000),
      cause: causeOf(each, before, noted),
      sources,
      manager: noted?.template || undefined,
      images:
        noted && noted.template === undefined
          ? []
          : each.images.filter((image) => !before?.images.includes(image)),
      outcome: index === retained.length - 1 ? current : next?.prior,
      pins: each.pins,
    };
  });
}

/** What its record says of why it was made. Undefined if the record speaks of another revision. */
function notedCause(each: Retained, before: Retained | undefined): Revision | undefined {
  const noted = lastRevision(each.record);
  // A deploy while the webhook was down leaves the record as it was.
  const isCopy =
    before && !before.isOutdated && isDeepStrictEqual(noted, lastRevision(before.record));
  return each.isOutdated || isCopy ? undefined : noted;
}

/** An older release noted only the time and the sources of a roll. */
export function lastRevision(record: WorkloadRecord | undefined): Revision | undefined {
  const at = record?.cause.length ? record.rolls.at(-1) : undefined;
  const sources = Object.fromEntries((record?.cause ?? []).map((id) => [id, {}]));
  const last = notesOf(record)?.last ?? (at === undefined ? undefined : { at });
  return last && { ...last, sources: { ...sources, ...last.sources } };
}

function causeOf(
  each: Retained,
  before: Retained | undefined,
  noted: Revision | undefined,
): HistoryEntry['cause'] {
  if (noted?.undo) return 'rollback';
  if (each.revision === 1) return 'created';
  const isEdited = before ? before.template !== each.template : noted?.template !== undefined;
  const hasConfig = Object.keys(noted?.sources ?? {}).length > 0;
  if (isEdited) return hasConfig ? 'both' : 'template';
  return hasConfig || (before && before.stamp !== each.stamp) ? 'config' : 'unknown';
}

export function changesIn(revision: Revision | undefined, namespace: string): SourceChange[] {
  return Object.entries(revision?.sources ?? {}).flatMap(
    ([id, { at, by = [], keys = [], more }]) => {
      const time = at ? formatTime(at * 1000) : undefined;
      return isSourceId(id)
        ? { ...addressOf(id, namespace), keys, moreKeys: more ?? false, managers: by, time }
        : [];
    },
  );
}

/** Such as `secret/db (password) by helm`. */
export function describeChange({ kind, name, keys, moreKeys, managers }: SourceChange): string {
  const named = [
    keys.join(', '),
    moreKeys && (keys.length > 0 ? 'others' : 'a removed key'),
  ].filter(Boolean);
  return [
    `${kind}/${name}`,
    ...(named.length > 0 ? [`(${named.join(' and ')})`] : []),
    ...(managers.length > 0 ? [`by ${managers.join(', ')}`] : []),
  ].join(' ');
}
