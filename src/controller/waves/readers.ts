// What the wave scheduler needs to know of all the readers of a source, and not only of those that
// wait or roll: whether one has proven a value, and whether one of a lower order has yet to.
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../base/group.js';
import type { Settings } from '../../base/settings.js';
import { waveRolloutOf } from '../../pacing/wave-rollout.js';
import type { ActiveRollout, Candidate, Value, Wave } from '../../pacing/waves.js';
import { revisionStartOf } from '../../rollout/record.js';
import { isStampOf } from '../../stamping/config.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import type { FleetsJob } from '../fleets/job.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import { hasChanged, isIdle, readsOf, type Member } from './members.js';
import { isKnownAs, shortNameOf } from './names.js';

interface Standing {
  order: number;
  /** Its pods have come up with just the config on its record. */
  isProof: boolean;
  /** Its rollout is not complete. A deploy, or a second roll, can hide which change that rollout is for. */
  isUnproven: boolean;
  /**
   * Its pods may lack what was written to a source from this time on, in Unix seconds, whatever its
   * record says. That is so after adoption or a new key, which record config as they find it.
   */
  inDoubtFrom: number;
}

/** Nearly every workload has this standing, so it is not stored. */
const USUAL: Standing = { order: 0, isProof: true, isUnproven: false, inDoubtFrom: Infinity };

export class Readers {
  readonly #standings = new Map<string, Standing>();

  constructor(
    private readonly settings: Settings,
    private readonly sources: Cluster['sources'],
    private readonly fleets: FleetsJob,
    private readonly members: ReadonlyMap<string, Member>,
  ) {}

  update(view: WorkloadView): void {
    const standing = standingOf(view, this.members.get(view.id)?.rollout);
    if (isDeepStrictEqual(standing, USUAL)) this.#standings.delete(view.id);
    else this.#standings.set(view.id, standing);
  }

  forget(id: string): void {
    this.#standings.delete(id);
  }

  /** For one round: a value is proven by a workload that reads it, was started with it, and completed that rollout. */
  proofs(): Wave['isProven'] {
    const { sources, fleets } = this;
    const answers = new Map<string, boolean>();
    const isProvenIn = (group: string, value: Value, by: string | undefined) => {
      const question = [group, value.key, by].join(' ');
      const answer =
        answers.get(question) ??
        (group === value.source ? sources.consumersOf(group) : fleets.readersOf(group)).some(
          (each: Observed) =>
            this.#proves(each, fleets.asOwn(each, value)) &&
            (by === undefined || isKnownAs(each, by, sources.key)),
        );
      answers.set(question, answer);
      return answer;
    };
    return (value, by) =>
      [value.copies ?? [], value.source].flat().some((group) => isProvenIn(group, value, by));
  }

  /**
   * For one round: whom a candidate with an order must follow. It names the last one to go, so that the
   * name in the candidate's record rarely changes.
   */
  order(rollouts: ActiveRollout[]): Wave['mustFollow'] {
    const active = groupBy(rollouts, ({ id }) => id);
    const orderOf = (observed: Observed) => this.#standingOf(observed).order;
    const lastFirst = (a: Observed, b: Observed) =>
      orderOf(b) - orderOf(a) || (a.id < b.id ? 1 : -1);
    const answers = new Map<string, Observed[]>();
    const lastBefore = ({ id, namespace, order }: Candidate, value: Value) => {
      const { differences, needsWrite } = this.members.get(id)?.observed.assessment ?? {};
      // If the key may not even have changed, the time of its source says nothing about it. Under a
      // new key, that is known only once the candidate's record has been written.
      const isChanged = differences?.get(value.source)?.exact === true || needsWrite;
      const writtenAt = isChanged ? this.sources.source(value.source)?.writtenAt : undefined;
      const question = [namespace, order, value.source, value.key, writtenAt].join(' ');
      const answer =
        answers.get(question) ??
        [
          this.sources
            .consumersOf(value.source)
            .filter((each) => each.workload.namespace === namespace && orderOf(each) < order)
            .sort(lastFirst)
            .find((each) =>
              this.#hasYetToProve(each, { ...value, writtenAt }, active.get(each.id) ?? []),
            ) ?? [],
        ].flat();
      answers.set(question, answer);
      return answer;
    };
    return (candidate) => {
      const [last] = candidate.change
        .flatMap((value) => lastBefore(candidate, value))
        .sort(lastFirst);
      return last && shortNameOf(last);
    };
  }

  #standingOf({ id }: Observed): Standing {
    return this.#standings.get(id) ?? USUAL;
  }

  #reads({ workload }: Observed, value: Value): boolean {
    return readsOf(WorkloadUpdate.unchanged(workload, this.settings))(value);
  }

  #proves(observed: Observed, value: Value): boolean {
    const { isProof } = this.#standingOf(observed);
    return isProof && !hasChanged(observed, value) && this.#reads(observed, value);
  }

  #hasYetToProve(
    observed: Observed,
    { writtenAt = 0, ...value }: Value & { writtenAt?: number },
    rollouts: readonly ActiveRollout[],
  ): boolean {
    const { id, assessment } = observed;
    const hasNoPodToTry =
      isIdle({ observed, rollout: this.members.get(id)?.rollout }) && !isHalfway(observed);
    if (assessment?.state === 'left-out' || hasNoPodToTry) return false;
    // A failure halts those behind it, and once they are released it must not block them.
    if (rollouts.some((each) => each.failed && each.tries(value) === 'yes')) return false;
    // A new leader may not have read all its sources yet.
    if (!assessment) return true;
    const { isUnproven, inDoubtFrom } = this.#standingOf(observed);
    const isOwed = hasChanged(observed, value) || isUnproven || inDoubtFrom <= writtenAt;
    if (isOwed && this.#reads(observed, value)) return true;
    return rollouts.some((each) => !each.failed && each.tries(value) !== 'no');
  }
}

/** The record of a workload that takes no turns doesn't say that it was paused in mid-rollout. */
const isHalfway = ({ workload: { progress } }: Observed) =>
  progress.state !== 'empty' && progress.updated !== 0 && !progress.isAvailable;

function standingOf(view: WorkloadView, inWave: Member['rollout']): Standing {
  const { workload, update, policy, rollout: status } = view;
  const rollout = inWave ?? waveRolloutOf(workload, update.record, status);
  const hasRun = rollout?.ended === 'complete' || status.reason === 'Available';
  const isStamped = wasStartedWithRecord(view);
  return {
    order: policy.order.value,
    isProof: isStamped && hasRun,
    isUnproven: !hasRun,
    inDoubtFrom: isStamped ? Infinity : doubtFrom(view),
  };
}

/** There is no doubt if its pods are younger than all that was recorded as it was found. */
function doubtFrom({ workload, update: { record }, evaluation }: WorkloadView): number {
  const startedAt = Math.max(revisionStartOf(record).at, workload.deployedAt);
  const isRecorded = record?.keyId === evaluation?.facts.key.id;
  const intervals = record?.history?.uncertainIntervals ?? [];
  return !isRecorded || intervals.some(([, to]) => to > startedAt) ? startedAt + 1 : Infinity;
}

/** False after adoption or a change of scope, which record config that no rollout has tried. */
function wasStartedWithRecord({ update, evaluation, assessment }: WorkloadView): boolean {
  const { record, action } = update;
  if (!evaluation || !record || assessment?.state === 'left-out') return false;
  // Without its snapshot the rule compares nothing, so every new value would look like the recorded one.
  if (assessment?.refused?.isLost) return false;
  return action ? record.cause.length > 0 : isStampOf(record, update, evaluation.facts.key);
}
