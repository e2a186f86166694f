// Follows each rollout that brings new config, and emits an Event when it completes, fails or stalls.
import { somePodStuck } from '../../reporting/pod-events.js';
import { rolloutReport } from '../../reporting/rollout-events.js';
import {
  bringsConfig,
  revisionStartOf,
  stampOf,
  type RevisionStart,
} from '../../rollout/record.js';
import type { RolloutPhase } from '../../rollout/status.js';
import { looksAfterPods } from '../eviction/choose.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { Observed, WorkloadChange, WorkloadView } from '../observed/workload.js';
import { Warnings } from '../warnings.js';
import type { RollEventsJob } from './rolls.js';

interface Followed {
  start: RevisionStart;
  /** The phase that was last reported. */
  phase: RolloutPhase;
}

export class RolloutEventsJob implements Job {
  readonly #followed = new Map<string, Followed>();
  readonly #warnings: Warnings;

  constructor(
    private readonly host: Host,
    private readonly rollEvents: RollEventsJob,
  ) {
    this.#warnings = new Warnings(host);
  }

  /** The workload's rollout for config, until that completes. */
  followed(id: string): Readonly<Followed> | undefined {
    return this.#followed.get(id);
  }

  /** A revision that only restarts an unfinished rollout takes that rollout's place. */
  onChange({ observed: { id }, after, isNewRevision }: WorkloadChange): void {
    if (!isNewRevision) return;
    const start = revisionStartOf(after.record);
    if (bringsConfig(start)) this.#followed.set(id, { start, phase: 'rolling' });
    else this.#followed.delete(id);
  }

  onAssessed(view: WorkloadView): void {
    const { id, workload, rollout } = view;
    const { phase, reason } = rollout;
    if (isStuckUnseen(view)) this.#warnings.raise(workload, somePodStuck(workload));
    else if (!workload.progress.isBlocked) this.#warnings.forget(id);
    if (view.isFirst) this.#resume(view);
    const followed = this.#followed.get(id) ?? this.#followFailure(view);
    if (!followed || followed.phase === phase || reason === 'NotObserved') return;
    // Emit ConfigChanged before the rollout's outcome.
    if (this.rollEvents.isPending(id)) return;

    if (followed.phase === 'failed' && phase === 'complete')
      this.host.send({ type: 'recovered', id });
    followed.phase = phase;
    if (phase === 'complete') this.#followed.delete(id);
    if (phase === 'rolling' || reason === 'NoPods') return;
    if (phase !== 'failed' && !bringsConfig(followed.start)) return;
    const seconds = Math.max(this.host.now / 1000 - followed.start.at, 0);
    const report = rolloutReport(view.update, phase, seconds, rollout);
    // The RolledBack Event that follows tells of the failure.
    const isQuiet = view.rollback !== undefined;
    this.host.emit({ type: 'report', workload, report: isQuiet ? { ...report, isQuiet } : report });
  }

  onGone({ id }: Observed): void {
    this.#warnings.forget(id);
    this.#followed.delete(id);
  }

  /** Config can also fail when a workload is created or wakes from zero, and a rollback can fail to help. */
  #followFailure({ id, update, rollout }: WorkloadView): Followed | undefined {
    const start = revisionStartOf(update.record);
    if (rollout.phase !== 'failed' || !(rollout.config === 'failed' || start.isUndo))
      return undefined;
    const followed: Followed = { start, phase: 'rolling' };
    this.#followed.set(id, followed);
    return followed;
  }

  /** A new leader reports only what happens from now on, and a failure that is not on record yet. */
  #resume({ id, update, rollout: { phase, config } }: WorkloadView): void {
    const start = revisionStartOf(update.record);
    if (phase === 'complete' || (config === 'failed' && !update.record?.failed)) return;
    const hasFailedToo = phase === 'failed' && (config === 'failed' || start.isUndo);
    if (bringsConfig(start) || hasFailedToo) this.#followed.set(id, { start, phase });
  }
}

/** Whether a stamped StatefulSet has run out of time behind an unready pod that no other job will name. */
function isStuckUnseen(view: WorkloadView): boolean {
  const { workload, update, rollout, assessment } = view;
  const { isBlocked, updated } = workload.progress;
  if (!isBlocked || updated !== 0 || rollout.phase !== 'failed' || looksAfterPods(view))
    return false;
  const isServed = assessment !== undefined && assessment.state !== 'left-out';
  return isServed && stampOf(workload, update.record) !== undefined;
}
