import type { Settings } from '../base/settings.js';
import type { Workload, WorkloadAddress } from '../kinds/workload.js';
import type { Intent } from '../pacing/intent.js';
import type { Rollout } from '../pacing/rollout.js';
import type { Burst } from '../pacing/settle.js';
import type { SourceChange } from '../reporting/history.js';
import type { RolloutState, Start } from '../reporting/rollout.js';
import type { WorkloadState } from '../reporting/standing.js';
import type { Dependency } from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import type { Source } from '../sources/source.js';
import type { Decision } from '../stamping/decision.js';
import type { EnabledNamespace } from '../stamping/config.js';
import { WriteQueue } from './write-queue.js';

/**
 * What the controller is doing about a workload. docs/development.md draws the transitions.
 *
 * - `off`: its namespace is not enabled.
 * - `reading`: a source of it has not been read yet.
 * - `current`: nothing is owed. `rolling`: the same, but its rollout in a wave has not completed.
 * - `settling`: its config has changed, and more of the release may follow.
 * - `deferred`: a missing source, a hold, a window or a limit keeps it from rolling.
 * - `queued`: it waits for its turn in a wave. `halted`: another workload failed with its change.
 * - `refused`: nothing is owed but config that was taken back.
 * - `due`: it needs a write, and waits for a free writer. `writing`: that write is under way.
 * - `backing-off`: a write did not work, and will be tried again.
 * - `blocked`: writing its record would make another webhook change its pod template.
 * - `clashing`: something keeps overwriting its record, such as a second installation.
 */
export type Phase =
  | {
      name: 'off' | 'reading' | 'current' | 'rolling' | 'queued' | 'halted' | 'refused' | 'blocked';
    }
  | { name: 'settling' | 'backing-off' | 'clashing'; until: number }
  | { name: 'deferred'; until?: number }
  /** `record` is what is being written, unless that is a roll. */
  | { name: 'due' | 'writing'; intent: Intent; record?: string };

/** The keys of a source that differ from what a workload's pods were given. */
export interface Difference {
  keys: string[];
  /** If false, the source changed before this leader saw it, and `keys` has all that may differ. */
  exact: boolean;
  /** It was taken back, so no roll is owed for it. */
  isRefused?: boolean;
}

/** What the rule says of a workload, given the sources as the leader has read them. */
export interface Assessment extends Pick<
  Decision,
  'outcome' | 'config' | 'waiting' | 'isFix' | 'limit' | 'refused'
> {
  state: WorkloadState;
  needsWrite: boolean;
  /** The record that it should have, if it needs a write. */
  record?: string;
  /** By source key, the sources that have changed or are missing. Undefined if there are none. */
  differences: Map<string, Difference> | undefined;
  /** Its pods were started with just the config on record, so a completed rollout proves that. */
  vouches: boolean;
  /** A snapshot that its pins name is absent, and can be made. */
  lacksSnapshot?: boolean;
}

/** A roll whose Event waits until the changed keys can be named. */
export interface News {
  before: Workload;
  baseline: Map<string, Source | null | undefined>;
  /** The rollout before it had ended. */
  isFirst: boolean;
  until: number;
}

/** Work for a workload that is no write to it: making its snapshots, looking at its pods, or starting what is due. */
export type Chore = 'snapshots' | 'pods' | 'action';

/** A workload as the leader knows it. None of this needs to survive a restart. */
export interface Tracked {
  readonly id: string;
  workload: Workload;
  phase: Phase;
  inputs: readonly Input[];
  /** The last of its inputs that this leader has seen change. */
  changed?: Input;
  /** Undefined while it is off or reading. */
  assessment?: Assessment;
  burst?: Burst;
  /** When this leader first saw a source of it changed or missing, in Unix seconds. */
  owedSince?: number;
  /** Each source that has changed since, as it was when it last matched the record. */
  baseline?: Map<string, Source | null>;
  /** Its last rollout for config, with the keys that it brought where those are known. */
  rollout?: Rollout & { keys?: Map<string, string[]> };
  news?: News;
  /** The rollout that brings it new config, until that completes. `state` is the last one reported. */
  arriving?: { start: Start; state: RolloutState; crashing?: string };
  /** The chores that are under way or wait for their timer, each with its failures in a row. */
  chores?: Partial<Record<Chore, { isBusy: boolean; failures: number }>>;
  /** When each Event about a pod was last given. */
  told?: Map<string, number>;
  /** The resourceVersion that a write returned. Older versions from the watch are passed over. */
  ahead?: number;
  /** Writes since it last needed none. */
  attempts: number;
  /** The last record that was written without a roll, and how many times in a row. */
  written?: { record: string | undefined; times: number; at: number };
  /** The warning that stands for it, and when an Event last gave it. */
  warned?: { message: string; at: number };
  wakeAt?: number;
}

/** A source that some workload depends on or, if the name is empty, the names of a kind of source. */
export interface Input {
  /** Such as `secret/shop/db`, or `secret/shop/` for the names. */
  readonly id: string;
  consumers: Tracked[];
  /** Undefined until it has been read, and null if it is absent. A small source is kept packed. */
  value: Source | string | null | string[] | undefined;
  /** The read under way. If there is none and no value, it is in the backlog. */
  read: Read | undefined;
  /** How it is depended on, by `scopeId`. Kept only if it has too many keys to hold them all. */
  dependencies?: Map<string, Dependency>;
}

export interface OpenChange {
  source: SourceChange;
  /** The workloads that have rolled for it, or have taken it back. */
  members: Set<Tracked>;
  /** An earlier notice has told of it, so only a failure is news. */
  isTold: boolean;
}

/** One read of one input. The answer to any but its latest read is passed over. */
export interface Read {
  input: Input;
  /** Someone is waiting for it, so it doesn't queue behind the backlog. */
  isUrgent: boolean;
  /** The input changed after it began. */
  again: boolean;
}

export interface ControllerOptions {
  settings: Settings;
  settleMs: number;
  /** How many lists of workloads make up the cluster. No turn is given until all are in. */
  lists: number;
  /** Whether changes are told of in notices. */
  announces?: boolean;
}

export interface State extends ControllerOptions {
  key: HashKey;
  namespaces: Map<string, EnabledNamespace>;
  workloads: Map<string, Tracked>;
  inputs: Map<string, Input>;
  listed: Set<string>;
  /** Inputs that wait to be read together, by the id of their collection, such as `secret/shop/`. */
  backlog: Map<string, Set<Input>>;
  /** The same for those whose read has failed, with the number of failures in a row. */
  failed: Map<string, { inputs: Set<Input>; failures: number }>;
  /** Until the workloads are listed: the sources that have changed, and their namespaces. */
  early: Set<string>;
  /** Until then too: a pod that missed its pins, by the id of its workload. */
  unpinned: Map<string, string>;
  writes: WriteQueue<Tracked>;
  /** The changes that no notice has told of yet, by the id of their source. */
  changes: Map<string, OpenChange>;
  /** When turns in waves are next handed out. */
  planAt?: number;
}

export const createState = (options: ControllerOptions, key: HashKey): State => ({
  ...options,
  key,
  namespaces: new Map(),
  workloads: new Map(),
  inputs: new Map(),
  listed: new Set(),
  backlog: new Map(),
  failed: new Map(),
  early: new Set(),
  unpinned: new Map(),
  writes: new WriteQueue(),
  changes: new Map(),
});

/** Such as `Deployment/shop/web`. */
export const workloadId = ({ kind, namespace, name }: WorkloadAddress) =>
  [kind, namespace, name].join('/');

/** Every field is there from the start, so that V8 keeps them all in the object itself. */
export const createTracked = (workload: Workload, rollout: Rollout | undefined): Tracked => ({
  id: workloadId(workload),
  workload,
  phase: { name: 'off' },
  inputs: [],
  attempts: 0,
  rollout,
  assessment: undefined,
  burst: undefined,
  owedSince: undefined,
  baseline: undefined,
  wakeAt: undefined,
  warned: undefined,
  arriving: undefined,
});

export const isInWaves = ({ settings }: State) => settings.maxConcurrentRollouts > 0;

export const isListed = ({ listed, lists }: State) => listed.size >= lists;
