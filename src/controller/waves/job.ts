// Under `--max-concurrent-rollouts` or a policy's limit, tells each waiting workload to go, to wait or to halt.
// pacing/waves.ts decides that. This job keeps what it needs to know.
import { nameOf } from '../../kinds/names.js';
import { haltsOthers, waveRolloutOf } from '../../pacing/wave-rollout.js';
import { ELSEWHERE, planWave, type Value, type Wave } from '../../pacing/waves.js';
import { isStampOf } from '../../stamping/config.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import type { RollsJob } from '../rolls/job.js';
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
  type Member,
} from './members.js';

/** Long enough for the consumers of one change to line up before the first is chosen. */
const GATHER_MS = 100;

export class WavesJob implements Job {
  /** The workloads that wait, roll or refuse. */
  readonly #members = new Map<string, Member>();
  /** The workloads whose pods have come up with just the config on their record. */
  readonly #provesConfig = new Set<string>();
  /** By namespace: when one of its workloads last got a turn. */
  readonly #servedAt = new Map<string, number>();
  #planAt: number | undefined;

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
    private readonly rolls: RollsJob,
  ) {}

  onAssessed(view: WorkloadView): void {
    const { id, observed, workload, assessment, update, policy, rollout: status } = view;
    const old = this.#members.get(id);
    const found = waveRolloutOf(workload, update.record, status);
    const isSame = found !== undefined && old?.rollout?.at === found.at;
    // The record learns only later that a rollout has ended, and scaling could hide it until then.
    const rollout = isSame ? { ...found, ended: old.rollout?.ended ?? found.ended } : found;
    const isSettled = !rollout || update.record?.rollout?.ended !== undefined;
    if (isSettled && !assessment?.differences) this.#members.delete(id);
    else {
      const slotSince = this.#slotSince(rollout, old, isSame);
      const [keys, pool] = [isSame ? old.keys : undefined, poolOf(workload.namespace, policy)];
      this.#members.set(id, { observed, rollout, status, keys, pool, slotSince });
    }

    const hasRun = rollout?.ended === 'complete' || status.reason === 'Available';
    if (hasRun && wasStartedWithRecord(view)) this.#provesConfig.add(id);
    else this.#provesConfig.delete(id);
    this.#planSoon();
  }

  /** A rollout that replaces one under way keeps its age, unless that one had given up its slot. */
  #slotSince(rollout: Member['rollout'], old: Member | undefined, isSame: boolean) {
    if (rollout?.ended) return undefined;
    const keepsSlot = old && (isSame || !haltsOthers(old.status, this.host.now));
    return (keepsSlot ? old.slotSince : undefined) ?? rollout?.at;
  }

  onGone({ id }: Observed): void {
    this.#members.delete(id);
    this.#provesConfig.delete(id);
    this.#planSoon();
  }

  onEvent(event: ControllerEvent): void {
    if (event.type === 'listed-workloads') this.#planSoon();
    else if (event.type === 'timer' && event.timer.name === 'waves') this.#plan();
    else if (event.type === 'namespace' && !event.namespace) this.#servedAt.delete(event.name);
    else if (event.type === 'keys-rolled') {
      const member = this.#members.get(event.id);
      if (member) member.keys = event.keys;
    }
  }

  #planSoon(at = this.host.now + GATHER_MS): void {
    if ((this.#planAt ?? Infinity) <= at) return;
    this.#planAt = at;
    this.host.emit({ type: 'timer', timer: { name: 'waves' }, at });
  }

  #plan(): void {
    this.#planAt = undefined;
    const { now, options } = this.host;
    const { settings } = options;
    if (!this.cluster.isListed) return;
    // A list that fails may hide a canary. One that is older than the timeout would no longer count.
    const blindUntil = (this.cluster.listFailedAt ?? -Infinity) + settings.rolloutTimeout;
    if (blindUntil > now) return this.#planSoon(blindUntil);

    const members = [...this.#members.values()].map((member) => ({
      ...member,
      phase: this.rolls.phaseOf(member.observed),
    }));
    const candidates = members.flatMap((each) => candidateOf(each) ?? []);
    if (candidates.length === 0) return;
    const withPods = members.filter((each) => !isIdle(each));
    const { key } = this.cluster.sources;
    const turns = planWave({
      candidates,
      rollouts: members.flatMap((each) => activeRolloutsOf(each, { settings, key, now })),
      granted: withPods.flatMap((member) => {
        const { observed, phase } = member;
        if (phase.name !== 'writing' || phase.intent.type !== 'go') return [];
        const withHalted = phase.intent.config === observed.assessment?.config;
        return { ...slotUserOf(member), change: changeOf(observed, { withHalted }) };
      }),
      owed: withPods.flatMap(({ observed }) => changeOf(observed)),
      limit: settings.maxConcurrentRollouts,
      isProven: this.#proofs(),
      servedAt: (namespace) => this.#servedAt.get(namespace) ?? 0,
    });
    for (const { id, namespace } of candidates)
      if (turns.get(id)?.type === 'go') this.#servedAt.set(namespace, now);
    for (const [id, intent] of turns) this.host.send({ type: 'turn', id, intent });
    const overdue = members.map((each) => overdueAt(each, settings)).filter((at) => at > now);
    this.#planSoon(overdue.reduce((a, b) => Math.min(a, b), Infinity));
  }

  /** A value is proven by a workload that reads it, was started with it, and completed that rollout. */
  #proofs(): Wave['isProven'] {
    const { settings } = this.host.options;
    const { key } = this.cluster.sources;
    const answers = new Map<string, boolean>();
    const proves = (observed: Observed, value: Value) =>
      this.#provesConfig.has(observed.id) &&
      !hasChanged(observed, value) &&
      readsOf(WorkloadUpdate.unchanged(observed.workload, settings))(value);
    const isKnownAs = (observed: Observed, name: string) =>
      name === (name.startsWith(ELSEWHERE) ? aliasOf(observed, key) : nameOf(observed.workload));
    return (value, by) => {
      const question = JSON.stringify([value, by]);
      const answer =
        answers.get(question) ??
        this.cluster.sources
          .consumersOf(value.source)
          .some((each) => (by === undefined || isKnownAs(each, by)) && proves(each, value));
      answers.set(question, answer);
      return answer;
    };
  }
}

/** False after adoption or a change of scope, which record config that no rollout has tried. */
function wasStartedWithRecord({ update, evaluation, assessment }: WorkloadView): boolean {
  const { record, action } = update;
  if (!evaluation || !record || assessment?.state === 'left-out') return false;
  // Without its snapshot the rule compares nothing, so every new value would look like the recorded one.
  if (assessment?.refused?.isLost) return false;
  return action ? record.cause.length > 0 : isStampOf(record, update, evaluation.facts.key);
}
