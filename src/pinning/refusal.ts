import * as v from 'valibot';
import { parseAs, Time } from '../base/format.js';
import { groupBy } from '../base/group.js';
import { REFUSED } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { SourceId } from '../sources/source.js';
import { isPinnable, PinsFormat } from './pins.js';

const Digest = v.pipe(v.string(), v.regex(/^[0-9a-z]{1,16}$/));

export const RefusalFormat = v.object({
  at: Time,
  /** The id of the key that the digests are under. Under another key the sources stay refused. */
  key: Digest,
  /** A failed rollout led to it, and no person. */
  failed: v.optional(v.literal(true)),
  sources: v.pipe(
    v.record(v.pipe(v.string(), v.check(isPinnable)), Digest),
    v.minEntries(1),
    v.maxEntries(1000),
  ),
  /** The snapshot that holds the refused content, where pods have tried it. It tells that content under any key. */
  snapshots: v.fallback(v.optional(PinsFormat.entries.sources), undefined),
  /** The sources that were refused together, if not all of them were. */
  groups: v.fallback(v.optional(v.array(v.array(v.string()))), undefined),
});

/** The live content that was taken back, and that stays out. It is apart from the record, which a new key voids. */
export type Refusal = v.InferOutput<typeof RefusalFormat>;

export const parseRefusal = (annotations: Strings | undefined) =>
  parseAs(RefusalFormat, annotations?.[REFUSED]);

export const formatRefusal = ({ at, key, failed, sources, snapshots, groups }: Refusal) =>
  JSON.stringify({ at, key, failed, sources, snapshots, groups });

export const refusedIds = (refusal: Refusal | undefined) =>
  Object.keys(refusal?.sources ?? {}) as SourceId[];

/** Sources that were refused together are tried again together. */
export function refusedGroups(refusal: Refusal): SourceId[][] {
  const indexOf = (id: string) => refusal.groups?.findIndex((group) => group.includes(id));
  return [...groupBy(refusedIds(refusal), indexOf).values()];
}

/** A digest covers its source's namespace, so elsewhere a refusal is like one under another key. */
export const movedTo = (
  namespace: string,
  from: string | undefined,
  refusal: Refusal | undefined,
) => (refusal && (from ?? namespace) !== namespace ? { ...refusal, key: 'elsewhere' } : refusal);

/** The snapshots of the refused content, in the shape of pins. */
export const refusedPins = (refusal: Refusal | undefined) =>
  refusal?.snapshots && { sources: refusal.snapshots };
