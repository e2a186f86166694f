import { messageOf } from '../base/errors.js';
import type { HashKey } from '../sources/key.js';
import { LogJob } from './changes/log.js';
import { nameChangesIn } from './changes/naming.js';
import { NoticesJob } from './changes/notices.js';
import { ChangeStore } from './changes/store.js';
import { RolloutEventsJob } from './events/rollouts.js';
import { RollEventsJob } from './events/rolls.js';
import { EvictionJob } from './eviction/job.js';
import { FleetsJob } from './fleets/job.js';
import type { ControllerOptions, Host } from './host.js';
import type { Job } from './job.js';
import { DueJob } from './jobs/job.js';
import type { ControllerEvent, Effect } from './messages.js';
import { Cluster } from './observed/cluster.js';
import { ComparisonJob } from './observing/comparison.js';
import { ShadowJob } from './observing/shadow.js';
import { PodsJob } from './pods/job.js';
import { PoliciesJob } from './policies/job.js';
import { RollsJob } from './rolls/job.js';
import { SnapshotsJob } from './snapshots/job.js';
import { SweepJob } from './snapshots/sweep.js';
import { WavesJob } from './waves/job.js';

/**
 * The leader's logic: given what has happened, it returns what must be done. It does no I/O and reads
 * no clock, so the same events always give the same effects. None of its state needs to survive a restart.
 */
export class Controller implements Host {
  now = 0;
  readonly cluster: Cluster;
  readonly rolls: RollsJob;
  readonly rollouts: RolloutEventsJob;
  /** By name, in the order in which they hear of each event. A feature that is off has no job. */
  readonly jobs: Map<string, Job>;
  readonly #store: ChangeStore | undefined;
  readonly #log: LogJob | undefined;
  readonly #shadow: ShadowJob | undefined;
  #effects: Effect[] = [];
  #events: ControllerEvent[] = [];

  constructor(
    readonly options: ControllerOptions,
    key: HashKey,
  ) {
    const { policies, changes, observe } = options.settings;
    const cluster = (this.cluster = new Cluster(this, key, (call) => this.#callJobs(call)));
    const rollEvents = new RollEventsJob(this, cluster);
    this.rollouts = new RolloutEventsJob(this, rollEvents);
    this.rolls = new RollsJob(this, cluster);
    const fleets = new FleetsJob();
    const store = (this.#store = changes
      ? new ChangeStore(this, options.changesRetentionMs)
      : undefined);
    this.#log = store && !observe ? new LogJob(this, cluster, store, this.rollouts) : undefined;
    this.#shadow = observe ? new ShadowJob(this, cluster) : undefined;
    const jobs: Record<string, Job | false | undefined> = {
      'roll events': rollEvents,
      'rollout events': this.rollouts,
      rolls: this.rolls,
      fleets: policies && fleets,
      // An annotation can ask for an order or a soak, with no flag.
      waves: new WavesJob(this, cluster, this.rolls, fleets),
      ...(!observe && this.#actingJobs(fleets)),
      'change store': store,
      'change log': this.#log,
      shadow: this.#shadow,
      comparison: store && observe && new ComparisonJob(this, store),
    };
    this.jobs = new Map(Object.entries(jobs).filter((entry): entry is [string, Job] => !!entry[1]));
  }

  /** The optional jobs that look at pods, or write to anything but the log. An observer has none. */
  #actingJobs(fleets: FleetsJob): Record<string, Job | false> {
    const { cluster, options } = this;
    const { maxConcurrentRollouts, pinning, evict, cronjobs, argoRollouts, policies } =
      options.settings;
    const [hasWaves, pins] = [maxConcurrentRollouts > 0 || policies, pinning.length > 0];
    return {
      pods: (pins || evict || hasWaves) && new PodsJob(this),
      eviction: (pins || evict) && new EvictionJob(this),
      snapshots: pins && new SnapshotsJob(this, cluster),
      sweep: pins && new SweepJob(this, cluster),
      jobs: (cronjobs || argoRollouts) && new DueJob(this),
      notices:
        (options.notifies || policies) &&
        new NoticesJob(this, cluster, this.rolls, this.rollouts, fleets),
      policies: policies && new PoliciesJob(this),
    };
  }

  /** Whether the workloads and the log are listed, and no source is still waiting for its first read. */
  get hasCaughtUp(): boolean {
    const { cluster } = this;
    return cluster.isListed && !cluster.sources.isReading && this.#store?.isListed !== false;
  }

  /** Takes in one event. It never throws. */
  step(event: ControllerEvent, now: number): Effect[] {
    this.now = now;
    this.#effects = [];
    this.#events = [this.#shadow?.incoming(event) ?? event];
    // The jobs may add events of their own meanwhile.
    for (const next of this.#events) {
      this.#guard('observation', () => this.cluster.takeIn(next));
      this.#callJobs((job) => job.onEvent?.(next));
      this.#guard('observation', () => this.cluster.assessChanged());
    }
    this.#callJobs((job) => job.onIdle?.());
    this.#guard('observation', () => this.cluster.readBacklog());
    const [shadow, log] = [this.#shadow, this.#log];
    // Only now has the log heard of all that the Events are about.
    if (log)
      this.#guard('change log', () => this.#effects.forEach((each) => nameChangesIn(each, log)));
    return shadow ? this.#effects.flatMap((effect) => shadow.outgoing(effect)) : this.#effects;
  }

  emit(effect: Effect): void {
    this.#effects.push(effect);
  }

  send(event: ControllerEvent): void {
    this.#events.push(event);
  }

  #callJobs(call: (job: Job) => void): void {
    for (const [name, job] of this.jobs) this.#guard(name, () => call(job));
  }

  /** A bug in one job must not stop the others, nor lose the effects that were asked for so far. */
  #guard(job: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.emit({ type: 'error', job, message: messageOf(error) });
    }
  }
}
