// `confighash.dev/order: "1"` on a database's clients makes them wait until its proxy, at order 0, has
// proven a new password. This file finds whom such a workload still has to follow.
import { nameOf } from '../../kinds/names.js';
import type { Candidate, Value } from '../../pacing/waves.js';
import type { Observed } from '../observed/workload.js';
import { hasChanged } from './members.js';

/** The name travels in a field manager, which has 128 characters. */
const MAX_NAME_LENGTH = 72;

/** What the wave scheduler remembers of every workload, and not only of those that wait or roll. */
export interface Standing {
  order: number;
  /** Its pods have come up with just the config on its record. */
  isProof: boolean;
  /**
   * Its pods may lack what was written to a source from this time on, in Unix seconds, whatever its
   * record says. That is so after adoption or a new key, which record config as they find it.
   */
  inDoubtFrom: number;
}

export interface Neighbours {
  consumersOf: (source: string) => readonly Observed[];
  standingOf: (observed: Observed) => Standing;
  /** Whether it has no pods that could prove anything, or keeps this value out for good. */
  provesNothing: (observed: Observed, value: Value) => boolean;
  /** Whether its rollout for this value is under way. */
  tries: (observed: Observed, value: Value) => boolean;
  reads: (observed: Observed, value: Value) => boolean;
  writtenAt: (source: string) => number;
}

/** Makes `Wave.mustFollow` for one round. It names the last one to go, so that the name rarely changes. */
export function findsWhomToFollow(neighbours: Neighbours) {
  const { consumersOf, standingOf, provesNothing, tries, reads, writtenAt } = neighbours;
  const hasYetToProve = (observed: Observed, value: Value) => {
    if (provesNothing(observed, value)) return false;
    // A new leader may not have read all its sources yet.
    if (!observed.assessment) return true;
    const isInDoubt = standingOf(observed).inDoubtFrom <= writtenAt(value.source);
    const isOwed = hasChanged(observed, value) || isInDoubt;
    return (isOwed && reads(observed, value)) || tries(observed, value);
  };
  const orderOf = (observed: Observed) => standingOf(observed).order;
  const lastFirst = (a: Observed, b: Observed) => orderOf(b) - orderOf(a) || (a.id < b.id ? 1 : -1);

  const answers = new Map<string, Observed | undefined>();
  const lastBefore = ({ namespace, order }: Candidate, value: Value) => {
    const question = [namespace, order, value.source, value.key].join(' ');
    if (!answers.has(question)) {
      const lower = consumersOf(value.source).filter(
        (each) => each.workload.namespace === namespace && orderOf(each) < order,
      );
      answers.set(
        question,
        lower.sort(lastFirst).find((each) => hasYetToProve(each, value)),
      );
    }
    return answers.get(question) ?? [];
  };
  return (candidate: Candidate): string | undefined => {
    const [last] = candidate.change
      .flatMap((value) => lastBefore(candidate, value))
      .sort(lastFirst);
    return last && nameOf(last.workload).slice(0, MAX_NAME_LENGTH);
  };
}
