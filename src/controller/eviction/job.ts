// Evicts the pods that their controller won't replace, one at a time. Where it may not, it names them.
import { workloadId } from '../../kinds/workload.js';
import { evictionFailed, podEvicted, podStuck } from '../../reporting/events.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import { Tasks } from '../tasks.js';
import { Warnings } from '../warnings.js';
import { mayEvictFrom, nextStalePod, stuckPod } from './choose.js';

/** A list of pods that began before an eviction must not lead to the next one. */
const PAUSE_MS = 2000;

export class EvictionJob implements Job {
  readonly #tasks: Tasks;
  readonly #warnings: Warnings;

  constructor(private readonly host: Host) {
    this.#tasks = new Tasks(host, 'eviction');
    this.#warnings = new Warnings(host);
  }

  onAssessed(view: WorkloadView): void {
    const { id, workload, pods } = view;
    if (!pods) return;
    const stale = nextStalePod(view, pods);
    const pod = stale ?? stuckPod(view, pods);
    if (!pod) return;
    if (!mayEvictFrom(view)) return this.#warnings.raise(workload, podStuck(pod.name));
    const why = stale
      ? 'which had the old config'
      : 'which never became ready and held up the rollout';
    if (this.#tasks.begin(id))
      this.host.emit({ type: 'evict', workload, pod, report: podEvicted(pod.name, why) });
  }

  onEvent(event: ControllerEvent): void {
    this.#tasks.onEvent(event);
    if (event.type !== 'evicted') return;
    const { workload, pod, report, error } = event;
    if (error === undefined) this.host.emit({ type: 'report', workload, report });
    else this.#warnings.raise(workload, evictionFailed(pod, error));
    this.#tasks.end(workloadId(workload), PAUSE_MS, error !== undefined);
  }

  onGone({ id }: Observed): void {
    this.#tasks.forget(id);
    this.#warnings.forget(id);
  }
}
