// `confighash roll secret/db --reason "it has leaked"` makes an owed roll *urgent*: it passes holds,
// windows, intervals, the flap breaker and other changes' queues. The command sends a request in an
// annotation. The webhook removes that, and keeps the urgency with the roll's wait in the record.
import * as v from 'valibot';
import { parseAs } from '../base/format.js';
import { isSourceId, type SourceId } from '../sources/source.js';

export const MAX_REASON_LENGTH = 200;

/** One line of text. */
export const Reason = v.pipe(
  v.string(),
  v.maxLength(MAX_REASON_LENGTH),
  v.regex(/^[^\p{Cc}\p{Cf}\p{Zl}\p{Zp}]*$/u),
  v.regex(/\S/),
);

const RequestFormat = v.object({
  reason: Reason,
  sources: v.array(v.custom<SourceId>((id) => typeof id === 'string' && isSourceId(id))),
  allAtOnce: v.optional(v.literal(true)),
});

export type RollRequest = v.InferOutput<typeof RequestFormat>;

export const parseRollRequest = (text: string | undefined) => parseAs(RequestFormat, text);

export interface Urgency {
  reason: string;
  /** The digest of each source that was named. The urgency is for that content alone. */
  sources: Record<string, string>;
  /** It waits for neither a canary nor a lower order. */
  allAtOnce?: true;
}
