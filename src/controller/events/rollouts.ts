// Follows each rollout that brings new config, and emits an Event when it completes, fails or stalls.
import { rolloutReport } from '../../reporting/events.js';
import { bringsConfig, revisionStartOf, type RevisionStart } from '../../rollout/record.js';
import type { RolloutPhase } from '../../rollout/status.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { Observed, WorkloadChange, WorkloadView } from '../observed/workload.js';
import type { RollEventsJob } from './rolls.js';

interface Followed {
  start: RevisionStart;
  /** The phase that was last reported. */
  phase: RolloutPhase;
}

export class RolloutEventsJob implements Job {
  readonly #followed = new Map<string, Followed>();

  constructor(
    private readonly host: Host,
    private readonly rollEvents: RollEventsJob,
  ) {}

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
    if (view.isFirst) return this.#resume(view);
    const followed = this.#followed.get(id);
    if (!followed || followed.phase === phase || reason === 'NotObserved') return;
    // Emit ConfigChanged before the rollout's outcome.
    if (this.rollEvents.isPending(id)) return;

    if (followed.phase === 'failed' && phase === 'complete')
      this.host.send({ type: 'recovered', id });
    followed.phase = phase;
    if (phase === 'complete') this.#followed.delete(id);
    if (phase === 'rolling' || reason === 'NoPods') return;
    const seconds = Math.max(this.host.now / 1000 - followed.start.at, 0);
    const report = rolloutReport(workload, phase, seconds, rollout.pod);
    // The RolledBack Event that follows tells of the failure.
    const isQuiet = view.rollback !== undefined;
    this.host.emit({ type: 'report', workload, report: isQuiet ? { ...report, isQuiet } : report });
  }

  onGone({ id }: Observed): void {
    this.#followed.delete(id);
  }

  /** A new leader reports only what happens from now on. */
  #resume({ id, update, rollout: { phase } }: WorkloadView): void {
    const start = revisionStartOf(update.record);
    if (bringsConfig(start) && phase !== 'complete') this.#followed.set(id, { start, phase });
  }
}
