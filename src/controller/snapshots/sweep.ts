// Deletes the snapshots that nothing names any more, and gives an owner to those that lack one.
import { trackUnneeded, type SnapshotUsage, type Unneeded } from '../../pinning/prune.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import type { Cluster } from '../observed/cluster.js';

const FIRST_SWEEP_MS = 10_000;

export class SweepJob implements Job {
  /** By namespace: what the last sweep found unneeded, and what the one under way has so far. */
  #last = new Map<string, Unneeded>();
  #next = new Map<string, Unneeded>();
  #hasStarted = false;

  constructor(
    private readonly host: Host,
    private readonly cluster: Cluster,
  ) {}

  /** There are two sweeps in each grace period. */
  onEvent(event: ControllerEvent): void {
    const intervalMs = this.host.options.snapshotGraceMs / 2;
    if (!this.#hasStarted && this.cluster.isListed) {
      this.#hasStarted = true;
      this.#sweepIn(Math.min(intervalMs, FIRST_SWEEP_MS));
    }
    if (event.type === 'timer' && event.timer.name === 'sweep') this.host.emit({ type: 'sweep' });
    else if (event.type === 'snapshot-usage') this.#prune(event.usage);
    else if (event.type === 'sweep-ended') {
      [this.#last, this.#next] = [this.#next, new Map<string, Unneeded>()];
      this.#sweepIn(intervalMs);
    }
  }

  #sweepIn(ms: number): void {
    this.host.emit({ type: 'timer', timer: { name: 'sweep' }, at: this.host.now + ms });
  }

  #prune({ namespace, snapshots, named, owners }: SnapshotUsage): void {
    const { now, options } = this.host;
    const uids = snapshots
      .filter(({ name, source, of }) => source && of && !named.has(name))
      .map(({ uid }) => uid);
    const before = this.#last.get(namespace) ?? new Map<string, number>();
    const { unneeded, due } = trackUnneeded(before, uids, options.snapshotGraceMs, now);
    this.#next.set(namespace, unneeded);
    for (const snapshot of snapshots) {
      const owner = owners.get(snapshot.of ?? '');
      if (due.includes(snapshot.uid))
        this.host.emit({ type: 'delete-snapshot', namespace, snapshot });
      else if (owner && !snapshot.isOwned)
        this.host.emit({ type: 'adopt-snapshot', namespace, snapshot, owner });
    }
  }
}
