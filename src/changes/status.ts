// Sums up what a change has come to for each of its readers, as the status of its ConfigChange.
import { listSome } from '../reporting/lists.js';
import {
  OUTCOMES,
  type ChangeOutcome,
  type ChangePhase,
  type ConfigChange,
  type WorkloadEntry,
} from './spec.js';

export type Counts = Partial<Record<ChangeOutcome, number>>;

export const MAX_LISTED = 50;

/** A workload with one of these outcomes can still come to another. */
export const OPEN_OUTCOMES: ChangeOutcome[] = [
  'Waiting',
  'Rolling',
  'Halted',
  'Failed',
  'RolledBack',
];

/** The first of these outcomes that a workload has gives the change its phase. */
const PHASE_BY_OUTCOME: [ChangeOutcome, ChangePhase][] = [
  ['RolledBack', 'RolledBack'],
  ['Failed', 'Failed'],
  ['Halted', 'Failed'],
  ['Rolling', 'Rolling'],
  ['Waiting', 'Waiting'],
  ['Dropped', 'Failed'],
  ['Superseded', 'Superseded'],
];

export const isOpen = ({ outcome }: Pick<WorkloadEntry, 'outcome'>) =>
  OPEN_OUTCOMES.includes(outcome);

export const sumOf = (counts: Counts, outcomes: readonly ChangeOutcome[] = OUTCOMES) =>
  outcomes.reduce((sum, outcome) => sum + (counts[outcome] ?? 0), 0);

export const isProgressing = (counts: Counts) => sumOf(counts, ['Waiting', 'Rolling']) > 0;

export function countsOf(workloads: Iterable<WorkloadEntry>, more: Counts = {}): Counts {
  const counts = { ...more };
  for (const { outcome } of workloads) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return Object.fromEntries(
    OUTCOMES.flatMap((each) => (counts[each] ? [[each, counts[each]]] : [])),
  );
}

export const worstFirst = (a: WorkloadEntry, b: WorkloadEntry) =>
  OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome) || (a.name < b.name ? -1 : 1);

/** Such as `1 Failed, 2 Halted`. */
export const describeCounts = (counts: Counts) =>
  OUTCOMES.flatMap((each) => (counts[each] ? `${counts[each]} ${each}` : [])).join(', ');

/** Such as `password, user`. Undefined if nothing reads a changed key. */
export const describeKeys = ({ keys = [], moreKeys }: ConfigChange['spec']) =>
  listSome(keys) + (moreKeys ? '...' : '') || undefined;

type Summary = Pick<ConfigChange['status'], 'phase' | 'progress' | 'counts' | 'conditions'>;

/** `old` are the conditions so far, whose times stay for as long as their status does. */
export function summarize(
  counts: Counts,
  { isObserved, old, now }: { isObserved: boolean; old: Summary['conditions']; now: string },
): Summary {
  const [, worst = 'Complete'] = PHASE_BY_OUTCOME.find(([outcome]) => counts[outcome]) ?? [];
  const phase = isObserved ? 'Observed' : worst;
  const reached = sumOf(counts, ['Complete', 'InPlace', 'WouldRoll', 'Missed', 'Needless']);
  const condition = (type: string, isTrue: boolean) => {
    const status = isTrue ? ('True' as const) : ('False' as const);
    const same = old.find((each) => each.type === type && each.status === status);
    const message = describeCounts(counts) || 'No workload reads it any more';
    return {
      type,
      status,
      reason: phase,
      message,
      lastTransitionTime: same?.lastTransitionTime ?? now,
    };
  };
  return {
    phase,
    progress: `${reached}/${sumOf(counts)}`,
    counts,
    conditions: [
      condition('Progressing', isProgressing(counts)),
      condition('Complete', phase === 'Complete'),
    ],
  };
}
