import { stateFrom, type StatusInput } from '../status/workload.js';
import { withKeys } from './lists.js';
import { describeRefusal, describeWaiting } from './waiting.js';

const NO_SOURCE = 'it has no watched source';

/** Why a workload is in its state, such as `secret/db changed`. Undefined if it is current. */
export function explainState(input: StatusInput): string | undefined {
  const state = stateFrom(input);
  if (state === 'current') return undefined;
  if (state === 'unrecorded') return 'its config is not on record yet';
  return state === 'left-out' ? explainLeftOut(input) : explainOwedRoll(input);
}

function explainLeftOut({ update, evaluation, excluded }: StatusInput): string | undefined {
  if (excluded !== undefined) return excluded;
  const decision = evaluation?.decision;
  if (decision && decision.outcome !== 'left-out') return NO_SOURCE;
  return update.selection.leftOut?.reason ?? (decision ? decision.warnings.at(-1) : NO_SOURCE);
}

function explainOwedRoll({ update, evaluation }: StatusInput): string {
  const decision = evaluation?.decision;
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
