// What confighash promises, in terms of plain values. The oracle shares no code with confighash, and
// reads none of its digests, records or annotations. It is told what users did, what pods did, and what
// users were told. Each allowance marked "Limit" is one that docs/reference states.
import { LogOracle } from './log.js';
import {
  checkBrokenPods,
  checkEviction,
  checkFirstStart,
  checkWaitPassed,
  checkWarningIsGiven,
} from './pods.js';
import { deadlinesOf, updateFailure, updateProof } from './proof.js';
import { isIntact, refusedSources } from './refusals.js';
import { followWrite } from './revisions.js';
import { checkRollbackIsMade } from './rollbacks.js';
import { followsAnother, isToldToFollow } from './stages.js';
import { isSecret, sourcesOf, valuesOf, without } from './values.js';
import { Waves } from './waves.js';
import { Workload } from './workload.js';

const TICK_MS = 4000;

export class Oracle {
  violations = [];
  /** How often each promise was put to the test. */
  checks = {};
  workloads = new Map();
  /** The pods that have started on refused config, until an Event names them. */
  unwarned = new Set();
  /** By snapshot: its source, and what that held when a revision first named the snapshot. */
  #snapshots = new Map();

  constructor(sim, { limit, timeoutMs, evicts }) {
    Object.assign(this, { sim, api: sim.api, clock: sim.clock, timeoutMs, evicts });
    this.waves = new Waves(this, limit);
    this.log = new LogOracle(this);
    this.api.watchers.add(
      (kind, id, object) => kind === 'configmap' && object && this.#snapshotMade(id),
    );
    this.#tick();
  }

  count(check) {
    this.checks[check] = (this.checks[check] ?? 0) + 1;
  }

  fail({ name }, problem) {
    this.sim.note(`VIOLATION ${name}: ${problem}`);
    this.violations.push(`${name}: ${problem}`);
  }

  /** Counts one check, and returns its assertion. */
  expecting(workload, check) {
    this.count(check);
    return (holds, problem) => holds || this.fail(workload, problem);
  }

  undisturbedSince({ name }) {
    return this.sim.undisturbedSince(name);
  }

  // What it is told.

  written(name, write) {
    if (write.kind === 'create') this.workloads.set(name, new Workload(name, this.api));
    const workload = this.workloads.get(name);
    followWrite(this, workload, write);
    if (write.kind) Object.assign(workload, { urgent: undefined, isAdopted: !write.seen });
    if (write.kind) workload.revisedAt = workload.movedAt = this.clock.now;
    if (write.kind || write.intent?.type === 'release') workload.haltedFor = undefined;
    if (write.seen && write.isStored)
      for (const value of workload.live(write.seen.sources))
        workload.actedOn.set(value, this.clock.now);
    this.#update(workload);
  }

  deleted(name) {
    this.workloads.delete(name);
  }

  sourceChanged(id) {
    this.log.sourceChanged(id);
    for (const workload of this.workloads.values()) {
      const { refusal, config } = workload;
      if (refusal && !isIntact(workload)) refusal.isCertain = false;
      if (sourcesOf(config.reads).includes(id)) workload.haltedFor = undefined;
      this.#update(workload);
    }
  }

  snapshotsDeleted(name) {
    const workload = this.workloads.get(name);
    for (const config of [workload.config, ...workload.proven]) config.isLost = true;
  }

  keyLost() {
    for (const workload of this.workloads.values()) {
      const { reads, snapshots } = workload.config;
      workload.isAdopted = true;
      if (workload.refusal) workload.refusal.isUnderLostKey = true;
      // Limit: with neither the key nor the snapshot, nothing tells what its pods were given.
      if (!workload.hasSnapshots) workload.config.mayRollInVain = true;
      for (const id of sourcesOf(reads)) if (!(id in snapshots)) workload.unrecorded.add(id);
    }
  }

  /** The workload's controller has just acted. */
  observe(name, hasTimedOut) {
    const workload = this.workloads.get(name);
    const { status } = workload.object;
    if (status !== workload.status) workload.movedAt = this.clock.now;
    this.#update(Object.assign(workload, { status, hasTimedOut }));
  }

  podChanged(pod, news) {
    const workload = this.workloads.get(pod.owner);
    if (!workload) return;
    if (news === 'running') {
      pod.changedAt = Object.fromEntries(
        sourcesOf(pod.values).map((id) => [id, this.api.sources.get(id)?.writtenAt]),
      );
      if (pod.restarts === 0) checkFirstStart(this, workload, pod);
    }
    this.#update(workload);
  }

  reported(name, report) {
    const workload = this.workloads.get(name);
    if (!workload) return;
    workload.events.push({ ...report, at: this.clock.now });
    if (report.reason !== 'RolloutHalted') return;
    const values = without(workload.live(), workload.config.values);
    workload.haltedFor = { values, wasSafe: workload.isPinned && workload.hasSnapshots };
  }

  evicted(pod) {
    checkEviction(this, this.workloads.get(pod.owner), pod);
  }

  /** Whether nothing is owed to the workload, and yet `wait` must not pass. */
  couldFoolWait(name) {
    const workload = this.workloads.get(name);
    const live = workload.live();
    const isOld = ({ values = [] }) => without(values, live).length > 0;
    const isDown = workload.pods.length > 0 && !workload.config.proof;
    return workload.differing().length === 0 && (isDown || workload.pods.some(isOld));
  }

  waitPassed(name) {
    checkWaitPassed(this, this.workloads.get(name));
  }

  /** All that a snapshot holds, by the name of its source. One yet to be made gets what was read. */
  contentOf(snapshot, source, read = this.api.sources) {
    const made = this.api.sources.get(snapshot);
    if (!this.#snapshots.has(snapshot)) {
      const values = valuesOf([source], made ? new Map([[source, made]]) : read);
      this.#snapshots.set(snapshot, { source, values });
    }
    return this.#snapshots.get(snapshot).values;
  }

  #snapshotMade(snapshot) {
    const made = this.api.sources.get(snapshot);
    const { source, values } = this.#snapshots.get(snapshot) ?? {};
    if (!source) return;
    this.expecting({ name: snapshot }, 'a snapshot')(
      without(valuesOf([source], new Map([[source, made]])), values).length === 0,
      'it holds other content than was pinned',
    );
  }

  // What it is asked when the faults have stopped.

  /** Returns the pods that an Event tells the user to delete. */
  checkPods() {
    return [...this.workloads.values()].flatMap((workload) => checkBrokenPods(this, workload));
  }

  /** A pinned workload gets a good Secret whatever its ConfigMaps hold. */
  checkRotation() {
    for (const workload of this.workloads.values()) {
      if (!workload.isPinned || !workload.hasSnapshots) continue;
      const lacking = without(workload.live(), workload.config.values).filter(isSecret);
      // Limit: a rollout that fails with a new Secret halts that Secret, whatever the cause.
      if (workload.wasHalted && lacking.some((value) => this.waves.isSuspectSecret(value))) {
        this.count('limit: a Secret is halted with a failed rollout');
        continue;
      }
      // Limit: a leader that has not seen a source before takes all the keys that are read for changed.
      const alike = workload
        .live()
        .filter((value) => sourcesOf(lacking).includes(sourcesOf([value])[0]));
      const isUnseen = this.undisturbedSince(workload) > workload.revisedAt;
      if (
        workload.wasHalted &&
        isUnseen &&
        alike.some((value) => this.waves.isSuspectSecret(value))
      ) {
        this.count('limit: a Secret is halted for a key that has not changed');
        continue;
      }
      // Limit: a roll brings all that is owed, so a Secret waits with a ConfigMap that must follow.
      if (followsAnother(this, workload, without(workload.live(), workload.config.values))) {
        this.count('a rotation that waits for a lower order');
        continue;
      }
      const isKeepingOut = workload.differing().some((id) => !isSecret(id));
      this.expecting(workload, `a rotation${isKeepingOut ? ' beside a refusal or a halt' : ''}`)(
        lacking.length === 0,
        `the rotation to ${lacking} never came`,
      );
    }
  }

  /** The workloads that may be keeping config out because it was rolled back. */
  refusing() {
    return [...this.workloads.values()]
      .filter((each) => refusedSources(each).length > 0)
      .map(({ name }) => name);
  }

  /** Limit: a reader that was adopted, or has outlived the key, may block later orders until it is restarted. */
  adoptedBlockers() {
    const all = [...this.workloads.values()];
    const blocks = (other) => (each) =>
      isToldToFollow(each, other) && without(each.live(), each.config.values).length > 0;
    const found = all.filter((other) => other.isAdopted && all.some(blocks(other)));
    if (found.length > 0) this.count('limit: an adopted reader blocks a later order');
    return found.map(({ name }) => name);
  }

  checkAllArrived() {
    for (const workload of this.workloads.values()) {
      const lacking = without(workload.live(), workload.config.values);
      this.expecting(workload, 'a workload that must end up to date')(
        lacking.length === 0,
        `the roll for ${lacking} never came`,
      );
    }
  }

  #update(workload) {
    const { now } = this.clock;
    updateProof(workload, now, this.undisturbedSince(workload));
    updateFailure(workload, now, deadlinesOf(workload, this.timeoutMs));
    this.waves.observe(workload);
    checkRollbackIsMade(this, workload);
  }

  #tick() {
    if (this.violations.length > 0) return;
    for (const workload of this.workloads.values()) this.#update(workload);
    for (const pod of this.unwarned) checkWarningIsGiven(this, pod);
    this.clock.after(TICK_MS, () => this.#tick());
  }
}
