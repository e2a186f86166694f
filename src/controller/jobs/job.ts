// Starts the Job of a CronJob, or the restart of an Argo Rollout, that `confighash.dev/due` asks for.
import { DUE } from '../../base/names.js';
import { workloadId } from '../../kinds/workload.js';
import { actionFailed, jobStarted } from '../../reporting/events.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import { Tasks } from '../tasks.js';
import { Warnings } from '../warnings.js';

/** How long until a Job that could not start yet is tried again. */
const PAUSE_MS = 3000;

export class DueJob implements Job {
  readonly #tasks: Tasks;
  readonly #warnings: Warnings;

  constructor(private readonly host: Host) {
    this.#tasks = new Tasks(host, 'due');
    this.#warnings = new Warnings(host);
  }

  onAssessed({ id, workload, assessment }: WorkloadView): void {
    if (!(DUE in workload.annotations) || !assessment || assessment.state === 'left-out') return;
    const isSuspended = workload.runsJobs && workload.progress.heldBy === 'pause';
    if (!isSuspended && this.#tasks.begin(id)) this.host.emit({ type: 'start-due', workload });
  }

  onEvent(event: ControllerEvent): void {
    this.#tasks.onEvent(event);
    if (event.type !== 'due-started') return;
    const { workload, job, error } = event;
    if (job !== undefined) this.host.emit({ type: 'report', workload, report: jobStarted(job) });
    const failures = this.#tasks.end(workloadId(workload), PAUSE_MS, error !== undefined);
    // One failure is usually a conflict with the workload's own controller.
    if (error !== undefined && failures > 1) this.#warnings.raise(workload, actionFailed(error));
  }

  onGone({ id }: Observed): void {
    this.#tasks.forget(id);
    this.#warnings.forget(id);
  }
}
