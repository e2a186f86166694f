import type { Workload } from '../kinds/workload.js';
import { describePolicy } from '../policy/describe.js';
import { explainState } from '../reporting/state.js';
import type { Facts } from '../stamping/facts.js';
import { evaluate, type Evaluation } from '../stamping/rule.js';
import { TooManySources, WorkloadUpdate } from '../stamping/update.js';
import { workloadStatus, type StatusInput, type WorkloadStatus } from '../status/workload.js';
import type { TimeLeft } from '../support/time.js';
import type { AdmissionContext } from './context.js';

/** Undefined if the namespace is not enabled. */
export async function readAndDecide(
  { keys, namespaces, reader }: AdmissionContext,
  update: WorkloadUpdate,
  { intent, manager }: Pick<Facts, 'intent' | 'manager'>,
  timeLeft: TimeLeft,
): Promise<Evaluation | undefined> {
  const name = update.incoming.namespace;
  const cached = namespaces.cached(name);
  const known = cached ?? (await namespaces.fresh(name));
  if (!known) return undefined;
  // Another replica may know of a new key first, and a record under it must not count as empty.
  if (update.record && update.record.keyId !== keys.current.id) await keys.refresh();

  const key = keys.current;
  const expectsRoll = cached !== undefined && intent.type === 'go';
  const [sources, namespace] = await Promise.all([
    reader.readFor(update, key, timeLeft),
    expectsRoll ? namespaces.fresh(name) : known,
  ]);
  if (!namespace) return undefined;
  const readings = { key, sources, intent, manager, namespace, now: Date.now() };
  const evaluation = evaluate(update, readings);
  if (evaluation.decision.changed.length === 0 || expectsRoll || !cached) return evaluation;

  // A hold that was put on the namespace a moment ago must stop this roll.
  const fresh = await namespaces.fresh(name);
  return fresh && evaluate(update, { ...readings, namespace: fresh });
}

/** The stored workload's status, for a caller who may patch it but may not read the key. */
export async function dryRunStatus(
  context: AdmissionContext,
  stored: Workload,
  timeLeft: TimeLeft,
): Promise<WorkloadStatus> {
  const update = WorkloadUpdate.unchanged(stored, context.settings);
  const input: StatusInput = { update };
  try {
    input.evaluation = await readAndDecide(
      context,
      update,
      { intent: { type: 'apply' } },
      timeLeft,
    );
    if (!input.evaluation) input.excluded = 'confighash does not serve its namespace';
  } catch (error) {
    if (!(error instanceof TooManySources)) throw error;
    input.excluded = error.message;
  }
  return {
    ...workloadStatus(input, Date.now()),
    reason: explainState(input),
    policy: input.evaluation && describePolicy(input.evaluation.facts.policy),
  };
}
