// Tells each workload that takes turns to go, to wait or to halt. pacing/waves.ts decides that. This
// job keeps what it needs to know.
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../base/group.js';
import { nameOf } from '../../kinds/names.js';
import { haltsOthers, waveRolloutOf } from '../../pacing/wave-rollout.js';
import {
  ELSEWHERE,
  planWave,
  type ActiveRollout,
  type Value,
  type Wave,
} from '../../pacing/waves.js';
import { revisionStartOf } from '../../rollout/record.js';
import { isStampOf } from '../../stamping/config.js';
import { WorkloadUpdate } from '../../stamping/update.js';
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
  aliasOf,
  candidateOf,
  changeOf,
  hasChanged,
  isIdle,
  overdueAt,
  poolOf,
  readsOf,
  slotUserOf,
  sourcesIn,
  type Member,
} from './members.js';
import { findsWhomToFollow, type Standing } from './order.js';

/** Long enough for the consumers of one change to line up before the first is chosen. */
const GATHER_MS = 100;

/** Nearly every workload has this standing, so it is not stored. */
const USUAL: Standing = { order: 0, isProof: true, inDoubtFrom: Infinity };

export class WavesJob implements Job {
  /** The workloads that wait, roll or refuse, and those among them that wait for a turn. */
  readonly #members = new Map<string, Member>();
  readonly #waiting = new Set<string>();
  readonly #standings = new Map<string, Standing>();
  /** By team and by line: when one of its workloads last got a turn, if that was recently. */
  readonly #servedAt = new Map<string, number>();
  #planAt: number | undefined;

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
    private readonly rolls: RollsJob,
    private readonly fleets: FleetsJob,
  ) {}

  onAssessed(view: WorkloadView): void {
    const { id, assessment } = view;
    const member = this.#memberOf(view);
    if (member) this.#members.set(id, member);
    else this.#members.delete(id);
    if (assessment && wantsTurn(assessment)) this.#waiting.add(id);
    else this.#waiting.delete(id);
    const standing = standingOf(view, member?.rollout);
    if (isDeepStrictEqual(standing, USUAL)) this.#standings.delete(id);
    else this.#standings.set(id, standing);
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
    return {
      observed,
      rollout,
      status,
      keys: isSame ? old.keys : undefined,
      pool: poolOf(workload.namespace, policy),
      order: policy.order.value,
      slotSince: this.#slotSince(rollout, old, isSame),
    };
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
    this.#standings.delete(id);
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

  #planSoon(at = this.host.now + GATHER_MS): void {
    if (this.#waiting.size === 0 || (this.#planAt ?? Infinity) <= at) return;
    this.#planAt = at;
    this.host.emit({ type: 'timer', timer: { name: 'waves' }, at });
  }

  #plan(): void {
    this.#planAt = undefined;
    const { now, options } = this.host;
    const { fleets } = this;
    const { settings } = options;
    if (!this.cluster.isListed) return;
    // A list that fails may hide a canary. One that is older than the timeout would no longer count.
    const blindUntil = (this.cluster.listFailedAt ?? -Infinity) + settings.rolloutTimeout;
    if (blindUntil > now) return this.#planSoon(blindUntil);

    const members = [...this.#members.values()].map((member) => ({
      ...member,
      phase: this.rolls.phaseOf(member.observed),
    }));
    const candidates = members.flatMap((each) => candidateOf(each, fleets) ?? []);
    if (candidates.length === 0) return;
    const withPods = members.filter((each) => !isIdle(each));
    const { key } = this.cluster.sources;
    const rollouts = members.flatMap((each) =>
      activeRolloutsOf(each, { settings, key, now, fleets }),
    );
    const turns = planWave({
      candidates,
      rollouts,
      granted: withPods.flatMap((member) => {
        const { observed, phase } = member;
        if (phase.name !== 'writing' || phase.intent.type !== 'go') return [];
        const withHalted = phase.intent.config === observed.assessment?.config;
        const change = changeOf(observed, fleets, { withHalted });
        return { ...slotUserOf(member, sourcesIn(change), fleets), change };
      }),
      owed: withPods.flatMap(({ observed }) => changeOf(observed, fleets)),
      limit: settings.maxConcurrentRollouts,
      isProven: this.#proofs(),
      servedAt: (line) => this.#servedAt.get(line) ?? 0,
      mustFollow: this.#order(rollouts),
    });
    for (const [line, at] of this.#servedAt)
      if (now - at > settings.rolloutTimeout) this.#servedAt.delete(line);
    for (const { id, team, line } of candidates)
      if (turns.get(id)?.type === 'go') this.#servedAt.set(team, now).set(line, now);
    for (const [id, intent] of turns) this.host.send({ type: 'turn', id, intent });
    const overdue = members.map((each) => overdueAt(each, settings)).filter((at) => at > now);
    this.#planSoon(overdue.reduce((a, b) => Math.min(a, b), Infinity));
  }

  #standingOf({ id }: Observed): Standing {
    return this.#standings.get(id) ?? USUAL;
  }

  #reads({ workload }: Observed, value: Value): boolean {
    return readsOf(WorkloadUpdate.unchanged(workload, this.host.options.settings))(value);
  }

  /** A value is proven by a workload that reads it, was started with it, and completed that rollout. */
  #proofs(): Wave['isProven'] {
    const { sources } = this.cluster;
    const answers = new Map<string, boolean>();
    const proves = (observed: Observed, value: Value) =>
      this.#standingOf(observed).isProof &&
      !hasChanged(observed, value) &&
      this.#reads(observed, value);
    const isKnownAs = (observed: Observed, name: string) =>
      name ===
      (name.startsWith(ELSEWHERE) ? aliasOf(observed, sources.key) : nameOf(observed.workload));
    const isProvenIn = (
      group: string,
      readers: () => readonly Observed[],
      value: Value,
      by?: string,
    ) => {
      const question = [group, value.key, by].join(' ');
      const answer =
        answers.get(question) ??
        readers().some(
          (each) =>
            proves(each, this.fleets.asOwn(each, value)) &&
            (by === undefined || isKnownAs(each, by)),
        );
      answers.set(question, answer);
      return answer;
    };
    return (value, by) => {
      const { source, copies } = value;
      const isInFleet =
        copies && isProvenIn(copies, () => this.fleets.readersOf(copies), value, by);
      return isInFleet || isProvenIn(source, () => sources.consumersOf(source), value, by);
    };
  }

  #order(rollouts: ActiveRollout[]): Wave['mustFollow'] {
    const { sources } = this.cluster;
    const active = groupBy(rollouts, ({ id }) => id);
    const trying = ({ id }: Observed, value: Value) =>
      (active.get(id) ?? []).filter((rollout) => rollout.tries(value) !== 'no');
    return findsWhomToFollow({
      consumersOf: (source) => sources.consumersOf(source),
      standingOf: (observed) => this.#standingOf(observed),
      // A failure halts those behind it, and once they are released it must not block them.
      provesNothing: (observed, value) =>
        observed.assessment?.state === 'left-out' ||
        (isIdle({ observed, rollout: this.#members.get(observed.id)?.rollout }) &&
          !isHalfway(observed)) ||
        trying(observed, value).some((rollout) => rollout.failed && rollout.tries(value) === 'yes'),
      tries: (observed, value) => trying(observed, value).some(({ failed }) => !failed),
      reads: (observed, value) => this.#reads(observed, value),
      writtenAt: (source) => sources.source(source)?.writtenAt ?? 0,
    });
  }
}

/** The record of a workload that takes no turns doesn't say that it was paused in mid-rollout. */
const isHalfway = ({ workload: { progress } }: Observed) =>
  progress.state !== 'empty' && progress.updated !== 0 && !progress.isAvailable;

function standingOf(view: WorkloadView, inWave: Member['rollout']): Standing {
  const { workload, update, policy, rollout: status } = view;
  const rollout = inWave ?? waveRolloutOf(workload, update.record, status);
  const hasRun = rollout?.ended === 'complete' || status.reason === 'Available';
  const order = policy.order.value;
  // A deploy, or a second roll, can hide what a rollout is for. Then all its config is yet to be proven.
  const isUnproven = !hasRun && update.record?.good !== undefined;
  if (wasStartedWithRecord(view))
    return { order, isProof: hasRun, inDoubtFrom: isUnproven ? 0 : Infinity };
  const startedAt = Math.max(revisionStartOf(update.record).at, workload.deployedAt);
  return { order, isProof: false, inDoubtFrom: hasRun ? startedAt + 1 : 0 };
}

/** False after adoption or a change of scope, which record config that no rollout has tried. */
function wasStartedWithRecord({ update, evaluation, assessment }: WorkloadView): boolean {
  const { record, action } = update;
  if (!evaluation || !record || assessment?.state === 'left-out') return false;
  // Without its snapshot the rule compares nothing, so every new value would look like the recorded one.
  if (assessment?.refused?.isLost) return false;
  return action ? record.cause.length > 0 : isStampOf(record, update, evaluation.facts.key);
}
