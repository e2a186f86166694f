// Makes the snapshots that a workload's pins name, and reports pods that can't have theirs.
import { SNAPSHOT_REFUSAL } from '../../base/names.js';
import { workloadId } from '../../kinds/workload.js';
import { formatRefusalCopy } from '../../pinning/refusal-copy.js';
import { refusedIds } from '../../pinning/refusal.js';
import { podUnpinned, snapshotFailed, snapshotLost } from '../../reporting/pod-events.js';
import { addressOf, type SourceId } from '../../sources/source.js';
import type { Evaluation } from '../../stamping/rule.js';
import { lostSnapshots, unmadeSnapshots } from '../../stamping/snapshots.js';
import { keepsBadContentOut } from '../eviction/choose.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';
import type { Observed, WorkloadView } from '../observed/workload.js';
import { Tasks } from '../tasks.js';
import { Warnings } from '../warnings.js';

/** Long enough for the watch to show the new snapshots. */
const PAUSE_MS = 1000;
/** A new snapshot looks lost until the leader has read the content that it is for. */
const LOST_AFTER_MS = 5000;

export class SnapshotsJob implements Job {
  readonly #tasks: Tasks;
  readonly #warnings: Warnings;
  /** By workload id, a pod that missed its pins. The list of pods can come before that of the workloads. */
  readonly #unpinned = new Map<string, string>();
  /** By workload id, when to report that a snapshot is gone, if it still is. */
  readonly #lostAt = new Map<string, number>();

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
  ) {
    this.#tasks = new Tasks(host, 'snapshots');
    this.#warnings = new Warnings(host);
  }

  onAssessed(view: WorkloadView): void {
    const { id, workload, update, evaluation } = view;
    if (!evaluation || update.snapshots.size === 0) return;
    const copies = outdatedRefusalCopies(evaluation);
    if (unmadeSnapshots(update, evaluation.facts).length > 0) {
      if (this.#tasks.begin(id)) this.host.emit({ type: 'make-snapshots', workload });
    } else if (Object.keys(copies).length > 0 && this.#tasks.begin(id))
      this.host.emit({ type: 'copy-refusal', workload, copies });
    this.#reportLost(view, lostSnapshots(update, evaluation.facts));
  }

  onEvent(event: ControllerEvent): void {
    this.#tasks.onEvent(event);
    if (event.type === 'snapshots-written') {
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
    this.#lostAt.delete(id);
  }

  #reportLost(view: WorkloadView, lost: SourceId[]): void {
    const { id, workload } = view;
    const at = this.#lostAt.get(id) ?? this.host.now + LOST_AFTER_MS;
    if (lost.length === 0) return void this.#lostAt.delete(id);
    this.#lostAt.set(id, at);
    if (this.host.now >= at)
      this.#warnings.raise(workload, snapshotLost(workload, lost, keepsBadContentOut(view)));
    else this.host.emit({ type: 'timer', timer: { name: 'snapshot-lost', workloadId: id }, at });
  }

  #reportUnpinned(): void {
    for (const [id, pod] of this.#unpinned) {
      const workload = this.cluster.workloads.get(id)?.workload;
      if (workload && this.cluster.isEnabled(workload.namespace))
        this.#warnings.raise(workload, podUnpinned(workload, pod));
    }
    this.#unpinned.clear();
  }
}

/** The snapshot that stands in for the first refused source holds a copy of the refusal, and no other does. */
function outdatedRefusalCopies({ update, facts }: Evaluation): Record<string, string | null> {
  const { pins, refusal, incoming } = update;
  const holder = pins?.sources[refusedIds(refusal)[0] ?? ''];
  const copy =
    pins && refusal && formatRefusalCopy({ namespace: incoming.namespace, pins, refusal });
  const copies: Record<string, string | null> = {};
  for (const id of update.snapshots.keys()) {
    const [snapshot, { name }] = [facts.sources.get(id), addressOf(id, incoming.namespace)];
    const wanted = name === holder ? copy : undefined;
    if (snapshot && snapshot.annotations[SNAPSHOT_REFUSAL] !== wanted)
      copies[name] = wanted ?? null;
  }
  return copies;
}
