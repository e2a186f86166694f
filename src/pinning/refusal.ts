import * as v from 'valibot';
import { parseAs, Time } from '../base/format.js';
import { REFUSED } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { SourceId } from '../sources/source.js';
import { isPinnable } from './pins.js';

const Digest = v.pipe(v.string(), v.regex(/^[0-9a-z]{1,16}$/));

const Format = v.object({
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
});

/** The live content that was taken back, and that stays out. It is apart from the record, which a new key voids. */
export type Refusal = v.InferOutput<typeof Format>;

export const parseRefusal = (annotations: Strings | undefined) =>
  parseAs(Format, annotations?.[REFUSED]);

export const formatRefusal = ({ at, key, failed, sources }: Refusal) =>
  JSON.stringify({ at, key, failed, sources });

export const refusedIds = (refusal: Refusal | undefined) =>
  Object.keys(refusal?.sources ?? {}) as SourceId[];
