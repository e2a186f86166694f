import type { Workload } from '../kinds/workload.js';
import { describePolicy } from '../policy/describe.js';
import { explainState } from '../reporting/state.js';
import type { EnabledNamespace, Facts } from '../stamping/facts.js';
import { evaluate, type Evaluation } from '../stamping/rule.js';
import { TooManySources, WorkloadUpdate } from '../stamping/update.js';
import { workloadStatus, type StatusInput, type WorkloadStatus } from '../status/workload.js';
import type { TimeLeft } from '../support/time.js';
import type { AdmissionContext } from './context.js';

/** Undefined if the namespace is not enabled. */
export async function readAndDecide(
  { keys, namespaces, reader }: AdmissionContext,
  sent: WorkloadUpdate,
  write: Pick<Facts, 'intent' | 'manager' | 'user'>,
  timeLeft: TimeLeft,
): Promise<Evaluation | undefined> {
  const name = sent.incoming.namespace;
  const cached = namespaces.cached(name);
  const known = cached ?? (await namespaces.fresh(name));
  if (!known) return undefined;
  const update = sent.under(known);
  // Another replica may know of a new key first, and a record under it must not count as empty.
  if (update.record && update.record.keyId !== keys.current.id) await keys.refresh();

  const key = keys.current;
  const expectsRoll = cached !== undefined && write.intent.type === 'go';
  const [sources, namespace] = await Promise.all([
    reader.readFor(update, key, timeLeft),
    expectsRoll ? namespaces.fresh(name) : known,
  ]);
  async function decideIn(namespace: EnabledNamespace | undefined) {
    if (!namespace) return undefined;
    // A policy that is newer than the cache may watch other sources.
    const current = update.under(namespace);
    const read = current === update ? sources : await reader.readFor(current, key, timeLeft);
    return evaluate(current, { ...write, key, sources: read, namespace, now: Date.now() });
  }
  const evaluation = await decideIn(namespace);
  const mayRoll = evaluation?.decision.changed.length !== 0 && !update.startsPods;
  // A hold or a policy that was stored a moment ago must stop this roll.
  return mayRoll && cached && !expectsRoll ? decideIn(await namespaces.fresh(name)) : evaluation;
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
    if (input.evaluation) input.update = input.evaluation.update;
    else input.excluded = 'confighash does not serve its namespace';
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
