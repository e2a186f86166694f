import { stateFrom, type StatusInput } from '../status/workload.js';
import { withKeys } from './lists.js';
import { describeRefusal, describeWaiting } from './waiting.js';

/** Why a workload is in its state, such as `secret/db changed`. Undefined if it is current. */
export function explainState(input: StatusInput): string | undefined {
  const { update, evaluation, excluded } = input;
  const decision = evaluation?.decision;
  const state = stateFrom(input);
  if (state === 'current') return undefined;
  if (state === 'unrecorded') return 'its config is not on record yet';
  if (state === 'left-out') {
    if (excluded !== undefined) return excluded;
    if (decision && decision.outcome !== 'left-out') return NO_SOURCE;
    return update.selection.leftOut?.reason ?? (decision ? decision.warnings.at(-1) : NO_SOURCE);
  }

  const { missing = [], waiting } = decision ?? update.record ?? {};
  const changed = (decision?.changed ?? waiting?.sources ?? []).join(', ');
  const refusal = decision ? decision.refused : update.refusal;
  const needed = missing.map((id) => withKeys(id, decision?.lacking?.[id] ?? [])).join(', ');
  const reasons = needed
    ? [`needs ${needed}`, changed && `the roll for ${changed} waits`]
    : [waiting ? describeWaiting(waiting) : changed && `${changed} changed`];
  return [...reasons, refusal && describeRefusal(update.incoming, refusal)]
    .filter(Boolean)
    .join('; ');
}

const NO_SOURCE = 'it has no watched source';
