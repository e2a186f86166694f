import { isDeepStrictEqual } from 'node:util';
import { formatTime } from '../base/duration.js';
import { isSourceId, addressOf, type SourceAddress } from '../sources/source.js';
import type { Revision } from '../stamping/record/history.js';
import type { WorkloadRecord } from '../stamping/record/record.js';
import type { RolloutPhase } from '../rollout/status.js';

/** A ReplicaSet or a ControllerRevision. Kubernetes has copied the workload's record to it. */
export interface KeptRevision {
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
  /** With `--changes`: the source's resourceVersion, and the name of the ConfigChange. */
  version?: number;
  change?: string;
}

export interface HistoryEntry {
  revision: number;
  time: string;
  cause: 'created' | 'config' | 'template' | 'both' | 'rollback' | 'unknown';
  sources: SourceChange[];
  /** The field manager that changed the pod template, and the images that are new in it. */
  manager?: string;
  images: string[];
  outcome?: RolloutPhase | 'unfinished';
  pins?: Record<string, string>;
}

/** `revisions` is oldest first. `current` is the rollout's phase for the last one, if that is known. */
export function historyOf(
  revisions: KeptRevision[],
  namespace: string,
  current: RolloutPhase | undefined,
): HistoryEntry[] {
  const causes = revisions.map((each, index) => recordedCause(each, revisions[index - 1]));
  return revisions.map((each, index) => {
    const adjacent = (other: KeptRevision | undefined, step: number) =>
      other?.revision === each.revision + step ? other : undefined;
    const before = adjacent(revisions[index - 1], -1);
    const recorded = causes[index];
    const sources = changesIn(recorded, namespace);
    const next = adjacent(revisions[index + 1], 1) && causes[index + 1];
    return {
      revision: each.revision,
      time: formatTime((recorded?.at ?? each.at) * 1000),
      cause: causeOf(each, before, recorded),
      sources,
      manager: recorded?.template || undefined,
      images:
        recorded && recorded.template === undefined
          ? []
          : each.images.filter((image) => !before?.images.includes(image)),
      outcome: index === revisions.length - 1 ? current : next?.prior,
      pins: each.pins,
    };
  });
}

/** Why a revision was made, by its copy of the record. Undefined if that copy is about another one. */
function recordedCause(each: KeptRevision, before: KeptRevision | undefined): Revision | undefined {
  const causeIn = ({ record }: KeptRevision) => {
    const made = record?.history?.beforeRestart;
    return made === undefined ? lastRevision(record) : (made ?? undefined);
  };
  const recorded = causeIn(each);
  // A deploy while the webhook was down leaves the record as it was.
  const isCopy = before && !before.isOutdated && isDeepStrictEqual(recorded, causeIn(before));
  return each.isOutdated || isCopy ? undefined : recorded;
}

/** A record's newest revision. In the record of an older release, it has only a time and sources. */
export function lastRevision(record: WorkloadRecord | undefined): Revision | undefined {
  const at = record?.cause.length ? record.rolls.at(-1) : undefined;
  const sources = Object.fromEntries((record?.cause ?? []).map((id) => [id, {}]));
  const last = record?.history?.lastRevision ?? (at === undefined ? undefined : { at });
  return last && { ...last, sources: { ...sources, ...last.sources } };
}

function causeOf(
  each: KeptRevision,
  before: KeptRevision | undefined,
  recorded: Revision | undefined,
): HistoryEntry['cause'] {
  if (recorded?.undo) return 'rollback';
  if (each.revision === 1) return 'created';
  const isEdited = before ? before.template !== each.template : recorded?.template !== undefined;
  const hasConfig = Object.keys(recorded?.sources ?? {}).length > 0;
  if (isEdited) return hasConfig ? 'both' : 'template';
  return hasConfig || (before && before.stamp !== each.stamp) ? 'config' : 'unknown';
}

export function changesIn(revision: Revision | undefined, namespace: string): SourceChange[] {
  return Object.entries(revision?.sources ?? {}).flatMap(
    ([id, { at, by = [], keys = [], more, version }]) => {
      const time = at ? formatTime(at * 1000) : undefined;
      return isSourceId(id)
        ? {
            ...addressOf(id, namespace),
            keys,
            moreKeys: more ?? false,
            managers: by,
            time,
            ...(version && { version }),
          }
        : [];
    },
  );
}
