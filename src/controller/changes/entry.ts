// One ConfigChange as the leader keeps it, with all the workloads that it bears on.
import { formatTime, unixTime } from '../../base/duration.js';
import { lastTimeOf, versionIn } from '../../changes/identity.js';
import { addUp, NO_DIFFERENCE } from '../../changes/report.js';
import {
  OUTCOMES,
  type ChangeAction,
  type Comparison,
  type ConfigChange,
  type WorkloadEntry,
} from '../../changes/spec.js';
import {
  countsOf,
  describeKeys,
  isOpen,
  isProgressing,
  MAX_LISTED,
  OPEN_OUTCOMES,
  summarize,
  sumOf,
  worstFirst,
  type Counts,
} from '../../changes/status.js';
import { nameOf } from '../../kinds/names.js';
import type { Workload } from '../../kinds/workload.js';
import { addressKey, addressOf, type Source, type SourceId } from '../../sources/source.js';

const MAX_KEYS = 20;
const MAX_ACTIONS = 10;
/** One command writes to each reader in turn. Within this many seconds, that is one action. */
const SAME_ACTION_S = 60;

/** Such as `shop/deployment/web`. */
export const readerId = (workload: Workload) => `${workload.namespace}/${nameOf(workload)}`;

export const wholeSeconds = (ms: number) => formatTime(ms - (ms % 1000));

/** Readers that can still change their outcome come first. */
const CLAIMED_FIRST = [...OPEN_OUTCOMES, 'NoRoll' as const, ...OUTCOMES];

export class Entry implements ConfigChange {
  readonly metadata: ConfigChange['metadata'];
  readonly spec: ConfigChange['spec'];
  /** `refresh` brings its counts and its list up to date. */
  status: ConfigChange['status'];
  /** By `readerId`. */
  readonly readers = new Map<string, WorkloadEntry>();
  /** The readers that are known only as a number, since the stored list had no room for them. */
  #unlisted: Counts;

  constructor(
    { metadata, spec, status }: ConfigChange,
    /** It was not seen to happen, so its readers are found one by one. */
    readonly isFound = false,
  ) {
    [this.metadata, this.spec, this.status] = [metadata, spec, status];
    for (const each of status.workloads)
      this.readers.set(`${each.namespace ?? metadata.namespace}/${each.name}`, each);
    const listed = countsOf(status.workloads);
    this.#unlisted = Object.fromEntries(
      OUTCOMES.map((each) => [each, Math.max((status.counts[each] ?? 0) - (listed[each] ?? 0), 0)]),
    );
  }

  /** Such as `secret/shop/db`. */
  get source(): string {
    return addressKey(addressOf(this.spec.source as SourceId, this.metadata.namespace));
  }

  get hasUnlistedOpen(): boolean {
    return sumOf(this.#unlisted, OPEN_OUTCOMES) > 0;
  }

  /** Notes that the source, as it is now, has no newer change than this. Returns whether that is news. */
  extendTo({ version, writtenAt }: Source): boolean {
    if (!(parseInt(version) > versionIn(this.status.latest))) return false;
    const time = formatTime(writtenAt * 1000);
    this.status.latest = { resourceVersion: String(parseInt(version)), time };
    return true;
  }

  /** Undefined stands for keys that are not known. */
  addKeys(keys: readonly string[] | undefined, hasMore = !keys): void {
    const all = [...new Set([...(this.spec.keys ?? []), ...(keys ?? [])])].sort();
    if (all.length > 0) this.spec.keys = all.slice(0, MAX_KEYS);
    if (hasMore || all.length > MAX_KEYS) this.spec.moreKeys = true;
  }

  /** Returns whether that is news. */
  setReader(workload: Workload, next: Omit<WorkloadEntry, 'name' | 'time'>, now: number): boolean {
    const id = readerId(workload);
    const old = this.readers.get(id);
    const isSame = old?.outcome === next.outcome;
    if (isSame && old.message === next.message && old.comparison === next.comparison) return false;
    // It is one of those that were only counted.
    const claimed = old ? undefined : CLAIMED_FIRST.find((each) => this.#unlisted[each]);
    if (claimed) this.#unlisted[claimed] = (this.#unlisted[claimed] ?? 0) - 1;
    const namespace =
      workload.namespace === this.metadata.namespace ? undefined : workload.namespace;
    const time = isSame ? old.time : wholeSeconds(now);
    this.readers.set(id, { name: nameOf(workload), namespace, ...next, time });
    return true;
  }

  /** No workload has turned out to be one of these, so they are gone. Returns whether there were any. */
  forgetUnlistedUnderWay(): boolean {
    const hadAny = isProgressing(this.#unlisted);
    this.#unlisted = { ...this.#unlisted, Waiting: 0, Rolling: 0 };
    return hadAny;
  }

  /** Returns whether that is news. */
  addAction(action: ChangeAction): boolean {
    const { actions = [] } = this.status;
    const isSame = ({ type, user, time }: ChangeAction) =>
      type === action.type &&
      user === action.user &&
      Math.abs(unixTime(time) - unixTime(action.time)) < SAME_ACTION_S;
    if (actions.some(isSame) || actions.length >= MAX_ACTIONS) return false;
    this.status.actions = [...actions, action].sort((a, b) => unixTime(a.time) - unixTime(b.time));
    return true;
  }

  addComparison(counts: Partial<Comparison>): void {
    this.status.comparison = addUp(this.status.comparison ?? NO_DIFFERENCE, counts);
  }

  /** Sums its readers up, and returns the object to store. */
  refresh(now: number): ConfigChange {
    const { phase, conditions } = this.status;
    const counts = countsOf(this.readers.values(), this.#unlisted);
    this.status = {
      ...this.status,
      ...summarize(counts, {
        isObserved: phase === 'Observed',
        old: conditions,
        now: wholeSeconds(now),
      }),
      keys: describeKeys(this.spec),
      workloads: this.#worstFirst()
        .slice(0, MAX_LISTED)
        .map(([, each]) => each),
    };
    return { metadata: this.metadata, spec: { ...this.spec }, status: { ...this.status } };
  }

  /** Of a change that is long over, the leader keeps no more than is stored. `before` is in Unix seconds. */
  trim(before: number): void {
    if (this.readers.size <= MAX_LISTED || isProgressing(this.status.counts)) return;
    if (lastTimeOf(this) > before) return;
    const spare = this.#worstFirst()
      .slice(MAX_LISTED)
      .filter(([, each]) => !isOpen(each));
    this.#unlisted = countsOf(
      spare.map(([, each]) => each),
      this.#unlisted,
    );
    for (const [id] of spare) this.readers.delete(id);
  }

  #worstFirst(): [string, WorkloadEntry][] {
    return [...this.readers].sort(([, a], [, b]) => worstFirst(a, b));
  }
}
