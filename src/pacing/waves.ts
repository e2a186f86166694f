import type { Waiting } from './deferral.js';
import type { Intent } from './intent.js';

/**
 * One key of one source, such as the password in `secret/shop/db`, with the value that it has now.
 * A change is a list of these. Each is proven, or not, by what workloads have run.
 */
export interface Value {
  source: string;
  /** `*` stands for the source as a whole, and for keys that are gone from it. */
  key: string;
}

/** A rollout for config that has not completed. */
export interface Trial {
  id: string;
  /** Such as `deployment/web`. */
  name: string;
  /** When it began, in Unix seconds. */
  at: number;
  failed: boolean;
  /** Its workload is about to roll again, for newer config. */
  retrying: boolean;
  /** A source of its workload is being read, so any doubt about it will soon be over. */
  isUnread?: boolean;
  /** `maybe` if the source has changed since, and it isn't known in which keys. */
  tries(value: Value): 'yes' | 'maybe' | 'no';
  /** Whether its workload reads that key, and rolled with an older value. */
  predates(value: Value): boolean;
}

/** A workload whose roll waits only for its turn. */
export interface Candidate {
  id: string;
  change: Value[];
  waiting: Waiting;
  /** `recovering`: its last rollout for config has not completed. */
  health: 'recovering' | 'healthy' | 'unhealthy';
  /** It goes back to the config that it last ran healthily. */
  isFix: boolean;
  /** It is paused in mid-rollout, so it can't take a turn until it is resumed. */
  frozen: boolean;
}

export interface Wave {
  trials: readonly Trial[];
  candidates: readonly Candidate[];
  /** Turns that are being written now. */
  granted: readonly Pick<Candidate, 'id' | 'change'>[];
  /** Whether some workload, or the one named `by`, has completed a rollout with this value. */
  isProven: (value: Value, by?: string) => boolean;
  limit: number;
}

/** A workload that the last change broke tries the next one first. The unhealthy go last. */
const ORDER = ['recovering', 'healthy', 'unhealthy'];

const inOrder = (a: Candidate, b: Candidate) =>
  ORDER.indexOf(a.health) - ORDER.indexOf(b.health) ||
  a.waiting.since - b.waiting.since ||
  (a.id < b.id ? -1 : 1);

const idOf = ({ source, key }: Value) => `${source}:${key}`;

/** What each candidate does next: go, wait, or halt. */
export function planWave(wave: Wave): Map<string, Intent> {
  const { trials, isProven, limit } = wave;
  const slots = new Set(trials.filter(({ failed }) => !failed).map(({ id }) => id));
  const starting = new Map<string, Value>();
  const grant = ({ id, change }: Wave['granted'][number]) => {
    slots.add(id);
    for (const value of change) starting.set(idOf(value), value);
  };
  wave.granted.forEach(grant);

  const verdictFor = (candidate: Candidate): Intent => {
    const { id, change, isFix } = candidate;
    const others = isFix ? [] : trials.filter((trial) => trial.id !== id);
    const by = haltedBy(candidate, others, isProven);
    if (by !== undefined) return { type: 'halt', by };
    if (candidate.frozen || slots.size - Number(slots.has(id)) >= limit) return { type: 'wait' };
    const isCanary = (trial: Trial, value: Value) => {
      const tries = trial.tries(value);
      if (tries === 'yes') return slots.has(trial.id);
      // Two workloads that both need the fix must not wait for each other on a guess.
      const mayWait = candidate.health !== 'recovering' || trial.isUnread === true;
      return tries === 'maybe' && mayWait && (!trial.failed || trial.retrying);
    };
    const hasCanary = (value: Value) =>
      starting.has(idOf(value)) || others.some((trial) => isCanary(trial, value));
    if (!isFix && change.some((value) => hasCanary(value) && !isProven(value)))
      return { type: 'wait' };
    // A roll on top of an unfinished one tries that one's values again.
    const own = isFix ? undefined : trials.find((trial) => trial.id === id);
    if (
      own &&
      [...starting.values()].some((value) => own.tries(value) === 'yes' && !isProven(value))
    )
      return { type: 'wait' };
    grant(candidate);
    return { type: 'go' };
  };
  return new Map(wave.candidates.toSorted(inOrder).map((each) => [each.id, verdictFor(each)]));
}

/** The name of the workload whose failure stops this candidate, if any does. */
function haltedBy({ change, waiting }: Candidate, trials: Trial[], isProven: Wave['isProven']) {
  const { reason, released = 0, by } = waiting;
  const isForgiven = ({ at, name }: Trial) => at < released || (at === released && name === by);
  const failure = trials.find(
    (trial) =>
      trial.failed &&
      !isForgiven(trial) &&
      change.some((value) => trial.tries(value) === 'yes') &&
      // A value that is newer than the failure may be the fix, so it gets a canary of its own.
      !change.some((value) => trial.predates(value)),
  );
  if (failure || reason !== 'halted') return failure?.name;
  // Deleting the failed workload says nothing good of the config. Only a completed rollout does.
  const hasRecovered =
    change.some((value) => isProven(value, by)) || change.every((value) => isProven(value));
  return hasRecovered ? undefined : (by ?? '');
}
