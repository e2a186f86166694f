// The wave scheduler. When a Secret that twenty workloads read changes, one of them rolls first as
// the canary. The others follow once it has completed, a few at a time, and halt if it fails.
import { groupBy } from '../base/group.js';
import type { Intent } from './intent.js';
import { byPlace, queuesOf, type Placed } from './queue.js';
import { Slots, type SlotUser } from './slots.js';

/**
 * One key of one source, such as the password in `secret/shop/db`, with the value that it has now.
 * A change is a list of these. Each is proven, or not, by what workloads have run.
 */
export interface Value {
  source: string;
  /** `*` stands for the source as a whole, and for keys that are gone from it. */
  key: string;
  /** In a fleet: what the copies of the source that have this very content share. */
  copies?: string;
}

/** A rollout for config that has not completed. */
export interface ActiveRollout extends SlotUser {
  /** Such as `deployment/web`. */
  name: string;
  /** What workloads of other namespaces know it as, since they may not learn its name. */
  alias: () => string;
  /** When it began, in Unix seconds. */
  at: number;
  failed: boolean;
  /** Its workload is about to roll again, for newer config. */
  retrying: boolean;
  /** A source of its workload is being read, so any doubt about what it tries will soon be over. */
  isUnread?: boolean;
  /** Whether its pods try out this value. `maybe` if the source has changed since, in unknown keys. */
  tries(value: Value): 'yes' | 'maybe' | 'no';
  /** Whether its workload reads that key, and rolled with an older value. */
  predates(value: Value): boolean;
}

/** A workload whose roll waits only for its turn. */
export interface Candidate extends SlotUser, Placed {
  /** The stamp that it would get. The turn counts for that config alone. */
  config: string | undefined;
  change: Value[];
  /** For a pinned workload that is halted: its other changes, such as a Secret's, and the stamp for those. */
  rest?: Pick<Candidate, 'config' | 'change'> & { needsNoTurn?: boolean };
  /** The roll goes back to the config that it last ran healthily. */
  isFix: boolean;
  /** The workload is paused in mid-rollout, so it can't take a turn until it is resumed. */
  frozen: boolean;
}

export interface Wave {
  rollouts: readonly ActiveRollout[];
  candidates: readonly Candidate[];
  /** Turns that are being written now. */
  granted: readonly (SlotUser & Pick<Candidate, 'change'>)[];
  /** Whether some workload, or the one named `by`, has completed a rollout with this value. */
  isProven: (value: Value, by?: string) => boolean;
  /** The values that workloads with pods have yet to roll. */
  owed: readonly Value[];
  /** For the whole cluster. 0 is no limit. */
  limit: number;
  /** When a workload of that team, or in that line, last got a turn. 0 if none has. */
  servedAt: (line: string) => number;
  /** A workload of a lower order that has yet to prove one of the candidate's values, if there is one. */
  mustFollow: (candidate: Candidate) => string | undefined;
}

/** How the alias of a workload in another namespace begins. */
export const ELSEWHERE = 'elsewhere/';

/** What each candidate does next: go, wait, or halt. */
export function planWave(wave: Wave): Map<string, Intent> {
  const plan = new Plan(wave);
  const turns = new Map<string, Intent>();
  const decide = (candidate: Candidate) => {
    const turn = plan.turnOf(candidate);
    turns.set(candidate.id, turn);
    return turn;
  };
  const tiers = groupBy(wave.candidates.toSorted(byPlace), tierOf);
  for (const tier of TIERS) {
    let queues = queuesOf(tiers.get(tier) ?? [], plan.slots, wave.servedAt);
    // In each round, every queue gets one turn.
    while (queues.length > 0)
      queues = queues
        .map((queue) => {
          const granted = queue.findIndex((each) => decide(each).type === 'go');
          return granted < 0 ? [] : queue.slice(granted + 1);
        })
        .filter((queue) => queue.length > 0);
  }
  return turns;
}

const TIERS = ['urgent', 'retrying', 'usual', 'idle'] as const;

function tierOf({ isIdle, waiting, health, change, namespace }: Candidate): (typeof TIERS)[number] {
  if (isIdle) return 'idle';
  if (waiting.urgent) return 'urgent';
  // A workload that another namespace's source broke is the canary for its fix, whoever's turn it is.
  const isShared = change.some(({ source }) => source.split('/')[1] !== namespace);
  return health === 'recovering' && isShared ? 'retrying' : 'usual';
}

/** One round of the scheduler. Each turn that it grants counts for the candidates after it. */
class Plan {
  readonly slots: Slots;
  /** The values that the granted turns bring. */
  readonly #starting = new Map<string, Value>();
  /** The values that workloads with pods wait for a turn with, and all that they have yet to roll. */
  readonly #queued: Set<string>;
  readonly #owed: Set<string>;
  /** The candidates that wait for a lower order. */
  readonly #following: Set<string>;

  constructor(private readonly wave: Wave) {
    const withPods = wave.candidates.filter(({ isIdle }) => !isIdle);
    this.#queued = new Set(
      withPods.flatMap(({ change, rest }) => (rest?.change ?? change).map(idOf)),
    );
    this.#owed = new Set(wave.owed.map(idOf));
    const following = wave.candidates.filter((each) => this.#mustFollow({ ...each, ...each.rest }));
    this.#following = new Set(following.map(({ id }) => id));
    this.slots = new Slots(wave.limit);
    for (const rollout of wave.rollouts) if (!rollout.failed) this.slots.take(rollout);
    for (const turn of wave.granted) this.#grant(turn);
  }

  turnOf(candidate: Candidate): Intent {
    const { rest, waiting } = candidate;
    if (!rest) return this.#turnFor(candidate);
    // The halt on a pinned workload's ConfigMaps doesn't keep its other changes out.
    const whole = this.#turnFor({ ...candidate, waiting: { ...waiting, reason: 'halted' } });
    if (whole.type !== 'halt') return whole;
    if (rest.needsNoTurn) return { type: 'go', config: rest.config };
    return rest.change.length > 0 ? this.#turnFor({ ...candidate, ...rest }) : whole;
  }

  #turnFor(candidate: Candidate): Intent {
    const { id, config, isFix } = candidate;
    // Nobody else's rollout keeps a workload from going back to config that it has run.
    const others = isFix ? [] : this.wave.rollouts.filter((rollout) => rollout.id !== id);
    const by = haltedBy(candidate, others, this.wave.isProven);
    if (by !== undefined) return { type: 'halt', by, config };
    const after = this.#mustFollow(candidate);
    if (after !== undefined) return { type: 'wait', by: after, config };
    if (candidate.isIdle) return { type: this.#isLast(candidate, others) ? 'go' : 'wait', config };
    // An urgent roll heeds only the cluster's limit.
    const { urgent } = candidate.waiting;
    const hasSlot = this.slots.isFreeFor(urgent ? { ...candidate, pools: [] } : candidate);
    const needsCanary = !isFix && !urgent?.allAtOnce;
    if (candidate.frozen || !hasSlot || (needsCanary && this.#waitsForCanary(candidate, others)))
      return { type: 'wait', config };
    this.#grant(candidate);
    return { type: 'go', config };
  }

  #mustFollow(candidate: Candidate): string | undefined {
    const isFree = candidate.order === 0 || candidate.isFix || candidate.waiting.urgent?.allAtOnce;
    return isFree ? undefined : this.wave.mustFollow(candidate);
  }

  #grant(turn: Wave['granted'][number]): void {
    this.slots.take(turn);
    for (const value of turn.change) for (const id of idsOf(value)) this.#starting.set(id, value);
  }

  /** Whether no workload with pods is still to try out one of this candidate's values. */
  #isLast({ change }: Candidate, others: ActiveRollout[]): boolean {
    const isAwaited = (value: Value) =>
      this.#queued.has(idOf(value)) ||
      others.some((rollout) => !rollout.failed && rollout.tries(value) !== 'no') ||
      // A workload that is held, say, is waited for only until another has proven the value.
      (this.#owed.has(idOf(value)) && !this.wave.isProven(value));
    return !change.some(isAwaited);
  }

  /** Whether another workload is trying out an unproven value that this one's roll would bring too. */
  #waitsForCanary(candidate: Candidate, others: ActiveRollout[]): boolean {
    const { rollouts, isProven } = this.wave;
    const isCanary = (rollout: ActiveRollout, value: Value) => {
      const tries = rollout.tries(value);
      if (tries === 'yes') return this.slots.has(rollout.id);
      // Two workloads that both need the fix must not wait for each other on a guess.
      const mayWait = candidate.health !== 'recovering' || rollout.isUnread === true;
      // Nor must a workload wait for the retry of one that has to follow it.
      const willRetry = rollout.retrying && !this.#following.has(rollout.id);
      return tries === 'maybe' && mayWait && (!rollout.failed || willRetry);
    };
    const hasCanary = (value: Value) =>
      idsOf(value).some((id) => this.#starting.has(id)) ||
      others.some((rollout) => isCanary(rollout, value));
    if (candidate.change.some((value) => hasCanary(value) && !isProven(value))) return true;
    // A roll on top of an unfinished one tries that one's values again.
    const own = rollouts.find(({ id }) => id === candidate.id);
    if (!own) return false;
    return [...this.#starting.values()].some(
      (value) => own.tries(value) === 'yes' && !isProven(value),
    );
  }
}

/** The copies in a fleet are one value. */
export const idOf = ({ source, key, copies = source }: Value) => `${copies}:${key}`;

/** A copy can also have readers that are not in its fleet. */
const idsOf = (value: Value) => [idOf(value), idOf({ ...value, copies: undefined })];

/** The name of the workload whose failure stops this candidate, if any does. */
function haltedBy(
  { change, waiting, namespace }: Candidate,
  rollouts: ActiveRollout[],
  isProven: Wave['isProven'],
): string | undefined {
  const { reason, released = 0, by } = waiting;
  const nameOf = (rollout: ActiveRollout) =>
    rollout.namespace === namespace ? rollout.name : rollout.alias();
  const isReleased = (rollout: ActiveRollout) =>
    rollout.at < released || (rollout.at === released && nameOf(rollout) === by);
  const failures = rollouts.filter(
    (rollout) =>
      rollout.failed &&
      !isReleased(rollout) &&
      change.some((value) => rollout.tries(value) === 'yes') &&
      // A value that is newer than the failure may be the fix, so it gets a canary of its own.
      !change.some((value) => rollout.predates(value)),
  );
  // The name on record stays while it is true, since another would cost a write.
  const failure = failures.find((each) => nameOf(each) === by) ?? failures[0];
  if (failure || reason !== 'halted') return failure && nameOf(failure);
  // Deleting the failed workload says nothing good about the config. Only a completed rollout does.
  const hasRecovered =
    change.some((value) => isProven(value, by)) || change.every((value) => isProven(value));
  return hasRecovered ? undefined : (by ?? '');
}
