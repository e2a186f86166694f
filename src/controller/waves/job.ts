// Tells each workload that takes turns to go, to wait or to halt. pacing/waves.ts decides that. This
// job keeps what it needs to know.
import { haltsOthers, waveRolloutOf } from '../../pacing/wave-rollout.js';
import { planWave } from '../../pacing/waves.js';
import type { FleetsJob } from '../fleets/job.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import type { RollsJob } from '../rolls/job.js';
import { wantsTurn } from '../rolls/phase.js';
import {
  activeRolloutsOf,
  candidateOf,
  changeOf,
  isIdle,
  mayTakeTurn,
  overdueAt,
  poolOf,
  slotUserOf,
  sourcesIn,
  type Member,
} from './members.js';
import { Readers } from './readers.js';

/** Long enough for the consumers of one change to line up before the first is chosen. */
const GATHER_MS = 100;
/** A round goes over all members, so a long queue gets fewer rounds. */
const GATHER_MS_PER_MEMBER = 0.15;

export class WavesJob implements Job {
  /** The workloads that wait, roll or refuse, and those among them that wait for a turn. */
  readonly #members = new Map<string, Member>();
  readonly #waiting = new Set<string>();
  readonly #readers: Readers;
  /** By team and by line: when one of its workloads last got a turn, if that was recently. */
  readonly #servedAt = new Map<string, number>();
  #planAt: number | undefined;

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
    private readonly rolls: RollsJob,
    private readonly fleets: FleetsJob,
  ) {
    this.#readers = new Readers(host.options.settings, cluster.sources, fleets, this.#members);
  }

  onAssessed(view: WorkloadView): void {
    const { id, assessment } = view;
    const member = this.#memberOf(view);
    if (member) this.#members.set(id, member);
    else this.#members.delete(id);
    if (assessment && wantsTurn(assessment)) this.#waiting.add(id);
    else this.#waiting.delete(id);
    this.#readers.update(view);
    this.#planSoon();
  }

  #memberOf(view: WorkloadView): Member | undefined {
    const { id, observed, workload, assessment, update, policy, rollout: status } = view;
    const old = this.#members.get(id);
    const found = waveRolloutOf(workload, update.record, status);
    const isSame = found !== undefined && old?.rollout?.at === found.at;
    // The record learns only later that a rollout has ended, and scaling could hide it until then.
    const rollout = isSame ? { ...found, ended: old.rollout?.ended ?? found.ended } : found;
    const isSettled = !rollout || (update.record?.rollout ?? rollout).ended !== undefined;
    if (isSettled && !assessment?.differences) return undefined;
    const member: Member = {
      observed,
      rollout,
      status,
      keys: isSame ? old.keys : undefined,
      pool: poolOf(workload.namespace, policy),
      order: policy.order.value,
      slotSince: this.#slotSince(rollout, old, isSame),
      change: changeOf(observed, this.fleets),
    };
    member.candidate = candidateOf(member, this.fleets);
    return member;
  }

  /** A rollout that replaces one under way keeps its age, unless that one had given up its slot. */
  #slotSince(rollout: Member['rollout'], old: Member | undefined, isSame: boolean) {
    if (!rollout || rollout.ended) return undefined;
    const keepsSlot = old && (isSame || !haltsOthers(old.status, this.host.now));
    return (keepsSlot ? old.slotSince : undefined) ?? rollout.at;
  }

  onGone({ id }: Observed): void {
    this.#members.delete(id);
    this.#waiting.delete(id);
    this.#readers.forget(id);
    this.#planSoon();
  }

  onEvent(event: ControllerEvent): void {
    if (event.type === 'listed-workloads') this.#planSoon();
    else if (event.type === 'timer' && event.timer.name === 'waves') this.#plan();
    else if (event.type === 'keys-rolled') {
      const member = this.#members.get(event.id);
      if (member) member.keys = event.keys;
    }
  }

  #planSoon(
    at = this.host.now + Math.max(GATHER_MS, this.#members.size * GATHER_MS_PER_MEMBER),
  ): void {
    if (this.#waiting.size === 0 || (this.#planAt ?? Infinity) <= at) return;
    this.#planAt = at;
    this.host.emit({ type: 'timer', timer: { name: 'waves' }, at });
  }

  #plan(): void {
    this.#planAt = undefined;
    const { now, options } = this.host;
    const { fleets, rolls } = this;
    const { settings } = options;
    if (!this.cluster.isListed) return;
    // A list that fails may hide a canary. One that is older than the timeout would no longer count.
    const blindUntil = (this.cluster.listFailedAt ?? -Infinity) + settings.rolloutTimeout;
    if (blindUntil > now) return this.#planSoon(blindUntil);

    const members = [...this.#members.values()];
    const candidates = members.flatMap(({ observed, candidate }) =>
      candidate && mayTakeTurn(rolls.phaseOf(observed)) ? candidate : [],
    );
    if (candidates.length === 0) return;
    const withPods = members.filter((each) => !isIdle(each));
    const { key } = this.cluster.sources;
    const context = { settings, key, now, fleets, rolls };
    const rollouts = members.flatMap((each) => activeRolloutsOf(each, context));
    const turns = planWave({
      candidates,
      rollouts,
      granted: withPods.flatMap((member) => {
        const { observed } = member;
        const phase = rolls.phaseOf(observed);
        if (phase.name !== 'writing' || phase.intent.type !== 'go') return [];
        const withHalted = phase.intent.config === observed.assessment?.config;
        const change = changeOf(observed, fleets, { withHalted });
        return { ...slotUserOf(member, sourcesIn(change), fleets), change };
      }),
      owed: withPods.flatMap(({ change }) => change),
      limit: settings.maxConcurrentRollouts,
      isProven: this.#readers.proofs(),
      servedAt: (line) => this.#servedAt.get(line) ?? 0,
      mustFollow: this.#readers.order(rollouts),
    });
    for (const [line, at] of this.#servedAt)
      if (now - at > settings.rolloutTimeout) this.#servedAt.delete(line);
    for (const { id, team, line } of candidates)
      if (turns.get(id)?.type === 'go') this.#servedAt.set(team, now).set(line, now);
    this.host.send({ type: 'turns', turns });
    const overdue = members.map((each) => overdueAt(each, settings)).filter((at) => at > now);
    this.#planSoon(overdue.reduce((a, b) => Math.min(a, b), Infinity));
  }
}
