// The record's `notes`: what `history` and `wait` go by. No roll depends on them, and they are only
// ever written along with another change to the record.
import * as v from 'valibot';
import { Time } from '../../base/format.js';
import type { Settings } from '../../base/settings.js';
import type { Source } from '../../sources/source.js';

const Text = v.pipe(v.string(), v.maxLength(600));

const ChangeFormat = v.object({
  at: v.optional(Time),
  /** The field managers that set the keys. */
  by: v.optional(v.array(Text)),
  keys: v.optional(v.array(Text)),
  /** More keys changed than are named: removed ones, or too many. */
  more: v.optional(v.literal(true)),
  /** With `--changes`: the source's resourceVersion, by which its entry in the log is found. */
  version: v.optional(v.number()),
});

const ActionFormat = v.object({
  type: v.picklist(['rollback', 'release', 'roll']),
  user: Text,
  at: Time,
});

const RevisionFormat = v.object({
  at: Time,
  /** Set if the pod template was edited: the field manager that did it, or empty if unknown. */
  template: v.optional(Text),
  sources: v.optional(v.record(Text, ChangeFormat)),
  /** The revision goes back to earlier pins. */
  undo: v.optional(v.literal(true)),
  /** How the rollout of the revision before it had gone. */
  prior: v.optional(v.picklist(['complete', 'failed', 'unfinished'])),
});

export type Revision = v.InferOutput<typeof RevisionFormat>;
export type Change = v.InferOutput<typeof ChangeFormat>;
export type Interval = [from: number, to: number];

/** Times are Unix seconds. */
export interface RecordHistory {
  /** For each source, three characters for each watched key and its value, to tell which keys change. */
  keyFingerprints?: Record<string, string>;
  /** What caused the current revision. Absent for the first. */
  lastRevision?: Revision;
  /** Set if `lastRevision` is only a restart: what caused the revision itself, or null for the first. */
  beforeRestart?: Revision | null;
  /** A container that started in one of these intervals may have other config than its stamp says. */
  uncertainIntervals?: Interval[];
  /** When the config first differed from the running pods'. Absent after a deploy has replaced them all. */
  divergedAt?: number;
  /** When the config changed for which a roll waits. */
  owedAt?: number;
  /** With `--changes`: who last ran a command that acted on the workload. */
  lastAction?: v.InferOutput<typeof ActionFormat>;
}

export const HistoryFormat = v.pipe(
  v.object({
    prints: v.optional(v.record(Text, v.string())),
    last: v.optional(RevisionFormat),
    made: v.nullish(RevisionFormat),
    unsure: v.optional(v.array(v.tuple([Time, Time]))),
    leftAt: v.optional(Time),
    owedAt: v.optional(Time),
    action: v.optional(ActionFormat),
  }),
  v.transform((stored): RecordHistory => ({
    keyFingerprints: stored.prints,
    lastRevision: stored.last,
    beforeRestart: stored.made,
    uncertainIntervals: stored.unsure,
    divergedAt: stored.leftAt,
    owedAt: stored.owedAt,
    lastAction: stored.action,
  })),
);

export const storedHistory = (history: RecordHistory): v.InferInput<typeof HistoryFormat> => ({
  prints: history.keyFingerprints,
  last: history.lastRevision,
  made: history.beforeRestart,
  unsure: history.uncertainIntervals,
  leftAt: history.divergedAt,
  owedAt: history.owedAt,
  action: history.lastAction,
});

/** The log of changes finds its entry for a revision by this. */
export function versionForLog({ changes }: Settings, source: Source | null | undefined) {
  const version = parseInt(source?.version ?? '');
  return changes && version > 0 ? { version } : {};
}
