// What must be said of an Argo Rollout, whose steps and aborts can surprise whoever changes its config.
import { commandFor } from '../kinds/workload-ref.js';
import type { Workload } from '../kinds/workload.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { warning } from './events.js';

/** For a rollback of this workload. Undefined unless its config was promoted, and must now go through the steps. */
export function stepsAdvice(workload: Workload): string | undefined {
  const skip = workload.progress.hasFinished ? commandFor(workload, 'skip') : undefined;
  return (
    skip &&
    `Argo runs its steps for the earlier config too, unless the Rollout has a rollbackWindow. To skip them, run: ${skip}`
  );
}

/**
 * Any new revision ends an abort. So a roll brings an aborted pod template back, unless the record
 * shows that only config was aborted.
 */
export function rollEndsAbort({ incoming, record, action }: WorkloadUpdate): boolean {
  const last = record?.history?.lastRevision;
  const wasOnlyConfig = last?.prior === 'complete' && last.template === undefined;
  return incoming.progress.isAborted === true && !action && !wasOnlyConfig;
}

export const ENDS_ABORT =
  'its pod template was aborted, and takes traffic again; revert that first';

export const abortEnded = (workload: Workload) =>
  warning(
    'AbortEnded',
    `The pod template that was aborted takes traffic again, since new config has made a new revision of it. Revert the pod template, or the next change does the same. To abort it once more, run: ${commandFor(workload, 'abort') ?? ''}`,
  );
