// Some things show only in pods: a crash loop, the pod that a StatefulSet is stuck on, and the next
// pod to evict. This job lists a workload's pods while one of those is possible. The leader keeps none.
import { workloadId } from '../../kinds/workload.js';
import { bringsConfig, revisionStartOf } from '../../rollout/record.js';
import { mayEvictFrom, replacesStalePods } from '../eviction/choose.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import { Tasks } from '../tasks.js';

const PAUSE_MS = { least: 3000, most: 60_000 };

export class PodsJob implements Job {
  readonly #tasks: Tasks;
  /** The workloads whose pause has just ended. */
  readonly #due = new Set<string>();

  constructor(private readonly host: Host) {
    this.#tasks = new Tasks(host, 'pods');
  }

  onAssessed(view: WorkloadView): void {
    const { id, workload } = view;
    const isDue = this.#due.delete(id);
    if (!needsPods(view) || !this.#tasks.begin(id)) return;
    if (isDue) this.host.emit({ type: 'list-pods', workload });
    // The first list comes after a pause, by which time a quick rollout needs none.
    else this.#tasks.end(id, PAUSE_MS.least);
  }

  onEvent(event: ControllerEvent): void {
    const id = this.#tasks.onEvent(event);
    if (id !== undefined) this.#due.add(id);
    if (event.type !== 'pods-listed') return;
    // Poll pods at a tenth of the time since the last progress.
    const { progress, deployedAt } = event.workload;
    const stillMs = this.host.now - Math.max(progress.movedAt, deployedAt) * 1000;
    const pauseMs = Math.min(Math.max(stillMs / 10, PAUSE_MS.least), PAUSE_MS.most);
    this.#tasks.end(workloadId(event.workload), pauseMs, event.error !== undefined);
  }

  onGone({ id }: Observed): void {
    this.#tasks.forget(id);
    this.#due.delete(id);
  }
}

/** Whether the leader has a reason, and so the right, to list this workload's pods. */
export const listsPods = (view: WorkloadView) => isPinned(view) || mayEvictFrom(view);

const isPinned = ({ update }: WorkloadView) =>
  update.pins !== undefined && update.settings.pinning.length > 0;

function needsPods(view: WorkloadView): boolean {
  const { workload, assessment, update, rollout } = view;
  if (!assessment || assessment.state === 'left-out' || !listsPods(view)) return false;
  if (workload.progress.isBlocked || replacesStalePods(view)) return true;
  return (
    rollout.phase === 'rolling' && isPinned(view) && bringsConfig(revisionStartOf(update.record))
  );
}
