// What waves promise. A workload's `trial` is its unfinished rollout for config: the new `values` that
// it tries out, and the `deadline` before which it can't have failed.
import { NOTICE_MS, SLACK_MS } from './proof.js';
import { refusedValues } from './refusals.js';
import { checkOrder, mayHaveSoaked, sameInFleet, twinOf, urgencyOf } from './stages.js';
import { isSecret, sourceOf, sourcesOf, without } from './values.js';

export class Waves {
  /** The values with which some rollout has completed, and those with which one may have failed. */
  #proven = new Set();
  #suspect = new Set();

  constructor(oracle, limit) {
    Object.assign(this, { oracle, limit, clock: oracle.clock, hasTurns: limit > 0 });
  }

  observe(workload) {
    const { paused, replicas } = workload.object.spec;
    if (paused || replicas === 0 || workload.isOnDelete || workload.isStuck)
      workload.idleAt = this.clock.now;
    const withTwins = (values) =>
      values.flatMap((each) => [each, twinOf(this.oracle, each) ?? each]);
    if (mayHaveSoaked(workload, this.clock.now)) {
      workload.trial = undefined;
      for (const value of withTwins(workload.config.values)) this.#proven.add(value);
    }
    if (workload.config.mayHaveFailed && workload.config.proof !== 'certain') {
      if (workload.trial) workload.trial.deadline = 0;
      for (const value of withTwins(workload.config.values)) this.#suspect.add(value);
    }
    if (workload.refusal)
      for (const value of withTwins(refusedValues(workload))) this.#suspect.add(value);
    if (workload.object.spec.replicas === 0) workload.trial = undefined;
  }

  /** A new revision that is no roll goes on trying what it keeps. */
  revised({ trial, config }) {
    if (trial) trial.values = trial.values.filter((value) => config.values.includes(value));
  }

  /** After a rollback it is the canary only for what did not go back, such as a Secret. */
  returned(workload, sources) {
    const { trial } = workload;
    const keptOut = workload.differing(sources);
    const values = trial?.values.filter((value) => !keptOut.includes(sourceOf(value)));
    workload.trial = values?.length ? { ...trial, values } : undefined;
  }

  /** Whether a failure elsewhere may have halted the workload, which then keeps its snapshots. */
  mayBeHalted(workload, live, differing) {
    const isSuspect = (value) => differing.includes(sourceOf(value)) && this.#suspect.has(value);
    return this.hasTurns && workload.isPinned && live.some(isSuspect);
  }

  /** A roll for config has taken the workload from the config `before` to its present one. */
  rolled(workload, before, sources, deadlineMs) {
    const change = without(workload.config.values, before.values);
    const wasPinned = Object.keys(before.snapshots).length > 0;
    const { paused, replicas } = workload.object.spec;
    const isEvicted = workload.setting('evict') === 'true' && this.oracle.evicts;
    const isStuck = workload.isStuck || (workload.trial !== undefined && workload.seemsStuck);
    // Limit: a workload whose pods a roll would not replace takes no turn.
    const isFrozen = paused || (workload.isOnDelete && !isEvicted) || isStuck;
    // Limit: without pins it would read the live sources when it wakes, whatever its stamp says.
    const isAsleep = replicas === 0 && !wasPinned;
    const urgent = urgencyOf(workload, sources);
    if (!isFrozen && !isAsleep) {
      // A soak can end with no event.
      for (const other of this.#othersThan(workload)) this.observe(other);
      if (this.limit > 0) this.#checkSlot(workload, urgent);
      if (this.limit > 0 && !urgent?.allAtOnce) this.#checkCanary(workload, change, sources);
      if (!urgent?.allAtOnce) checkOrder(this.oracle, workload, change, sources);
      if (!urgent?.allAtOnce) this.#checkFleet(workload, change);
    }
    this.revised(workload);
    const values = [...(workload.trial?.values ?? []), ...change];
    const { now } = this.clock;
    // A roll on top of a soak that may not have ended keeps that rollout's age.
    const maySoak = workload.soakMs > 0 && before.proof !== 'certain';
    const since = workload.trial?.since ?? (maySoak ? workload.rollingSince : undefined) ?? now;
    workload.rollingSince = since;
    workload.trial =
      isFrozen || replicas === 0 ? undefined : { values, since, deadline: now + deadlineMs };
    workload.isReleased = false;
  }

  #othersThan(workload) {
    return [...this.oracle.workloads.values()].filter((each) => each !== workload);
  }

  /** Limit: a rollout that is older than the timeout counts only in its own namespace. */
  #isOverdue({ trial }) {
    return this.clock.now > trial.since + this.oracle.timeoutMs - 2 * SLACK_MS;
  }

  #checkSlot(workload, urgent) {
    const expect = this.oracle.expecting(workload, 'a turn in a wave');
    const running = this.#othersThan(workload).filter(
      (each) =>
        this.#isRunning(each) && (each.namespace === workload.namespace || !this.#isOverdue(each)),
    );
    const takesSlot = workload.object.spec.replicas !== 0;
    expect(
      !takesSlot || running.length < this.limit,
      `more rollouts than the limit, beside ${running.map(({ name }) => name)}`,
    );
    if (takesSlot && !urgent) this.#checkPolicyLimit(workload, running);
  }

  /** The other namespace's canary, and its refusal, count for a copy with the same content. */
  #checkFleet(workload, change) {
    const others = this.#othersThan(workload);
    const isKnown = (each) => this.clock.now - this.oracle.undisturbedSince(each) > NOTICE_MS;
    for (const value of change.filter((each) => !this.#proven.has(each))) {
      const twin = sameInFleet(this.oracle, value);
      if (!twin || workload.isReleased || workload.trial || !others.every(isKnown)) continue;
      const first = others.find(
        (each) =>
          (this.#isRunning(each) && !this.#isOverdue(each) && each.trial.values.includes(twin)) ||
          this.refuses(each, twin),
      );
      this.oracle.expecting(workload, 'a canary in a fleet')(
        !first,
        `a second canary in the fleet for ${value}, beside ${first?.name}`,
      );
    }
  }

  #checkCanary(workload, change, sources) {
    const expect = this.oracle.expecting(workload, 'a turn beside a canary');
    const others = this.#othersThan(workload);
    for (const value of change.filter((each) => !this.#proven.has(each))) {
      const canary = others.find(
        (each) =>
          each.trial?.values.includes(value) &&
          !this.#mayPass(workload, each, value, change, sources),
      );
      expect(!canary, `a second canary for ${value}, beside ${canary?.name}`);
      const refuser = !workload.isReleased && others.find((each) => this.refuses(each, value));
      expect(!refuser, `a roll for ${value}, which ${refuser?.name} refuses`);
    }
  }

  /** Limit: the scheduler goes by the leader's copy of the policies, which takes a moment to follow. */
  #checkPolicyLimit(workload, running) {
    const policyOf = (each) => each.origin('maxConcurrentRollouts')?.policy;
    const policy = policyOf(workload);
    const since = Math.max(
      this.oracle.api.policiesChangedAt,
      this.oracle.undisturbedSince(workload),
    );
    if (!policy?.spec.maxConcurrentRollouts || this.clock.now - since < NOTICE_MS) return;
    const peers = running.filter(
      (each) => each.namespace === workload.namespace && policyOf(each) === policy,
    );
    this.oracle.expecting(workload, "a turn under a policy's limit")(
      peers.length < policy.spec.maxConcurrentRollouts,
      `more rollouts than its policy allows, beside ${peers.map(({ name }) => name)}`,
    );
  }

  /** Whether the workload has kept that value out for long enough that the leader must know. */
  refuses(workload, value) {
    const { isCertain, at } = workload.refusal ?? {};
    return (
      isCertain &&
      this.clock.now - Math.max(at, this.oracle.undisturbedSince(workload)) > NOTICE_MS &&
      without(refusedValues(workload), workload.config.values).includes(value)
    );
  }

  /** Whether a Secret's value may be what keeps some other workload's rollout from completing. */
  isSuspectSecret(value) {
    return this.hasTurns && isSecret(value) && this.#suspect.has(value);
  }

  #isRunning({ trial }) {
    return trial?.deadline > this.clock.now;
  }

  /** Whether a workload may roll with a value that the canary has not proven. */
  #mayPass(workload, canary, value, change, sources) {
    const newer = sourcesOf(without(canary.live(sources), canary.config.values));
    // Limit: when the source has changed again, a leader may not know which of its keys have.
    const isInDoubt = newer.includes(sourceOf(value));
    if (this.#isRunning(canary)) return isInDoubt && workload.trial !== undefined;
    const bringsFix = change.some((each) => newer.includes(sourceOf(each)));
    return workload.isReleased || bringsFix || isInDoubt;
  }
}
