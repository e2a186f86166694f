import * as v from 'valibot';
import { parseAs } from '../base/format.js';
import { allowsPinning } from '../base/settings.js';
import { refusedIds } from '../pinning/refusal.js';
import { isSourceId, type SourceId } from '../sources/source.js';
import { notesOf } from '../stamping/record/history.js';
import { unchangedSince, uncertainIntervals } from '../stamping/history/intervals.js';
import { emptyRecord, type WorkloadRecord } from '../stamping/record/record.js';
import { currentConfigOf, trustedRecord } from '../stamping/config.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { ROLLOUT_STATES, rolloutState, startOf } from './rollout.js';
import { WORKLOAD_STATES, type Inspection } from './standing.js';

const Ids = v.array(v.custom<SourceId>((id) => typeof id === 'string' && isSourceId(id)));

const Format = v.object({
  state: v.picklist(WORKLOAD_STATES),
  reason: v.optional(v.string()),
  halted: v.boolean(),
  /** False if it rests on the record alone. */
  verified: v.boolean(),
  /** The stamp on the pod template, and the annotation that holds it. */
  stamp: v.optional(v.string()),
  annotation: v.string(),
  /** The sources for which confighash rolls it. Undefined if its pods must be judged by their age. */
  watched: v.optional(Ids),
  /** Those of them that have ignored keys. */
  partly: Ids,
  /** Those that have changed, are refused or are missing, so that no pod is current. */
  owed: Ids,
  unsure: v.array(v.tuple([v.number(), v.number()])),
  refused: v.optional(Ids),
  /** The snapshot of each pinned source, if new pods are to be pinned. */
  pins: v.optional(v.record(v.string(), v.string())),
  /** For a pinned workload: since when all its sources have been as they are, and the unpinned ones. */
  settled: v.optional(v.object({ all: v.number(), live: v.number() })),
  /** The Rollout that runs its pods. */
  driver: v.optional(v.object({ kind: v.string(), name: v.string() })),
  rollout: v.picklist(ROLLOUT_STATES),
  /** How many pods are stale, going by the workload's status. */
  estimate: v.number(),
});

/** All that is needed to tell a workload's stale pods from its current ones, without the key. */
export type Verdict = v.InferOutput<typeof Format>;

export function verdictOf({ update, standing, live }: Inspection, now: number): Verdict {
  const { incoming, record, settings } = update;
  const [annotation = settings.annotation, stamp] =
    Object.entries(update.stampsOn(incoming))[0] ?? [];
  const start = startOf(record);
  const config =
    standing.state === 'left-out'
      ? NOTHING_WATCHED
      : live
        ? liveConfig(update, live)
        : recordedConfig(update);
  const { total, updated = 0 } = incoming.progress;
  const behind = start.staleAt !== undefined ? Math.max(total - updated, 0) : 0;
  return {
    ...standing,
    halted:
      standing.state === 'waiting' && (live?.decision ?? record)?.waiting?.reason === 'halted',
    pins: allowsPinning(settings) ? update.pins?.sources : undefined,
    verified: live !== undefined || standing.state === 'left-out',
    stamp,
    annotation,
    driver: incoming.referencedBy && {
      kind: incoming.referencedBy.kind,
      name: incoming.referencedBy.name,
    },
    ...config,
    rollout: rolloutState(incoming, start, settings.rolloutTimeout, now),
    estimate: config.owed.length > 0 ? total : behind,
  };
}

type Config = Pick<Verdict, 'watched' | 'partly' | 'owed' | 'unsure' | 'refused' | 'settled'>;
const NOTHING_WATCHED: Config = { partly: [], owed: [], unsure: [] };

const withIgnoredKeys = (entries: WorkloadRecord['entries']) =>
  [...entries].filter(([, { ignored }]) => ignored.length > 0).map(([id]) => id);

function liveConfig(
  update: WorkloadUpdate,
  { facts, decision }: NonNullable<Inspection['live']>,
): Config {
  const current = currentConfigOf(update, facts);
  const before = trustedRecord(update, facts) ?? emptyRecord(facts.key.id);
  const refused = decision.refused && refusedIds(decision.refused);
  const owed = [...new Set([...decision.changed, ...decision.missing, ...(refused ?? [])])];
  const since = (ids: SourceId[]) =>
    Math.max(0, ...ids.map((id) => unchangedSince(facts.sources.get(id), facts)));
  const unpinned = current.watched.filter((id) => update.pins?.sources[id] === undefined);
  return {
    refused,
    settled: update.pins && { all: since(current.watched), live: since(unpinned) },
    watched: current.watched,
    partly: withIgnoredKeys(current.entries),
    owed,
    unsure: uncertainIntervals({ update, facts, current, before }, owed.length > 0),
  };
}

function recordedConfig({ record, refusal }: WorkloadUpdate): Config {
  if (!record) return NOTHING_WATCHED;
  const { entries, missing, waiting } = record;
  return {
    watched: [...new Set([...entries.keys(), ...missing])],
    partly: withIgnoredKeys(entries),
    refused: refusal && refusedIds(refusal),
    owed: [
      ...new Set([
        ...(waiting?.sources.filter(isSourceId) ?? []),
        ...missing,
        ...refusedIds(refusal),
      ]),
    ],
    unsure: notesOf(record)?.unsure ?? [],
  };
}

/**
 * A dry run with this field manager asks the webhook for a verdict. The answer repeats the nonce,
 * so an annotation that someone has stored on the workload can't pass for one.
 */
export const verdictManager = (nonce: string) => `confighash:verdict@${nonce}`;
export const nonceIn = (manager: string | undefined) =>
  /^confighash:verdict@(\w{1,64})$/.exec(manager ?? '')?.[1];

export const formatVerdict = (nonce: string, verdict: Verdict) =>
  JSON.stringify({ nonce, ...verdict });

export const parseVerdict = (nonce: string, json: string | undefined): Verdict | undefined =>
  parseAs(v.object({ ...Format.entries, nonce: v.literal(nonce) }), json);
