// The only job that writes to workloads. It lets changed config settle, and then sends the empty patch
// that makes the webhook roll the workload, roll it back, or bring its record up to date.
import type { Intent } from '../../pacing/intent.js';
import { extendBurst, settlesAt, type Burst } from '../../pacing/settle.js';
import { takesTurns } from '../../policy/policy.js';
import {
  ADOPTION_BLOCKED,
  INSTALLATION_CLASH,
  notWatched,
  WEBHOOK_UNREACHABLE,
  writeFailed,
} from '../../reporting/events.js';
import { restarts } from '../../stamping/decision.js';
import { needsEdit } from '../../stamping/patch.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadChange, WorkloadView } from '../observed/workload.js';
import { backoffMs } from '../tasks.js';
import { Warnings } from '../warnings.js';
import type { WriteResult } from './deliver.js';
import { isOneOf, restingPhase, wantsTurn, type Phase } from './phase.js';
import { placeFor, WriteQueue } from './write-queue.js';

/** A record that had to be written this often in a row is being fought over. */
const CLASH = { times: 2, pauseMs: 600_000 };
/** A failure that may pass by itself is reported from this attempt on. */
const REPORTED_ATTEMPT = 3;
const PROOFS: Intent['type'][] = ['proven', 'failed', 'baseline'];

/** Kept only for a workload that something is going on with. */
interface Roll {
  readonly observed: Observed;
  phase: Phase;
  /** The changes that are settling, and the config that they have led to. */
  burst?: Burst & { config: string | undefined };
  /** The policy whose fleet it is in, if any. */
  fleet?: string;
  /** Writes since it last needed none. */
  attempts: number;
  /** How the write went that has just ended. */
  result?: WriteResult['type'];
  /** The last record that was written without a roll, and how many times in a row. */
  written?: { record: string; times: number; at: number };
}

export class RollsJob implements Job {
  readonly #rolls = new Map<string, Roll>();
  readonly #queue = new WriteQueue<Roll>();
  /** By the workload's uid, so that the answer for a deleted one still frees its writer. */
  readonly #writing = new Map<string, Roll>();
  readonly #warnings: Warnings;

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
  ) {
    this.#warnings = new Warnings(host);
  }

  phaseOf({ id, workload, assessment }: Observed): Phase {
    const name = assessment
      ? 'current'
      : this.cluster.isEnabled(workload.namespace)
        ? 'reading'
        : 'off';
    return this.#rolls.get(id)?.phase ?? { name };
  }

  onChange({ observed, isRestamped }: WorkloadChange): void {
    const roll = this.#rolls.get(observed.id);
    if (roll && isRestamped) roll.burst = undefined;
  }

  onAssessed(view: WorkloadView): void {
    const { id, observed, workload, assessment } = view;
    const roll = this.#rolls.get(id) ?? { observed, phase: { name: 'current' }, attempts: 0 };
    roll.fleet = view.policy.fleet?.from;
    this.#settle(roll);
    if (assessment?.limit) this.#warnings.raise(workload, notWatched(assessment.limit));
    else if (assessment?.needsWrite === false) this.#warnings.forget(id);
    if (roll.phase.name === 'writing') return;
    this.#enter(roll, this.#afterWrite(roll, this.#nextPhase(roll, view)));
    if (isOneOf(roll.phase, 'clashing')) this.#warnings.raise(workload, INSTALLATION_CLASH);
  }

  onGone({ id }: Observed): void {
    const roll = this.#rolls.get(id);
    if (roll) this.#queue.remove(roll);
    this.#rolls.delete(id);
    this.#warnings.forget(id);
  }

  onEvent(event: ControllerEvent): void {
    if (event.type === 'turns') for (const [id, intent] of event.turns) this.#takeTurn(id, intent);
    else if (event.type === 'written') this.#writeEnded(event.workload.uid, event.result);
  }

  /** Starts the writes that are due, as far as there are free writers. */
  onIdle(): void {
    for (let roll; (roll = this.#queue.start());) {
      let isStarted = false;
      try {
        isStarted = this.#startWrite(roll);
      } finally {
        if (!isStarted) {
          this.#queue.finish(roll);
          this.#enter(roll, restingPhase(roll.observed.assessment));
        }
      }
    }
  }

  /** Each new content of the config starts the settle time again. */
  #settle(roll: Roll): void {
    const { id, assessment } = roll.observed;
    if (!assessment) return;
    const { outcome, config } = assessment;
    if (outcome !== 'rolled' && outcome !== 'deferred') roll.burst = undefined;
    else if (!roll.burst || roll.burst.config !== config) {
      roll.burst = {
        ...extendBurst(roll.burst, this.host.options.settleMs, this.host.now),
        config,
      };
      this.#warnings.forget(id);
    }
  }

  #nextPhase(roll: Roll, view: WorkloadView): Phase {
    const { assessment, workload, rollback, proof } = view;
    const { burst, phase, attempts } = roll;
    const { now, options } = this.host;
    if (!assessment)
      return { name: this.cluster.isEnabled(workload.namespace) ? 'reading' : 'off' };
    const settled = burst ? settlesAt(burst, options.settleMs) : 0;
    // Proof is recorded while newer config settles, since that roll's way back depends on it.
    if (settled > now)
      return proof && attempts === 0
        ? { name: 'due', intent: proof }
        : { name: 'settling', until: settled };
    if (phase.name === 'backing-off' && phase.until > now) return phase;
    // Newer config that is due goes before a rollback, since it may be the fix. In waves only a
    // workload without pods is due without a turn. As an apply, it queues if it is scaled up meanwhile.
    if (assessment.outcome === 'rolled' && !wantsTurn(assessment))
      return { name: 'due', intent: { type: takesTurns(view.policy) ? 'apply' : 'go' } };
    if (rollback) return { name: 'due', intent: rollback };
    const until = clashEndsAt(roll, view);
    if (assessment.needsWrite && until > now) return { name: 'clashing', until };
    if (proof) return { name: 'due', intent: proof };
    // A workload that waits for a turn is written once the wave scheduler has spoken.
    if (!assessment.needsWrite || wantsTurn(assessment)) return restingPhase(assessment);
    return { name: 'due', intent: { type: 'wait' } };
  }

  /** A write that leaves the workload needing another has not worked, so the next one waits. */
  #afterWrite(roll: Roll, next: Phase): Phase {
    const { result, observed } = roll;
    roll.result = undefined;
    if (!result) return next;
    if (next.name === 'due' || (next.name === 'queued' && observed.assessment?.needsWrite))
      return result === 'blocked' ? { name: 'blocked' } : this.#backOff(roll);
    if (result === 'done' || result === 'direct') roll.attempts = 0;
    return next;
  }

  #backOff({ attempts }: Roll): Phase {
    return { name: 'backing-off', until: this.host.now + backoffMs(attempts) };
  }

  /** The only place where a workload's phase is set. */
  #enter(roll: Roll, phase: Phase): void {
    const { id } = roll.observed;
    if ('until' in phase)
      this.host.emit({ type: 'timer', timer: { name: 'roll', workloadId: id }, at: phase.until });
    roll.phase = phase;
    if (phase.name === 'due') this.#queue.add(roll, ...placeFor(phase.intent, roll.observed, roll));
    else this.#queue.remove(roll);
    if (isOneOf(phase, 'current', 'refused', 'deferred', 'settling', 'off')) roll.attempts = 0;
    const isIdle = isOneOf(phase, 'current', 'reading', 'off') && roll.attempts === 0;
    if (isIdle && !roll.burst && !roll.written) this.#rolls.delete(id);
    else this.#rolls.set(id, roll);
  }

  #takeTurn(id: string, intent: Intent): void {
    const roll = this.#rolls.get(id);
    const assessment = roll?.observed.assessment;
    if (!assessment || (intent.type !== 'go' && roll.phase.name === 'blocked')) return;
    const { reason, by = '', after } = assessment.waiting ?? {};
    const [type, name] = reason === 'halted' ? ['halt', by] : ['wait', after];
    const isOnRecord = !assessment.needsWrite && intent.type === type && intent.by === name;
    this.#enter(roll, isOnRecord ? restingPhase(assessment) : { name: 'due', intent });
  }

  #startWrite(roll: Roll): boolean {
    const { phase, observed } = roll;
    const evaluation = 'intent' in phase && this.cluster.evaluate(observed, phase.intent);
    if (!evaluation || !needsEdit(evaluation.update, evaluation.decision)) return false;
    const { decision, facts } = evaluation;
    const record = restarts(decision) ? undefined : decision.record;
    this.#enter(roll, { name: 'writing', intent: facts.intent, record });
    this.#writing.set(observed.workload.uid, roll);
    this.host.emit({ type: 'write', evaluation });
    return true;
  }

  /** The workload is assessed again right after this. */
  #writeEnded(uid: string, { type, error = '', isRejected }: WriteResult): void {
    const roll = this.#writing.get(uid);
    if (!roll) return;
    this.#writing.delete(uid);
    this.#queue.finish(roll);
    const { id, workload } = roll.observed;
    if (this.#rolls.get(id) !== roll) return;

    roll.attempts++;
    roll.result = type;
    // During an upgrade, a webhook of a release without proof ignores such a write. That is no fault.
    const isProof = 'intent' in roll.phase && PROOFS.includes(roll.phase.intent.type);
    if (type === 'direct' && !isProof)
      this.host.emit({ type: 'report', workload, report: WEBHOOK_UNREACHABLE });
    if (type === 'blocked') this.#warnings.raise(workload, ADOPTION_BLOCKED);
    if (type === 'failed' && (isRejected || (!isProof && roll.attempts >= REPORTED_ATTEMPT)))
      this.#warnings.raise(workload, writeFailed(error));
    const isDone = type === 'done' || type === 'direct';
    if (isDone || type === 'overruled') this.#countWrite(roll);
    // Backing off frees its turn, so a workload that can't be written blocks no other.
    this.#enter(roll, isDone || type === 'blocked' ? { name: 'reading' } : this.#backOff(roll));
  }

  #countWrite(roll: Roll): void {
    const { phase, written } = roll;
    const record = phase.name === 'writing' ? phase.record : undefined;
    const times = written && written.record === record ? written.times + 1 : 1;
    roll.written = record === undefined ? undefined : { record, times, at: this.host.now };
  }
}

/** When to try again a record that keeps being overwritten. 0 if this one doesn't. */
function clashEndsAt({ written }: Roll, { evaluation }: WorkloadView): number {
  if (!written || written.record !== evaluation?.decision.record) return 0;
  return written.times >= CLASH.times ? written.at + CLASH.pauseMs : 0;
}
