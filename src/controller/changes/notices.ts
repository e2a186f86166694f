// Sends one notice for each change of a source, once no workload is moving for it any more. A channel
// that a policy names gets one too, about that policy's workloads alone. A change opens only when
// this leader sees a rollout for it under way, so a new leader repeats nothing. The copies in a fleet
// are one change, which only the platform's channel hears of.
import { groupBy } from '../../base/group.js';
import { RECORD } from '../../base/names.js';
import { nameOf } from '../../kinds/names.js';
import type { Waiting } from '../../pacing/deferral.js';
import { changesIn, lastRevision, type SourceChange } from '../../status/history.js';
import type { Notice, TeamChannel } from '../../reporting/notice.js';
import { bringsConfig, revisionStartOf } from '../../rollout/record.js';
import { addressKey, addressOf, isSourceId, type SourceId } from '../../sources/source.js';
import { MAX_NAMED } from '../../stamping/history/changed-keys.js';
import { parseRecord } from '../../stamping/record/record.js';
import { newlyRefused } from '../events/refusals.js';
import type { RolloutEventsJob } from '../events/rollouts.js';
import { copyIn, type FleetsJob } from '../fleets/job.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadChange, WorkloadView } from '../observed/workload.js';
import type { RollsJob } from '../rolls/job.js';
import { isMoving } from '../rolls/phase.js';
import { outcomeOf, type Outcome } from './outcome.js';

const CHECK_EVERY_MS = 1000;

interface OpenChange {
  source: SourceChange;
  /** Set for the copies in a fleet, such as `ClusterConfigPolicy/ca`. */
  fleet: string | undefined;
  /** The workloads that have rolled for it, or have taken it back. */
  members: Set<Observed>;
  /** An earlier notice has covered it, so only a failure is news. */
  isNotified: boolean;
}

type Group = 'followed' | 'failed' | 'rolledBack' | 'halted' | 'waiting';

const GROUPS: Record<Outcome, Group | 'moving'> = {
  Complete: 'followed',
  Rolling: 'moving',
  Waiting: 'waiting',
  Halted: 'halted',
  Failed: 'failed',
  RolledBack: 'rolledBack',
};

const MAX_REASONS = 3;

export class NoticesJob implements Job {
  /** By the id of the source, such as `secret/shop/db`, or by the name that its copies share. */
  readonly #open = new Map<string, OpenChange>();
  /** By the id of each workload that a policy gives one. */
  readonly #channels = new Map<string, TeamChannel>();

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
    private readonly rolls: RollsJob,
    private readonly rollouts: RolloutEventsJob,
    private readonly fleets: FleetsJob,
  ) {}

  onChange(change: WorkloadChange): void {
    const { observed, before, after, isNewRevision, isDue } = change;
    for (const [id, keys] of newlyRefused(change))
      this.#join(observed, bareChange(observed, id, keys));
    if (isDue || (isNewRevision && bringsConfig(revisionStartOf(after.record))))
      this.#joinRevision(observed, before.record?.waiting);
  }

  /** A new leader takes up a change that is still rolling or queued, since no notice can have covered it. */
  onAssessed({ id, observed, workload, update, policy, isFirst }: WorkloadView): void {
    const channel = policy.notify.value;
    if (channel) this.#channels.set(id, { ...channel, namespace: workload.namespace });
    else this.#channels.delete(id);
    if (!isFirst) return;
    if (this.rollouts.followed(id)?.phase === 'rolling') this.#joinRevision(observed);
    const waiting = update.record?.waiting;
    for (const source of waiting?.reason === 'queue' ? waiting.sources.filter(isSourceId) : [])
      this.#join(observed, bareChange(observed, source, []));
  }

  onGone({ id }: Observed): void {
    this.#channels.delete(id);
  }

  onEvent(event: ControllerEvent): void {
    if (event.type === 'timer' && event.timer.name === 'notices') this.#notify();
    const recovered = event.type === 'recovered' && this.cluster.workloads.get(event.id);
    if (recovered) this.#joinRevision(recovered);
  }

  /** Adds a workload to each change that its revision brings. `waited` is the wait that the roll ended. */
  #joinRevision(observed: Observed, waited?: Waiting): void {
    for (const source of changesOf(observed)) {
      const { id, fleet } = this.#identify(observed, source);
      // The notice for the workloads that went ahead has named this one as still to follow.
      const isLate =
        waited && waited.reason !== 'halted' && !waited.released && !this.#open.has(id);
      const others = isLate ? this.#readersOf(id, fleet) : [];
      const isNotified = others.some(
        (other) =>
          other !== observed &&
          (fleet ? this.#hasSameCopy(other, observed, source) : hasFollowed(other, source)),
      );
      this.#join(observed, source, isNotified);
    }
  }

  #identify(observed: Observed, source: SourceChange) {
    const copy = this.fleets.copyOf(observed, addressKey(source));
    return { id: copy?.name ?? addressKey(source), fleet: copy?.fleet.from };
  }

  /** Whether the other workload has rolled for a copy with the same content. */
  #hasSameCopy(other: Observed, observed: Observed, source: SourceChange): boolean {
    const id = copyIn(other, addressKey(source));
    const [theirs, own] = [
      this.fleets.copyOf(other, id),
      this.fleets.copyOf(observed, addressKey(source)),
    ];
    return (
      theirs?.copies === own?.copies &&
      !other.assessment?.differences?.has(id) &&
      changesOf(other).some((each) => addressKey(each) === id)
    );
  }

  #readersOf(id: string, fleet: string | undefined): readonly Observed[] {
    return fleet ? this.fleets.readersOf(id) : this.cluster.sources.consumersOf(id);
  }

  #join(observed: Observed, source: SourceChange, isNotified = false): void {
    if (this.#open.size === 0) this.#checkLater();
    const { id, fleet } = this.#identify(observed, source);
    const open = this.#open.get(id) ?? { source, fleet, members: new Set<Observed>(), isNotified };
    const union = (field: 'keys' | 'managers') =>
      [...new Set([...open.source[field], ...source[field]])].slice(0, MAX_NAMED);
    const { time = open.source.time, version = open.source.version } = source;
    open.source = {
      ...open.source,
      time,
      version,
      keys: union('keys'),
      managers: union('managers'),
    };
    open.members.add(observed);
    this.#open.set(id, open);
  }

  #checkLater(): void {
    this.host.emit({
      type: 'timer',
      timer: { name: 'notices' },
      at: this.host.now + CHECK_EVERY_MS,
    });
  }

  #notify(): void {
    const notices = new Map<string, { notice: Notice; channel?: TeamChannel }>();
    for (const [id, change] of this.#open) {
      const all = this.cluster.isListed ? this.#settledReaders(id, change) : undefined;
      if (!all) continue;
      this.#open.delete(id);
      for (const [channel, readers] of this.#audiences(all, change)) {
        const { sources, ...rest } = this.#noticeOf(change, readers);
        const hasReaders = rest.followed.length + rest.waiting.length > 0;
        if (rest.outcome === 'finished' && (change.isNotified || !hasReaders)) continue;
        // Sources that went the same way, as in one release, share a notice.
        const same = JSON.stringify([channel, rest]);
        const earlier = notices.get(same)?.notice.sources ?? [];
        notices.set(same, { notice: { ...rest, sources: [...earlier, ...sources] }, channel });
      }
    }
    for (const each of notices.values()) this.host.emit({ type: 'notify', ...each });
    if (this.#open.size > 0) this.#checkLater();
  }

  /** Each channel, with the workloads that it hears of. Undefined stands for `--notify-url-file`. */
  #audiences(all: Observed[], { fleet }: OpenChange): [TeamChannel | undefined, Observed[]][] {
    const withChannel = all.filter(({ id }) => !fleet && this.#channels.has(id));
    const teams = groupBy(withChannel, ({ id }) => JSON.stringify(this.#channels.get(id)));
    const audiences: [TeamChannel | undefined, Observed[]][] = [...teams.values()].map(
      (readers) => [this.#channels.get(readers[0].id), readers],
    );
    return this.host.options.notifies ? [[undefined, all], ...audiences] : audiences;
  }

  /** The workloads that a change bears on. Undefined while one is still moving. */
  #settledReaders(id: string, change: OpenChange): Observed[] | undefined {
    const { members, fleet } = change;
    const all = [...new Set([...members, ...this.#readersOf(id, fleet)])].filter(
      (each) => this.cluster.workloads.get(each.id) === each,
    );
    return all.some((each) => this.#groupOf(each, change, members.has(each)) === 'moving')
      ? undefined
      : all;
  }

  #noticeOf(change: OpenChange, all: Observed[]): Notice {
    const { source, members, fleet } = change;
    // A workload may have followed under another leader.
    const groups = all.map((each) =>
      this.#groupOf(each, change, members.has(each) || hasFollowed(each, source)),
    );
    const named = (group: Group) =>
      all
        .filter((_, index) => groups[index] === group)
        .map(({ workload }) => `${workload.namespace}/${nameOf(workload)}`)
        .sort();
    const [, outcome = 'finished'] = OUTCOMES.find(([group]) => groups.includes(group)) ?? [];
    const given = all
      .filter((each) => members.has(each))
      .flatMap(({ workload }) => parseRecord(workload.annotations[RECORD])?.urgent ?? []);
    return {
      ...(fleet && { fleet }),
      ...(given.length > 0 && { reasons: [...new Set(given)].slice(0, MAX_REASONS) }),
      outcome,
      sources: [source],
      followed: named('followed'),
      failed: named('failed'),
      rolledBack: named('rolledBack'),
      halted: named('halted'),
      waiting: named('waiting'),
    };
  }

  #groupOf(
    observed: Observed,
    { source, fleet }: OpenChange,
    isMember: boolean,
  ): Group | 'moving' | undefined {
    const id = fleet ? copyIn(observed, addressKey(source)) : addressKey(source);
    const { assessment } = observed;
    const phase = this.rolls.phaseOf(observed);
    const rollout = this.rollouts.followed(observed.id)?.phase;
    const difference = assessment?.differences?.get(id);
    if (phase.name === 'off' || (assessment && !difference && !isMember)) return undefined;
    if (isMoving(phase) || (isMember && rollout === 'rolling')) return 'moving';
    return GROUPS[outcomeOf(observed, id, isMember ? rollout : undefined)];
  }
}

/** The worst group that has a workload gives the notice its outcome. */
const OUTCOMES: [Group, Notice['outcome']][] = [
  ['rolledBack', 'rolled-back'],
  ['halted', 'halted'],
  ['failed', 'failed'],
];

const changesOf = ({ workload }: Observed) =>
  changesIn(lastRevision(parseRecord(workload.annotations[RECORD])), workload.namespace);

/** Whether a workload's present revision brought this very change. */
const hasFollowed = (observed: Observed, source: SourceChange) =>
  changesOf(observed).some(
    (each) => addressKey(each) === addressKey(source) && each.time === source.time,
  );

const bareChange = ({ workload }: Observed, id: SourceId, keys: string[]): SourceChange => ({
  ...addressOf(id, workload.namespace),
  keys,
  moreKeys: false,
  managers: [],
});
