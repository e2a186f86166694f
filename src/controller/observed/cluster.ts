import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../base/errors.js';
import { withReferencingRollout } from '../../kinds/workload-ref.js';
import { workloadId, type Workload } from '../../kinds/workload.js';
import type { Intent } from '../../pacing/intent.js';
import { NOTHING_INHERITED } from '../../policy/config-policy.js';
import { resolvePolicy } from '../../policy/resolve.js';
import { notWatched } from '../../reporting/events.js';
import { unrecordedOutcome } from '../../rollout/outcome.js';
import { withOutcome, type Outcome } from '../../rollout/proof.js';
import { rolloutStatus } from '../../rollout/status.js';
import type { HashKey } from '../../sources/key.js';
import { addressKey, type SourceAddress } from '../../sources/source.js';
import { isExactManager, isExactWriteUnrecorded } from '../../stamping/exact.js';
import type { EnabledNamespace } from '../../stamping/facts.js';
import type { Evaluation } from '../../stamping/rule.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent, Reply } from '../messages.js';
import {
  assessmentOf,
  dueProof,
  dueRollback,
  evaluateCached,
  leftOutFor,
  onPinnedConfig,
} from './assess.js';
import { SourceCache, type Consumer } from './sources.js';
import { changeOf, hasSameTemplate, type Observed, type WorkloadView } from './workload.js';

/** Replicas' clocks differ a little, and the webhook must agree that a wait is over. */
const CLOCK_MARGIN_MS = 500;

type Writable<T> = { -readonly [Name in keyof T]: T[Name] };

interface Entry extends Writable<Omit<Observed, keyof Consumer>>, Consumer {
  /** The resourceVersion that a write returned. Older versions from the watch are passed over. */
  minVersion?: number;
  /** What the rollout has come to, until the record says so. The next status may no longer show it. */
  outcome?: Outcome;
  assessAt?: number;
  /** The resourceVersion of an exact manager's deploy, until the record knows of that. */
  deployedVersion?: number;
}

/** What the leader has observed: the key, namespaces, workloads and sources. All jobs read it. */
export class Cluster {
  readonly sources: SourceCache<Entry>;
  readonly #namespaces = new Map<string, EnabledNamespace>();
  readonly #workloads = new Map<string, Entry>();
  /** By prefix, the lists of workloads that have ended: since when each has failed, or null if it is in. */
  readonly #lists = new Map<string, number | null>();
  /** Until the workloads are listed: the sources that have changed, and their namespaces. */
  readonly #changedEarly = new Set<string>();
  /** The workloads to assess once the jobs have heard of the event. */
  readonly #toAssess = new Map<Entry, Partial<Pick<WorkloadView, 'pods' | 'isFirst'>>>();

  constructor(
    private readonly host: Host,
    key: HashKey,
    private readonly callJobs: (call: (job: Job) => void) => void,
  ) {
    this.sources = new SourceCache(host, key);
  }

  get workloads(): ReadonlyMap<string, Observed> {
    return this.#workloads;
  }

  get isListed(): boolean {
    return this.#lists.size >= this.host.options.lists;
  }

  /** Since when a list of workloads has been failing. Undefined if none is. */
  get listFailedAt(): number | undefined {
    return [...this.#lists.values()].findLast((at) => at !== null) ?? undefined;
  }

  isEnabled(namespace: string): boolean {
    return this.#namespaces.has(namespace);
  }

  /** What the rule says of a workload for a write with this intent. Undefined if a source is unread. */
  evaluate({ id, workload }: Observed, intent: Intent): Evaluation | undefined {
    const entry = this.#workloads.get(id);
    return entry && this.#evaluate(entry, this.#unchanged(workload), intent);
  }

  #unchanged(workload: Workload): WorkloadUpdate {
    const update = WorkloadUpdate.unchanged(workload, this.host.options.settings);
    return update.under(this.#namespaces.get(workload.namespace));
  }

  takeIn(event: ControllerEvent): void {
    const within = (prefix: string) =>
      [...this.#workloads.values()].filter(({ id }) => id.startsWith(prefix));
    switch (event.type) {
      case 'key':
        this.sources.useKey(event.key);
        return this.#mark(this.#workloads.values());
      case 'namespace':
        if (event.namespace) this.#namespaces.set(event.name, event.namespace);
        else this.#namespaces.delete(event.name);
        return this.#mark(within('').filter(({ workload }) => workload.namespace === event.name));
      case 'workload':
        if (event.isEarly) return this.#putEarly(event.workload);
        return event.isWrite ? this.#putWritten(event.workload) : this.#put(event.workload);
      case 'workload-ref': {
        const known = this.#workloads.get(event.id);
        return known && this.#update(known, withReferencingRollout(known.workload, event.rollout));
      }
      case 'workload-deleted':
        return this.#remove(this.#workloads.get(event.id));
      case 'listing-workloads':
        // The list is newer than every write so far, even if etcd was restored to lower versions.
        for (const entry of within(event.prefix)) entry.minVersion &&= undefined;
        return;
      case 'listed-workloads':
        this.#lists.set(event.prefix, event.hasFailed ? this.host.now : null);
        if (this.isListed) this.#changedEarly.clear();
        for (const entry of within(event.prefix)) if (!event.ids.has(entry.id)) this.#remove(entry);
        return;
      case 'source':
        return this.#sourceChanged(event.address, event.version);
      case 'listed-sources':
        return this.sources.listed(event.prefix, event.ids);
      case 'read':
        return this.#readEnded(event);
      case 'changes-listed':
        return this.#mark(event.changes ? this.#workloads.values() : []);
      case 'timer': {
        const { timer } = event;
        if (timer.name === 'retry-reads') this.sources.retry(timer.collection);
        const entry = 'workloadId' in timer ? this.#workloads.get(timer.workloadId) : undefined;
        if (entry && timer.name === 'assess') entry.assessAt = undefined;
        return this.#mark(entry ? [entry] : []);
      }
      case 'written':
      case 'pods-listed':
        return this.#replied(event);
      default:
    }
  }

  /** Asks the rule about each workload that the event bears on, and tells the jobs. */
  assessChanged(): void {
    for (const [entry, news] of this.#toAssess) {
      this.#toAssess.delete(entry);
      try {
        const view = this.#assess(entry, news);
        this.callJobs((job) => job.onAssessed?.(view));
      } catch (error) {
        this.#leaveOut(entry, `an internal error (${messageOf(error)})`);
      }
    }
  }

  /** The backlog waits for the lists of workloads, so that each collection is read in one go. */
  readBacklog(): void {
    if (this.isListed) this.sources.readBacklog();
  }

  #mark(entries: Iterable<Entry>): void {
    for (const entry of entries) if (!this.#toAssess.has(entry)) this.#toAssess.set(entry, {});
  }

  #put(workload: Workload, minVersion?: number): void {
    const id = workloadId(workload);
    const known = this.#workloads.get(id);
    if (Number(workload.resourceVersion) < (known?.minVersion ?? 0)) return;
    if (known?.workload.uid === workload.uid) return this.#update(known, workload);
    this.#remove(known);
    const entry: Entry = { id, workload, assessment: undefined, inputs: [], minVersion };
    this.#workloads.set(id, entry);
    this.#toAssess.set(entry, { isFirst: true });
  }

  /** A watch shows each write by itself, so the version is that of the write. A list's may be later. */
  #putWritten(workload: Workload): void {
    const id = workloadId(workload);
    const old = this.#workloads.get(id)?.workload;
    this.#put(workload);
    const entry = this.#workloads.get(id);
    const isDeploy = old?.uid !== workload.uid || !hasSameTemplate(old, workload);
    const isExact = isExactManager(this.host.options.settings, workload.deployedBy);
    if (entry?.workload === workload && isDeploy && isExact)
      entry.deployedVersion = Number(workload.resourceVersion);
  }

  /** The list of the whole cluster may still bring an older version, or end without this workload. */
  #putEarly(workload: Workload): void {
    const id = workloadId(workload);
    if (this.#workloads.has(id) || [...this.#lists.keys()].some((prefix) => id.startsWith(prefix)))
      return;
    this.#put(workload, Number(workload.resourceVersion));
  }

  #update(entry: Entry, workload: Workload): void {
    const old = entry.workload;
    entry.workload = workload;
    const relevant = (each: Workload) => ({ ...each, resourceVersion: '', deployedAt: 0 });
    if (isDeepStrictEqual(relevant(old), relevant(workload))) return;
    this.#mark([entry]);
    const change = changeOf(entry, old, this.host.options.settings);
    if (change) this.callJobs((job) => job.onChange?.(change));
  }

  #remove(entry: Entry | undefined): void {
    if (!entry) return;
    this.callJobs((job) => job.onGone?.(entry));
    this.sources.subscribe(entry, []);
    this.#workloads.delete(entry.id);
    this.#toAssess.delete(entry);
  }

  #sourceChanged(address: SourceAddress, version: string | undefined): void {
    const { namespace } = address;
    if (!this.isListed && this.isEnabled(namespace)) {
      // The source's consumers may be at the end of a long list, so list their namespace ahead of it.
      if (!this.#changedEarly.has(namespace)) this.host.emit({ type: 'list', namespace });
      this.#changedEarly.add(namespace).add(addressKey(address));
    }
    this.sources.changed(address, version);
  }

  #readEnded({ read, value }: Extract<ControllerEvent, { type: 'read' }>): void {
    const { id } = read;
    const before = this.host.options.settings.changes ? this.sources.source(id) : undefined;
    this.#mark(this.sources.readEnded(read, value));
    if (before === undefined) return;
    const after = this.sources.source(id);
    if (after !== undefined && after?.version !== before?.version)
      this.callJobs((job) => job.onSourceRead?.({ id, before, after }));
  }

  #replied(reply: Extract<Reply, { type: 'written' | 'pods-listed' }>): void {
    const entry = this.#workloads.get(workloadId(reply.workload));
    if (entry?.workload.uid !== reply.workload.uid) return;
    if (reply.type === 'pods-listed') {
      if (hasSameTemplate(reply.workload, entry.workload))
        this.#toAssess.set(entry, { pods: reply.pods });
      return;
    }
    const { type, workload } = reply.result;
    if (type === 'gone') return this.#remove(entry);
    // Take the answer in at once, so that its rollout is counted before the watch shows it.
    const version = Number(workload?.resourceVersion);
    if (workload?.uid === entry.workload.uid && version > Number(entry.workload.resourceVersion)) {
      this.#update(entry, workload);
      entry.minVersion = version;
    }
    if (type === 'outdated') this.sources.readAgain(entry);
    this.#mark([entry]);
  }

  #evaluate(entry: Entry, update: WorkloadUpdate, asked?: Intent): Evaluation | undefined {
    const { deployedVersion } = entry;
    const intent: Intent | undefined = deployedVersion
      ? { type: 'apply', ...asked, deployedVersion }
      : asked;
    const namespace = this.#namespaces.get(entry.workload.namespace);
    if (!namespace) this.sources.subscribe(entry, []);
    const { now } = this.host;
    const found =
      namespace && evaluateCached(this.sources, entry, update, { namespace, intent, now });
    if (this.#changedEarly.size > 0) this.sources.prioritize(entry, this.#changedEarly);
    if (deployedVersion && found && !isExactWriteUnrecorded(update, found.facts))
      entry.deployedVersion = undefined;
    return found;
  }

  #assess(entry: Entry, { pods, isFirst = false }: Partial<WorkloadView>): WorkloadView {
    const { id, workload } = entry;
    const { now, options } = this.host;
    const update = this.#unchanged(workload);
    const evaluation = this.#evaluate(entry, update);
    const inherited = this.#namespaces.get(workload.namespace) ?? NOTHING_INHERITED;
    const policy = evaluation?.facts.policy ?? resolvePolicy(workload, inherited, options.settings);
    const record = withOutcome(workload, update.record, entry.outcome, now);
    const rollout = rolloutStatus(workload, record, policy, now, {
      pods: pods && onPinnedConfig(pods, evaluation),
    });
    if (rollout.config) entry.outcome = unrecordedOutcome(workload, update.record, rollout);

    const assessment = evaluation && assessmentOf(evaluation, entry.previousSources);
    entry.assessment = assessment;
    if (assessment) rememberOwed(entry, now);
    const waitEnds = (assessment?.waiting?.until ?? Infinity) * 1000 + CLOCK_MARGIN_MS;
    const deadline = evaluation && update.record && rollout.deadline;
    this.#assessAt(entry, Math.min(waitEnds, deadline && deadline > now ? deadline : Infinity));
    const rollback = evaluation && dueRollback(evaluation, rollout);
    const proof = evaluation && dueProof(evaluation, entry.outcome, pods);
    const view = { id, workload, assessment, update, policy, rollout, evaluation, rollback, proof };
    return { ...view, observed: entry, pods, isFirst };
  }

  /** Time alone changes an assessment when a wait ends or a deadline passes. */
  #assessAt(entry: Entry, time: number): void {
    const at = time < Infinity ? time : undefined;
    if (at === entry.assessAt) return;
    entry.assessAt = at;
    this.host.emit({ type: 'timer', timer: { name: 'assess', workloadId: entry.id }, at });
  }

  /** A bug that one workload's contents bring out must not keep the others from being served. */
  #leaveOut(entry: Entry, limit: string): void {
    if (entry.assessment?.limit === limit) return;
    entry.assessment = leftOutFor(limit);
    this.callJobs((job) => job.onGone?.(entry));
    this.host.emit({ type: 'report', workload: entry.workload, report: notWatched(limit) });
  }
}

/** Keeps the time and the previous sources for just as long as something differs from the record. */
function rememberOwed(entry: Entry, now: number): void {
  const differences = entry.assessment?.differences;
  if (differences) entry.owedSince ??= Math.floor(now / 1000);
  else entry.owedSince &&= undefined;
  if (!entry.previousSources) return;
  const kept = [...entry.previousSources].filter(([key]) => differences?.has(key));
  entry.previousSources = kept.length > 0 ? new Map(kept) : undefined;
}
