// Keeps the log of changes (`--changes`): it opens an entry for each change of a source that something
// reads, and follows each reader until the change has reached it. No decision depends on this job.
import { findChange, versionIn } from '../../changes/identity.js';
import type { Workload } from '../../kinds/workload.js';
import { isProviderClass } from '../../sources/kinds.js';
import { addressOf, type SourceId } from '../../sources/source.js';
import type { RolloutEventsJob } from '../events/rollouts.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, SourceRead, WorkloadChange, WorkloadView } from '../observed/workload.js';
import { readerId, type Entry } from './entry.js';
import { owedChanges, rolledChanges, type Finding } from './findings.js';
import { Following } from './following.js';
import { Sighting, specFor } from './sighting.js';
import type { ChangeStore } from './store.js';

/** A record can be ahead of the source's watch. A change that only a record tells of must last this long. */
const DOUBT_MS = 1000;
/** How long a new leader gives the readers on the stored entries to turn up. */
const ROLL_CALL_MS = 10_000;

export class LogJob implements Job {
  readonly following: Following;
  /** The workloads whose record this leader has compared with the log, and whether that was for their present revision. */
  readonly #compared = new WeakMap<Observed, boolean>();
  /** Since when a workload has told of a change that the log lacks. */
  readonly #doubted = new WeakMap<Observed, number>();
  /** The stored entries that were open, until their roll call has ended. */
  readonly #resumed = new Set<Entry>();
  #sighting: Sighting | undefined;

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
    readonly store: ChangeStore,
    private readonly rollouts: RolloutEventsJob,
  ) {
    this.following = new Following(host, store);
  }

  onSourceRead(read: SourceRead): void {
    if (this.store.isListed && !isProviderClass(read.id))
      this.#sighting = new Sighting(read, this.store, this.host.now);
  }

  onChange({ observed, isNewRevision }: WorkloadChange): void {
    if (isNewRevision && this.#compared.has(observed)) this.#compared.set(observed, false);
  }

  onAssessed(view: WorkloadView): void {
    const { id, workload, assessment } = view;
    if (!this.store.isListed) return;
    // At the start of a term a namespace may only be late, and the roll call decides about it.
    const isOff = !this.cluster.isEnabled(workload.namespace) && this.#resumed.size === 0;
    if (isOff || assessment?.state === 'left-out') return this.following.drop(workload);
    if (!assessment) return;
    if (this.#sighting) this.#takeSighting(view, this.#sighting);
    if (this.#compareRecord(view)) this.following.update(view, this.rollouts.followed(id)?.phase);
  }

  onGone({ workload }: Observed): void {
    this.following.remove(readerId(workload));
  }

  onEvent(event: ControllerEvent): void {
    if (event.type === 'changes-listed' && event.changes) {
      for (const entry of this.store.all)
        if (this.following.resume(entry)) this.#resumed.add(entry);
      this.#callRollLater();
    } else if (event.type === 'timer' && event.timer.name === 'roll-call') this.#callRoll();
  }

  /** A write that is no change, such as a new label, must not look like one to the next leader. */
  onIdle(): void {
    const { id = '', after } = this.#sighting?.read ?? {};
    this.#sighting = undefined;
    if (!after) return;
    for (const [index, entry] of this.store.of(id).entries()) {
      const hasOpen = this.#resumed.has(entry) || this.following.isFollowed(entry);
      if ((index === 0 || hasOpen) && entry.extendTo(after) && hasOpen) this.store.touch(entry);
    }
  }

  #takeSighting(view: WorkloadView, sighting: Sighting): void {
    const read = sighting.readBy(view);
    if (!read) return;
    const { entry } = sighting;
    entry.addKeys(read.keys);
    this.following.join(view.workload, entry);
    // If the entry stands for several changes, what the workload made of the last one is past.
    if (entry.readers.has(readerId(view.workload)))
      this.following.set(entry, view.workload, { outcome: 'Complete' });
  }

  /** Logs what the workload's record tells of. False while it is too early to believe that. */
  #compareRecord(view: WorkloadView): boolean {
    const { observed, workload, evaluation, assessment } = view;
    if (!evaluation || !assessment) return true;
    const isCompared = this.#compared.get(observed);
    // While nobody led, a source may have changed again even though an entry for it is open.
    const isWanted = (source: string) =>
      isCompared === undefined || !this.following.entryOf(workload, source);
    const findings = [
      ...(isCompared ? [] : rolledChanges(evaluation).filter(({ source }) => isWanted(source))),
      ...owedChanges(evaluation, assessment, isWanted),
    ];
    const sureAt = (this.#doubted.get(observed) ?? this.host.now) + DOUBT_MS;
    const left = findings.filter((each) => !this.#takeFinding(view, each, this.host.now >= sureAt));
    if (left.length === 0) {
      this.#compared.set(observed, true);
      this.#doubted.delete(observed);
      return true;
    }
    this.#doubted.set(observed, sureAt - DOUBT_MS);
    this.host.emit({
      type: 'timer',
      timer: { name: 'change-found', workloadId: observed.id },
      at: sureAt,
    });
    return false;
  }

  /** Adds the workload to the entry for a finding. False if that must wait until it is sure. */
  #takeFinding({ workload }: WorkloadView, finding: Finding, isSure: boolean): boolean {
    const { source, current, change, time, state, keys } = finding;
    const { namespace } = addressOf(source as SourceId, '');
    const open = this.following.entryOf(workload, source);
    const logged = findChange(this.store.of(source), finding);
    if (state !== 'rolled' && current && logged?.extendTo(current)) this.store.touch(logged);
    if (open && (open === logged || versionIn(open.spec) > finding.version)) return true;
    if (logged) return this.#joinLogged(workload, logged, finding, isSure);
    if (this.store.mayHavePruned(namespace, time)) return true;
    if (!isSure) return false;
    const entry = this.store.open(namespace, specFor(source, current, change, time), true);
    entry.addKeys(keys, hasMoreKeys(finding));
    this.following.join(workload, entry);
    return true;
  }

  #joinLogged(workload: Workload, entry: Entry, finding: Finding, isSure: boolean): boolean {
    const { state, keys } = finding;
    // Any other entry has counted all its readers, so one that has rolled is no news to it.
    const awaitsReaders = entry.isFound || entry.hasUnlistedOpen;
    if (state === 'rolled' && (!awaitsReaders || entry.readers.has(readerId(workload))))
      return true;
    if (state === 'owed' && !awaitsReaders && !isSure) return false;
    if (entry.isFound) entry.addKeys(keys, hasMoreKeys(finding));
    this.following.join(workload, entry);
    return true;
  }

  #callRollLater(): void {
    const at = this.host.now + ROLL_CALL_MS;
    if (this.#resumed.size > 0) this.host.emit({ type: 'timer', timer: { name: 'roll-call' }, at });
  }

  /** Ends the wait for readers that were deleted, or left out, while nobody led. */
  #callRoll(): void {
    const { cluster, following } = this;
    if (!cluster.isListed || cluster.listFailedAt !== undefined) return this.#callRollLater();
    const all = new Map(
      [...cluster.workloads.values()].map(({ workload }) => [readerId(workload), workload]),
    );
    for (const id of following.readerIds) {
      const workload = all.get(id);
      if (!workload) following.remove(id);
      else if (!cluster.isEnabled(workload.namespace)) following.drop(workload);
    }
    const isUnread = ({ assessment }: Observed) => !assessment;
    for (const entry of this.#resumed) {
      if (cluster.sources.consumersOf(entry.source).some(isUnread)) continue;
      if (entry.forgetUnlistedUnderWay()) this.store.touch(entry);
      this.#resumed.delete(entry);
    }
    this.#callRollLater();
  }
}

const hasMoreKeys = ({ keys, change }: Finding) => keys.length === 0 || change.more === true;
