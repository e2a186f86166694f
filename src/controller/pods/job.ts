// Some things show only in pods: a crash loop, a pod that must be replaced, and whether any pod is
// stale. This job lists a workload's pods while one of those is possible. The leader keeps none.
import { workloadId } from '../../kinds/workload.js';
import { revisionStartOf } from '../../rollout/record.js';
import { mayHavePodToReplace } from '../eviction/choose.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Observed, WorkloadChange, WorkloadView } from '../observed/workload.js';
import { Tasks } from '../tasks.js';

const PAUSE_MS = { least: 3000, most: 60_000 };

export class PodsJob implements Job {
  readonly #tasks: Tasks;
  /** The workloads whose pause has just ended. */
  readonly #due = new Set<string>();
  /** For a workload that wants a baseline, the time of its status when its pods were last listed. */
  readonly #checkedAt = new Map<string, number>();

  constructor(private readonly host: Host) {
    this.#tasks = new Tasks(host, 'pods');
  }

  /** A new revision doesn't wait for the end of a long pause. */
  onChange({ observed, isNewRevision }: WorkloadChange): void {
    if (isNewRevision) this.#tasks.forget(observed.id);
  }

  onAssessed(view: WorkloadView): void {
    const { id, workload } = view;
    const isDue = this.#due.delete(id);
    const checksBaseline = this.#checksBaseline(view);
    if (!(checksBaseline || needsPods(view)) || !this.#tasks.begin(id)) return;
    if (checksBaseline) this.#checkedAt.set(id, workload.progress.movedAt);
    if (isDue || checksBaseline) this.host.emit({ type: 'list-pods', workload });
    // The first list comes after a pause, by which time a quick rollout needs none.
    else this.#tasks.end(id, PAUSE_MS.least);
  }

  onEvent(event: ControllerEvent): void {
    const id = this.#tasks.onEvent(event);
    if (id !== undefined) this.#due.add(id);
    if (event.type !== 'pods-listed') return;
    if (event.error !== undefined) this.#checkedAt.delete(workloadId(event.workload));
    // Poll pods at a tenth of the time since the last progress.
    const { progress, deployedAt } = event.workload;
    const stillMs = this.host.now - Math.max(progress.movedAt, deployedAt) * 1000;
    const pauseMs = Math.min(Math.max(stillMs / 10, PAUSE_MS.least), PAUSE_MS.most);
    this.#tasks.end(workloadId(event.workload), pauseMs, event.error !== undefined);
  }

  onGone({ id }: Observed): void {
    this.#tasks.forget(id);
    this.#due.delete(id);
    this.#checkedAt.delete(id);
  }

  /** A stale pod stays so until it is replaced, which changes the workload's status. */
  #checksBaseline({ id, workload, assessment, evaluation, proof }: WorkloadView): boolean {
    // Until the workload is adopted, it isn't on record which of its pods are in doubt.
    const isWanted = evaluation?.decision.wantsBaseline === true && !assessment?.needsWrite;
    // A write for a baseline that doesn't go through leads to another check.
    if (!isWanted || proof) this.#checkedAt.delete(id);
    return isWanted && this.#checkedAt.get(id) !== workload.progress.movedAt;
  }
}

function needsPods(view: WorkloadView): boolean {
  const { assessment, update, rollout } = view;
  if (!assessment || assessment.state === 'left-out') return false;
  // A crash loop can fail unproven config, and can show that a rollback has not helped.
  const mayFail =
    rollout.config === 'unproven' || (update.pins && revisionStartOf(update.record).isUndo);
  const isUnderWay = rollout.phase === 'rolling' || rollout.phase === 'stalled';
  const hasPods = view.workload.progress.total > 0 && view.workload.progress.updated !== 0;
  return (mayFail && isUnderWay && hasPods) || mayHavePodToReplace(view);
}
