// A reader's line in a ConfigChange: its outcome, and why.
import { unixTime } from '../../base/duration.js';
import { versionIn } from '../../changes/identity.js';
import type { WorkloadEntry } from '../../changes/spec.js';
import { isOpen } from '../../changes/status.js';
import { unblocking } from '../../reporting/remedy.js';
import { whyItFailed } from '../../reporting/rollout-events.js';
import { describeWaiting } from '../../reporting/waiting.js';
import { revisionStartOf } from '../../rollout/record.js';
import type { RolloutPhase } from '../../rollout/status.js';
import { addressOf, idAt, type SourceId } from '../../sources/source.js';
import type { WorkloadUpdate } from '../../stamping/update.js';
import type { WorkloadView } from '../observed/workload.js';
import { readerId, type Entry } from './entry.js';
import { outcomeOf } from './outcome.js';

export type Progress = Pick<WorkloadEntry, 'outcome' | 'message'>;

export const superseded = ({ metadata }: Entry): Progress => ({
  outcome: 'Superseded',
  message: `${metadata.name} came before this change had reached it`,
});

export const DROPPED: Progress = {
  outcome: 'Dropped',
  message:
    'it was left out, or the key was replaced, before it rolled; restart it to give it the change',
};

const UNCHANGED: Progress = { outcome: 'Complete', message: 'its pods had this content already' };

const IN_PLACE: Progress = {
  outcome: 'InPlace',
  message: 'it reloads the files, once its kubelet has refreshed them',
};

/** For a workload that has not rolled, and is owed no roll. */
function withoutRoll({ record }: WorkloadUpdate, id: SourceId, old: Progress | undefined) {
  if (record?.entries.get(id)?.reloaded) return IN_PLACE;
  return old && isOpen(old) ? DROPPED : UNCHANGED;
}

/** `followed` is the phase of the workload's last rollout for config, until that completes. */
export function progressOf(
  view: WorkloadView,
  entry: Entry,
  followed: RolloutPhase | undefined,
): Progress {
  const { observed, workload, update, assessment } = view;
  const id = idAt(addressOf(entry.source as SourceId, ''), workload.namespace);
  const old = entry.readers.get(readerId(workload));
  const isOwed = assessment?.differences?.has(entry.source);
  const failure = old?.outcome === 'Failed' || old?.outcome === 'RolledBack' ? old : undefined;
  if (!isOwed && !hasRolled(view, id, entry)) return failure ?? withoutRoll(update, id, old);
  const outcome = outcomeOf(observed, entry.source, isOwed ? undefined : followed);
  switch (outcome) {
    case 'Failed':
      return { outcome, message: whyItFailed(view.rollout) };
    case 'RolledBack': {
      const cause = assessment?.refused?.failed ? 'its rollout failed' : 'it was taken back';
      return { outcome, message: failure?.message ?? cause };
    }
    case 'Halted':
    case 'Waiting':
      // A fix that this leader has yet to read must not wipe out the failure.
      return (
        failure ?? {
          outcome,
          message: isOwed
            ? whyOwed(view)
            : `its rollout has stalled; next step: ${unblocking(workload) ?? ''}`,
        }
      );
    default:
      return { outcome };
  }
}

function whyOwed({ assessment }: WorkloadView): string {
  if (assessment?.waiting) return describeWaiting(assessment.waiting);
  return assessment?.state === 'missing' ? 'a source is missing' : 'its config is settling';
}

/** Whether the workload's present revision began after the change. */
function hasRolled({ update: { record } }: WorkloadView, id: SourceId, { spec }: Entry): boolean {
  const version = record?.history?.lastRevision?.sources?.[id]?.version;
  if (version !== undefined) return version >= versionIn(spec);
  return !record?.entries.get(id)?.reloaded && revisionStartOf(record).at >= unixTime(spec.time);
}
