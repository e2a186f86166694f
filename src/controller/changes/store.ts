// Holds the log of changes, and has it stored. It lists the log once in a term, writes each entry a
// little after it changes, and deletes what is too old or too much. No roll ever waits for it.
import { formatTime } from '../../base/duration.js';
import { namespacedId } from '../../base/objects.js';
import { lastTimeOf, nameFor, newestFirst } from '../../changes/identity.js';
import { excessAmong, isFlapping, MAX_PER_NAMESPACE } from '../../changes/retention.js';
import type { ConfigChange } from '../../changes/spec.js';
import { countsOf, isProgressing, summarize } from '../../changes/status.js';
import { addressKey, addressOf, type SourceId } from '../../sources/source.js';
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import { backoffMs } from '../tasks.js';
import { Entry } from './entry.js';

const TICK_MS = 1000;
const MAX_REQUESTS = 2;
/** An entry's first writes are a second apart. The pause then doubles, up to half a minute. */
const pauseAfter = (writes: number) => Math.min(TICK_MS * 2 ** Math.max(writes - 4, 0), 30_000);
const MAX_PRUNE_PAUSE_MS = 600_000;
/** A write that keeps failing, as in a namespace that is being deleted, is given up after an hour. */
const MAX_FAILURES = 120;

interface Writes {
  count: number;
  failures: number;
  notBefore: number;
}

export class ChangeStore implements Job {
  /** False until the stored log is in. Nothing is logged until then: the workloads' records keep it. */
  isListed = false;
  /** By source, such as `secret/shop/db`, and newest first. */
  readonly #bySource = new Map<string, Entry[]>();
  /** By namespace, and then by name. */
  readonly #byName = new Map<string, Map<string, Entry>>();
  readonly #unwritten = new Set<Entry>();
  readonly #undeleted = new Set<Entry>();
  readonly #writes = new WeakMap<Entry, Writes>();
  /** By namespace and name, the entries for which a request is under way. */
  readonly #busy = new Map<string, Entry>();
  readonly #toPrune = new Set<string>();
  #listFailures: number | undefined;
  #hasTick = false;

  constructor(
    private readonly host: Host,
    private readonly retentionMs: number,
  ) {}

  get all(): Entry[] {
    return [...this.#bySource.values()].flat();
  }

  of(source: string): readonly Entry[] {
    return this.#bySource.get(source) ?? [];
  }

  has(entry: Entry): boolean {
    const { namespace, name } = entry.metadata;
    return this.#byName.get(namespace)?.get(name) === entry;
  }

  /** Whether an entry from that time, in Unix seconds, may have been pruned. It must not come back. */
  mayHavePruned(namespace: string, at: number): boolean {
    const all = this.#byName.get(namespace) ?? new Map<string, Entry>();
    if (at * 1000 < this.host.now - this.retentionMs) return true;
    return (
      all.size >= MAX_PER_NAMESPACE && [...all.values()].some((each) => lastTimeOf(each) >= at)
    );
  }

  /** An entry for a new change. For a source that flaps, that is its last one again. */
  open(namespace: string, spec: ConfigChange['spec'], isFound = false): Entry {
    const { now, options } = this.host;
    const latest = { resourceVersion: spec.resourceVersion, time: spec.time };
    const earlier = this.of(addressKey(addressOf(spec.source as SourceId, namespace)));
    const isObserved = options.settings.observe;
    const [newest] = earlier;
    if (
      newest &&
      (newest.status.phase === 'Observed') === isObserved &&
      isFlapping(earlier, now / 1000)
    ) {
      newest.status = { ...newest.status, latest, repeats: (newest.status.repeats ?? 0) + 1 };
      this.touch(newest);
      return newest;
    }
    const isTaken = this.#byName.get(namespace)?.has(nameFor(spec));
    const metadata = { namespace, name: nameFor(spec, isTaken ? 12 : undefined) };
    const summary = summarize({}, { isObserved, old: [], now: formatTime(now) });
    const status = { ...summary, conditions: [], workloads: [], latest };
    const entry = new Entry({ metadata, spec, status }, isFound);
    this.#add(entry);
    this.#toPrune.add(namespace);
    this.touch(entry);
    return entry;
  }

  /** The entry has changed, and must be written. */
  touch(entry: Entry): void {
    if (!this.has(entry)) return;
    this.#unwritten.add(entry);
    this.#tickSoon();
  }

  onEvent(event: ControllerEvent): void {
    if (this.#listFailures === undefined) this.#list();
    if (event.type === 'changes-listed') this.#listed(event.changes);
    else if (event.type === 'change-written') this.#written(event.id, event.hasFailed);
    else if (event.type === 'timer' && event.timer.name === 'changes') this.#tick();
    else if (event.type === 'timer' && event.timer.name === 'prune-changes') this.#pruneAll();
  }

  #list(): void {
    this.#listFailures ??= 0;
    this.host.emit({ type: 'list-changes' });
  }

  #listed(changes: ConfigChange[] | undefined): void {
    if (!changes) {
      this.#listFailures = (this.#listFailures ?? 0) + 1;
      return this.#tickSoon(backoffMs(this.#listFailures));
    }
    this.isListed = true;
    for (const change of changes) this.#add(new Entry(change));
    this.#pruneAll();
  }

  #add(entry: Entry): void {
    const { namespace, name } = entry.metadata;
    const inNamespace = this.#byName.get(namespace) ?? new Map<string, Entry>();
    this.#byName.set(namespace, inNamespace.set(name, entry));
    this.#bySource.set(entry.source, [entry, ...this.of(entry.source)].sort(newestFirst));
  }

  #forget(entry: Entry): void {
    const { namespace, name } = entry.metadata;
    const others = this.of(entry.source).filter((each) => each !== entry);
    if (others.length > 0) this.#bySource.set(entry.source, others);
    else this.#bySource.delete(entry.source);
    this.#byName.get(namespace)?.delete(name);
    if (this.#byName.get(namespace)?.size === 0) this.#byName.delete(namespace);
    this.#unwritten.delete(entry);
  }

  #pruneAll(): void {
    for (const namespace of this.#byName.keys()) this.#toPrune.add(namespace);
    this.#tickSoon();
    const at = this.host.now + Math.min(this.retentionMs / 4, MAX_PRUNE_PAUSE_MS);
    this.host.emit({ type: 'timer', timer: { name: 'prune-changes' }, at });
  }

  #tickSoon(ms = TICK_MS): void {
    if (this.#hasTick) return;
    this.#hasTick = true;
    this.host.emit({ type: 'timer', timer: { name: 'changes' }, at: this.host.now + ms });
  }

  #tick(): void {
    this.#hasTick = false;
    if (!this.isListed) return this.#list();
    const oldest = (this.host.now - this.retentionMs) / 1000;
    for (const namespace of this.#toPrune) {
      const all = [...(this.#byName.get(namespace)?.values() ?? [])];
      for (const entry of all) {
        if (this.#unwritten.has(entry)) entry.refresh(this.host.now);
        else entry.trim((this.host.now - MAX_PRUNE_PAUSE_MS) / 1000);
      }
      for (const entry of excessAmong(all, oldest)) {
        this.#forget(entry);
        this.#undeleted.add(entry);
      }
    }
    this.#toPrune.clear();
    this.#startRequests();
  }

  /** Deletions go first, so that the cap holds however many changes come. */
  #startRequests(): void {
    for (const queue of [this.#undeleted, this.#unwritten])
      for (const entry of queue) {
        if (this.#busy.size >= MAX_REQUESTS) return;
        const id = namespacedId(entry.metadata);
        if (this.#busy.has(id) || !this.#isDue(entry)) continue;
        queue.delete(entry);
        this.#busy.set(id, entry);
        const { metadata } = entry;
        if (queue === this.#undeleted) this.host.emit({ type: 'delete-change', metadata });
        else this.host.emit({ type: 'write-change', change: entry.refresh(this.host.now) });
      }
    if (this.#unwritten.size + this.#undeleted.size > 0) this.#tickSoon();
  }

  #isDue(entry: Entry): boolean {
    const { failures = 0, notBefore = 0 } = this.#writes.get(entry) ?? {};
    if (notBefore <= this.host.now) return true;
    // The end of a change is told at once, since a pipeline may be waiting for it.
    const { counts, repeats } = entry.status;
    if (failures > 0 || repeats || !isProgressing(counts)) return false;
    return !entry.hasUnlistedOpen && !isProgressing(countsOf(entry.readers.values()));
  }

  #written(id: string, hasFailed: boolean): void {
    const entry = this.#busy.get(id);
    if (!entry) return;
    this.#busy.delete(id);
    const old = this.#writes.get(entry);
    const count = (old?.count ?? 0) + Number(!hasFailed);
    const failures = hasFailed ? (old?.failures ?? 0) + 1 : 0;
    const notBefore = this.host.now + Math.max(pauseAfter(count), backoffMs(failures));
    this.#writes.set(entry, { count, failures, notBefore });
    if (hasFailed && failures < MAX_FAILURES)
      (this.has(entry) ? this.#unwritten : this.#undeleted).add(entry);
    // After a failure the next tick goes on, so that a missing CRD costs two requests a second.
    if (hasFailed) this.#tickSoon();
    else this.#startRequests();
  }
}
