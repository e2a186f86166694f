import type { Host } from './host.js';
import type { ControllerEvent, TaskName } from './messages.js';

/** The wait after some failures in a row: it doubles from 200 ms up to 30 s. */
export const backoffMs = (failures: number) => Math.min(100 * 2 ** failures, 30_000);

/** Lets a job run one task at a time for each workload, with a pause after each. */
export class Tasks {
  readonly #tasks = new Map<string, { isBusy: boolean; failures: number }>();

  constructor(
    private readonly host: Host,
    private readonly name: TaskName,
  ) {}

  /** False if a task is under way, or the pause after it has not ended. */
  begin(workloadId: string): boolean {
    const { isBusy = false, failures = 0 } = this.#tasks.get(workloadId) ?? {};
    if (!isBusy) this.#tasks.set(workloadId, { isBusy: true, failures });
    return !isBusy;
  }

  /** Allows the next task after `pauseMs`, or later if they keep failing. Returns the failures in a row. */
  end(workloadId: string, pauseMs: number, hasFailed = false): number {
    const task = this.#tasks.get(workloadId);
    if (!task) return 0;
    task.failures = hasFailed ? task.failures + 1 : 0;
    const at = this.host.now + Math.max(pauseMs, backoffMs(task.failures));
    this.host.emit({ type: 'timer', timer: { name: this.name, workloadId }, at });
    return task.failures;
  }

  /** If the event is the end of a pause, returns the id of the workload. */
  onEvent(event: ControllerEvent): string | undefined {
    if (event.type !== 'timer' || event.timer.name !== this.name) return undefined;
    const { workloadId } = event.timer;
    const task = this.#tasks.get(workloadId);
    if (task?.failures) task.isBusy = false;
    else this.forget(workloadId);
    return workloadId;
  }

  forget(workloadId: string): void {
    this.#tasks.delete(workloadId);
  }
}
