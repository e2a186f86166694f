import { isDeepStrictEqual } from 'node:util';
import { RECORD } from '../base/names.js';
import type { WorkloadKind } from '../kinds/table.js';
import { describeWorkload, type Workload } from '../kinds/workload.js';
import type { WorkloadState } from '../reporting/standing.js';
import type { Source, SourceId } from '../sources/source.js';
import { parseRecord, type Waiting } from '../stamping/record.js';
import { progressOf, type LiveWorkload, type Progress } from './progress.js';
import type { Burst } from './settle.js';

/** A workload as the controller knows it. None of this needs to survive a restart. */
export interface Tracked {
  readonly key: string;
  readonly uid: string;
  workload: Workload;
  progress: Progress;
  /** Its last roll, while config alone was the cause. `completed` stays set once it was seen. */
  roll?: { at: number; cause: SourceId[]; completed: boolean };
  /** The topics whose changes concern it. */
  topics: readonly string[];
  /** The last look at it. Undefined outside enabled namespaces. */
  assessment?: { state: WorkloadState; changed: SourceId[]; waiting: Waiting | undefined };
  /** Something has happened since that look began. */
  stale: boolean;
  burst?: Burst;
  /** A timer will look at it when the burst has settled. */
  settling: boolean;
  /** Each source as last seen to match the record, so that a roll can name its keys. */
  baseline?: ReadonlyMap<SourceId, Source | null>;
  /** Writing its record would make another webhook change its pod template. */
  blocked: boolean;
}

export const keyOf = (kind: WorkloadKind, { metadata }: LiveWorkload) =>
  `${kind}/${metadata?.namespace ?? ''}/${metadata?.name ?? ''}`;

/** Every workload, trimmed, and an index from a topic (a source or a listing) to its consumers. */
export class Inventory {
  readonly #workloads = new Map<string, Tracked>();
  readonly #consumers = new Map<string, Set<Tracked>>();

  constructor(private readonly onUnused: (topic: string) => void) {}

  get(key: string): Tracked | undefined {
    return this.#workloads.get(key);
  }

  all(): Iterable<Tracked> {
    return this.#workloads.values();
  }

  consumersOf(topic: string): Iterable<Tracked> {
    return this.#consumers.get(topic) ?? [];
  }

  /** `changed` is false for a status or scale update. `before` is undefined for a new workload. */
  observe(kind: WorkloadKind, object: LiveWorkload) {
    const key = keyOf(kind, object);
    const uid = object.metadata?.uid ?? '';
    const workload = { ...describeWorkload(kind, object), template: undefined };
    if (this.get(key)?.uid !== uid) this.remove(key);
    const known = this.get(key);
    const before = known?.workload;
    const tracked: Tracked = known ?? {
      key,
      uid,
      workload,
      progress: 'progressing',
      topics: [],
      stale: true,
      settling: false,
      blocked: false,
    };
    this.#workloads.set(key, tracked);
    const changed = !isDeepStrictEqual(before && { ...before, room: workload.room }, workload);
    if (changed) tracked.roll = rollOf(workload, known);
    tracked.workload = changed ? workload : { ...tracked.workload, room: workload.room };
    tracked.progress = progressOf(kind, object, tracked.roll?.at);
    if (tracked.roll && tracked.progress === 'complete') tracked.roll.completed = true;
    return { tracked, before, changed };
  }

  remove(key: string): void {
    const tracked = this.get(key);
    if (tracked) this.subscribe(tracked, []);
    this.#workloads.delete(key);
  }

  subscribe(tracked: Tracked, topics: readonly string[]): void {
    if (this.get(tracked.key) !== tracked || isDeepStrictEqual(topics, tracked.topics)) return;
    for (const topic of topics) {
      this.#consumers.set(topic, (this.#consumers.get(topic) ?? new Set<Tracked>()).add(tracked));
    }
    const kept = new Set(topics);
    for (const topic of tracked.topics.filter((each) => !kept.has(each))) {
      const consumers = this.#consumers.get(topic);
      consumers?.delete(tracked);
      if (consumers?.size) continue;
      this.#consumers.delete(topic);
      this.onUnused(topic);
    }
    tracked.topics = topics;
  }
}

function rollOf(workload: Workload, known: Tracked | undefined): Tracked['roll'] {
  const record = parseRecord(workload.annotations[RECORD]);
  const at = record?.rolls.at(-1);
  if (at === undefined || !record?.cause.length) return undefined;
  const same = isDeepStrictEqual(known?.workload.templateAnnotations, workload.templateAnnotations);
  return { at, cause: record.cause, completed: same && known?.roll?.completed === true };
}
