// Which entry of the log each workload is being followed in. For each of its sources that is at most
// one: a newer change takes the place of an older one.
import { formatTime, unixTime } from '../../base/duration.js';
import type { WorkloadEntry } from '../../changes/spec.js';
import { isOpen } from '../../changes/status.js';
import type { Workload } from '../../kinds/workload.js';
import type { RolloutPhase } from '../../rollout/status.js';
import type { Host } from '../host.js';
import type { WorkloadView } from '../observed/workload.js';
import { readerId, type Entry } from './entry.js';
import { DROPPED, progressOf, superseded, type Progress } from './progress.js';
import type { ChangeStore } from './store.js';

/** A failure is no longer under way, and stays in the log whatever comes after it. */
const isUnderWay = (reader: WorkloadEntry | undefined) =>
  reader?.outcome === 'Waiting' || reader?.outcome === 'Rolling';

export class Following {
  /** By `readerId`, and then by source. */
  readonly #open = new Map<string, Map<string, Entry>>();

  constructor(
    private readonly host: Host,
    private readonly store: ChangeStore,
  ) {}

  get readerIds(): Iterable<string> {
    return this.#open.keys();
  }

  entryOf(workload: Workload, source: string): Entry | undefined {
    return this.#open.get(readerId(workload))?.get(source);
  }

  isFollowed(entry: Entry): boolean {
    return [...entry.readers.keys()].some((id) => this.#open.get(id)?.get(entry.source) === entry);
  }

  join(workload: Workload, entry: Entry): void {
    const [id, older] = [readerId(workload), this.entryOf(workload, entry.source)];
    if (older && older !== entry && (!older.readers.has(id) || isUnderWay(older.readers.get(id))))
      this.set(older, workload, superseded(entry));
    this.#add(id, entry);
    this.store.touch(entry);
  }

  /** Takes up a stored entry. Returns whether it has an open reader that no newer entry has. */
  resume(entry: Entry): boolean {
    let hasOpen = entry.hasUnlistedOpen;
    for (const [id, reader] of entry.readers) {
      const newest =
        isOpen(reader) && this.store.of(entry.source).find((each) => each.readers.has(id));
      if (newest === entry) {
        this.#add(id, entry);
        hasOpen = true;
      } else if (newest && isUnderWay(reader)) {
        entry.readers.set(id, { ...reader, ...superseded(newest) });
        this.store.touch(entry);
      }
    }
    return hasOpen;
  }

  /** `followed` is the phase of the workload's last rollout for config, until that completes. */
  update(view: WorkloadView, followed: RolloutPhase | undefined): void {
    const id = readerId(view.workload);
    const open = this.#open.get(id);
    for (const [source, entry] of open ?? []) {
      this.#copyAction(view, entry);
      const progress = progressOf(view, entry, followed);
      this.set(entry, view.workload, progress);
      if (!isOpen(progress) || !this.store.has(entry)) open?.delete(source);
    }
    if (open?.size === 0) this.#open.delete(id);
  }

  set(entry: Entry, workload: Workload, progress: Progress): void {
    if (entry.setReader(workload, progress, this.host.now)) this.store.touch(entry);
  }

  /** confighash no longer serves the workload. */
  drop(workload: Workload): void {
    const id = readerId(workload);
    for (const entry of this.#open.get(id)?.values() ?? [])
      if (isUnderWay(entry.readers.get(id))) this.set(entry, workload, DROPPED);
    this.#open.delete(id);
  }

  /** The workload is gone. */
  remove(id: string): void {
    for (const entry of this.#open.get(id)?.values() ?? [])
      if (isUnderWay(entry.readers.get(id)) && entry.readers.delete(id)) this.store.touch(entry);
    this.#open.delete(id);
  }

  #add(id: string, entry: Entry): void {
    this.#open.set(id, (this.#open.get(id) ?? new Map<string, Entry>()).set(entry.source, entry));
  }

  #copyAction({ update: { record } }: WorkloadView, entry: Entry): void {
    const action = record?.history?.lastAction;
    if (!action || action.at < unixTime(entry.spec.time)) return;
    const { type, user, at } = action;
    const reason = type === 'roll' ? (record.waiting?.urgent?.reason ?? record.urgent) : undefined;
    if (entry.addAction({ type, user, time: formatTime(at * 1000), reason }))
      this.store.touch(entry);
  }
}
