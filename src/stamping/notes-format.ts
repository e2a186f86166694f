import * as v from 'valibot';
import { Time } from '../base/format.js';
import type { WorkloadRecord } from './record.js';

const Text = v.pipe(v.string(), v.maxLength(600));

const ChangeFormat = v.object({
  at: v.optional(Time),
  /** The field managers that set the keys. */
  by: v.optional(v.array(Text)),
  keys: v.optional(v.array(Text)),
  /** More keys changed than are named: removed ones, or too many. */
  more: v.optional(v.literal(true)),
});

const RevisionFormat = v.object({
  at: Time,
  /** Set if the pod template was edited: the field manager that did it, or empty if unknown. */
  template: v.optional(Text),
  sources: v.optional(v.record(Text, ChangeFormat)),
  /** It goes back to earlier pins. */
  undo: v.optional(v.literal(true)),
  /** How the rollout before it had gone. */
  prior: v.optional(v.picklist(['complete', 'failed', 'unfinished'])),
});

const Format = v.object({
  /** For each source, three characters for each watched key and its value. They show which keys change. */
  prints: v.optional(v.record(Text, v.string())),
  /** What caused the current revision. Absent for the first. */
  last: v.optional(RevisionFormat),
  /** A container that started in one of these spans may have other config than its stamp says. */
  unsure: v.optional(v.array(v.tuple([Time, Time]))),
  /** When the config left what all pods had. Absent once they have all been replaced and deployed. */
  leftAt: v.optional(Time),
  /** When the config changed for which a roll waits. */
  owedAt: v.optional(Time),
});

/** What a record tells people. No roll depends on it, and it is only written along with the rest. */
export type Notes = v.InferOutput<typeof Format>;
export type Revision = v.InferOutput<typeof RevisionFormat>;
export type Change = v.InferOutput<typeof ChangeFormat>;
export type Span = [from: number, to: number];

/** Undefined if the record has no notes that can be read, as when an older release wrote it. */
export function notesOf(record: WorkloadRecord | undefined): Notes | undefined {
  if (record?.notes === undefined) return undefined;
  const { success, output } = v.safeParse(Format, record.notes);
  return success ? output : undefined;
}
