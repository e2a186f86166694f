// Makes the snapshots that a workload's pins name, and reports pods that started without theirs.
import { workloadId } from '../../kinds/workload.js';
import { podUnpinned, snapshotFailed } from '../../reporting/events.js';
import { unmadeSnapshots } from '../../stamping/snapshots.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import { Tasks } from '../tasks.js';
import { Warnings } from '../warnings.js';

/** Long enough for the watch to show the new snapshots. */
const PAUSE_MS = 1000;

export class SnapshotsJob implements Job {
  readonly #tasks: Tasks;
  readonly #warnings: Warnings;
  /** By workload id, a pod that missed its pins. The list of pods can come before that of the workloads. */
  readonly #unpinned = new Map<string, string>();

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
  ) {
    this.#tasks = new Tasks(host, 'snapshots');
    this.#warnings = new Warnings(host);
  }

  onAssessed({ id, workload, update, evaluation }: WorkloadView): void {
    if (evaluation && unmadeSnapshots(update, evaluation.facts).length > 0 && this.#tasks.begin(id))
      this.host.emit({ type: 'make-snapshots', workload });
  }

  onEvent(event: ControllerEvent): void {
    this.#tasks.onEvent(event);
    if (event.type === 'snapshots-made') {
      const { workload, error } = event;
      if (error !== undefined) this.#warnings.raise(workload, snapshotFailed(error));
      this.#tasks.end(workloadId(workload), PAUSE_MS, error !== undefined);
    }
    if (event.type === 'unpinned') this.#unpinned.set(event.id, event.pod);
    if (this.#unpinned.size > 0 && this.cluster.isListed) this.#reportUnpinned();
  }

  onGone({ id }: Observed): void {
    this.#tasks.forget(id);
    this.#warnings.forget(id);
  }

  #reportUnpinned(): void {
    for (const [id, pod] of this.#unpinned) {
      const workload = this.cluster.workloads.get(id)?.workload;
      if (workload && this.cluster.isEnabled(workload.namespace))
        this.#warnings.raise(workload, podUnpinned(pod));
    }
    this.#unpinned.clear();
  }
}
