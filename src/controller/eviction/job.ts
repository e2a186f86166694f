// Evicts the pods that their controller won't replace, one at a time. Where it may not, it names them.
import { workloadId } from '../../kinds/workload.js';
import { evictionFailed, podEvicted, podStranded, podStuck } from '../../reporting/pod-events.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import { Tasks } from '../tasks.js';
import { Warnings } from '../warnings.js';
import { keepsBadContentOut, mayEvictFrom, podToReplace } from './choose.js';

/** A list of pods that began before an eviction must not lead to the next one. */
const PAUSE_MS = 2000;
const MAX_PAUSE_MS = 600_000;

export class EvictionJob implements Job {
  readonly #tasks: Tasks;
  readonly #warnings: Warnings;
  /** By workload, how many unpinned pods have been evicted since all its pods were last available. */
  readonly #unpinned = new Map<string, number>();

  constructor(private readonly host: Host) {
    this.#tasks = new Tasks(host, 'eviction');
    this.#warnings = new Warnings(host);
  }

  onAssessed(view: WorkloadView): void {
    const { id, workload, pods } = view;
    if (workload.progress.isAvailable) this.#unpinned.delete(id);
    const { pod, trouble } = (pods && podToReplace(view, pods)) ?? {};
    if (!pod || !trouble) return;
    const isLiveBad = keepsBadContentOut(view);
    // Without its snapshot, the new pod would start on the very content that is kept out.
    if (trouble === 'snapshot-lost' && isLiveBad)
      return this.#warnings.raise(workload, podStranded(workload, pod.name), pod.uid);
    if (!mayEvictFrom(view))
      return this.#warnings.raise(workload, podStuck(workload, pod.name, trouble), pod.uid);
    if (!this.#tasks.begin(id)) return;
    const needsWebhook = trouble === 'unpinned' || (isLiveBad && view.update.pins !== undefined);
    this.host.emit({ type: 'evict', workload, pod, trouble, needsWebhook });
  }

  onEvent(event: ControllerEvent): void {
    this.#tasks.onEvent(event);
    if (event.type !== 'evicted') return;
    const { workload, pod, trouble, error } = event;
    if (error === undefined)
      this.host.emit({ type: 'report', workload, report: podEvicted(pod, trouble) });
    else this.#warnings.raise(workload, evictionFailed(pod, error));
    const id = workloadId(workload);
    const evicted =
      (this.#unpinned.get(id) ?? 0) + Number(trouble === 'unpinned' && error === undefined);
    if (evicted > 0) this.#unpinned.set(id, evicted);
    // If the new pods keep missing their pins too, as when no webhook takes pods, slow down.
    const pauseMs = PAUSE_MS * 2 ** Math.max(evicted - workload.progress.wanted, 0);
    this.#tasks.end(id, Math.min(pauseMs, MAX_PAUSE_MS), error !== undefined);
  }

  onGone({ id }: Observed): void {
    this.#tasks.forget(id);
    this.#warnings.forget(id);
    this.#unpinned.delete(id);
  }
}
