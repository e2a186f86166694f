import { PINS, REFUSED } from '../base/names.js';
import { nameOf } from '../kinds/names.js';
import type { Workload } from '../kinds/workload.js';
import type { Intent } from '../pacing/intent.js';
import { readPinWishes } from '../pinning/annotations.js';
import { parsePins } from '../pinning/pins.js';
import { parseRefusal, refusedIds } from '../pinning/refusal.js';
import { rollbackReport } from '../reporting/events.js';
import { lastRevision } from '../reporting/history.js';
import { addressOf } from '../sources/source.js';
import type { WorkloadRecord } from '../stamping/record.js';
import { openChange } from './announce.js';
import { consult } from './assess.js';
import { inputKey } from './inputs.js';
import type { Step } from './messages.js';
import type { State, Tracked } from './state.js';

/** Whether it is pinned, and asks to be rolled back on failure. */
export function rollsBack(
  { namespaces, settings }: State,
  { annotations, templateAnnotations, namespace }: Workload,
): boolean {
  if (!(PINS in templateAnnotations)) return false;
  return readPinWishes(
    annotations,
    namespaces.get(namespace)?.annotations ?? {},
    settings,
    () => undefined,
  ).rollsBack;
}

/** The write that takes a failed rollout back, if the rule would honour it. */
export function dueRollback(step: Step, tracked: Tracked): Intent | undefined {
  const { arriving, workload } = tracked;
  if (arriving?.state !== 'failed' || !rollsBack(step.state, workload)) return undefined;
  const intent: Intent = {
    type: 'rollback',
    config: parsePins(workload.templateAnnotations)?.stamp ?? '',
  };
  return consult(step, tracked, intent)?.decision.outcome === 'rolled-back' ? intent : undefined;
}

/** Whether the workload that halts this one tells of that in its own Event. */
export function isToldByRollback(
  { state }: Step,
  { inputs }: Tracked,
  by: string | undefined,
): boolean {
  return inputs.some(({ consumers }) =>
    consumers.some(
      ({ workload }) =>
        nameOf(workload) === by && (REFUSED in workload.annotations || rollsBack(state, workload)),
    ),
  );
}

/** One Event for a new refusal: what failed, what was done, and who is spared. */
export function reportRefusal(
  step: Step,
  tracked: Tracked,
  before: Workload,
  record: WorkloadRecord | undefined,
): void {
  const { workload, arriving } = tracked;
  const [old, refusal] = [before, workload].map(({ annotations }) => parseRefusal(annotations));
  if (!refusal || refusal.at === old?.at) return;
  const ids = refusedIds(refusal);
  const keys = ids.map((id) => inputKey(id, workload));
  const waits = (other: Tracked) =>
    other !== tracked &&
    keys.some((key) => other.assessment?.differences?.get(key)?.isRefused === false);
  const others = new Set(
    keys.flatMap((key) => step.state.inputs.get(key)?.consumers.filter(waits) ?? []),
  );
  const last = lastRevision(record);
  const changed = (id: string, key: string) =>
    (last?.undo ? last.sources?.[id]?.keys : tracked.assessment?.differences?.get(key)?.keys) ?? [];
  for (const id of ids)
    openChange(step, tracked, {
      ...addressOf(id, workload.namespace),
      keys: changed(id, inputKey(id, workload)).filter((key) => key !== '*'),
      moreKeys: false,
      managers: [],
    });
  const failure = arriving?.crashing
    ? `${arriving.crashing} kept crashing`
    : 'the rollout made no progress';
  const causes = ids.map((id, index): [string, string[]] => [
    id,
    changed(id, keys[index] ?? '').filter((key) => key !== '*'),
  ]);
  step.effects.push({
    type: 'report',
    workload,
    report: rollbackReport(workload, causes, refusal.failed && failure, others.size),
  });
}
