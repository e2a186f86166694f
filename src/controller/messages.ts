// What goes into the controller and what comes out. All of it is plain values: no message refers to
// a job's state, so a reply that arrives late can't change anything behind a job's back.
import type { ConfigChange } from '../changes/spec.js';
import type { ReferencingRollout } from '../kinds/workload-ref.js';
import type { Workload } from '../kinds/workload.js';
import type { Intent } from '../pacing/intent.js';
import type { Snapshot, SnapshotUsage } from '../pinning/prune.js';
import type { OwnerReference } from '../pinning/snapshot.js';
import type { ConfigPolicy } from '../policy/config-policy.js';
import type { Report } from '../reporting/events.js';
import type { Notice, TeamChannel } from '../reporting/notice.js';
import type { PodTrouble } from '../reporting/pod-events.js';
import type { PodHealth } from '../rollout/pod-health.js';
import type { Dependency } from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import type { Source, SourceAddress } from '../sources/source.js';
import type { EnabledNamespace } from '../stamping/facts.js';
import type { Evaluation } from '../stamping/rule.js';
import type { WriteResult } from './rolls/deliver.js';

/** Each job that works on one workload at a time has a timer for the pause between two attempts. */
export type TaskName = 'pods' | 'eviction' | 'snapshots' | 'due';

/** When a timer for a workload fires, that workload is assessed again. */
export type Timer =
  | { name: 'assess' | 'roll' | 'roll-event' | 'snapshot-lost' | TaskName; workloadId: string }
  | { name: 'change-found' | 'comparison'; workloadId: string }
  | { name: 'shadow'; uid: string }
  | { name: 'retry-reads'; collection: string }
  | { name: 'policy-status'; scope: string }
  | { name: 'waves' | 'notices' | 'sweep' | 'changes' | 'prune-changes' | 'roll-call' };

/** One read of a source such as `secret/shop/db`, or of the names in a collection such as `secret/shop/`. */
export interface Read {
  id: string;
  /** Tells it from an earlier read of the same id, whose answer no longer counts. */
  serial: number;
  dependencies: Dependency[];
}

/** Null is a source that is absent. */
export type ReadValue = Source | null | string[];

/** What the watches tell. A `prefix` is the start of the ids in one list, such as `Deployment/shop/`. */
type WatchEvent =
  | { type: 'key'; key: HashKey }
  | { type: 'namespace'; name: string; namespace: EnabledNamespace | undefined }
  /** The policies of a namespace, or with an empty scope the cluster's, may have changed. */
  | { type: 'policies'; scope: string; policies: readonly ConfigPolicy[] }
  /** `isEarly`: it answers a `list` effect, ahead of the list of the whole cluster. `isWrite`: it comes from a watch. */
  | { type: 'workload'; workload: Workload; isEarly?: boolean; isWrite?: boolean }
  /** The Argo Rollout that refers to this Deployment has changed, or is gone. */
  | { type: 'workload-ref'; id: string; rollout: ReferencingRollout | undefined }
  | { type: 'workload-deleted'; id: string }
  | { type: 'listing-workloads'; prefix: string }
  /** `hasFailed`: the list could not be had, and is being tried again. */
  | { type: 'listed-workloads'; prefix: string; ids: ReadonlySet<string>; hasFailed?: boolean }
  /** `version` is undefined if the source was deleted. */
  | { type: 'source'; address: SourceAddress; version: string | undefined }
  | { type: 'listed-sources'; prefix: string; ids: ReadonlySet<string> }
  /** A pod of that workload has pins, and yet started on the live sources. */
  | { type: 'unpinned'; id: string; pod: string };

/** How an effect for a workload went. `workload` is as the effect had it, and `error` is why it failed. */
export type Reply = { workload: Workload; error?: string } & (
  | { type: 'written'; result: WriteResult }
  | { type: 'pods-listed'; pods?: PodHealth[] }
  | { type: 'evicted'; pod: string; trouble: PodTrouble }
  | { type: 'snapshots-written' }
  | { type: 'due-started'; job?: string }
);

/** What one job tells another. */
type JobEvent =
  /** From waves to rolls: go, wait or halt, by the workload's id. */
  | { type: 'turns'; turns: ReadonlyMap<string, Intent> }
  /** From events to waves: the keys that a roll brought, by source, where they are known. */
  | { type: 'keys-rolled'; id: string; keys: Map<string, string[]> }
  /** From events to notices: a rollout that had failed has completed after all. */
  | { type: 'recovered'; id: string };

export type ControllerEvent =
  | WatchEvent
  | Reply
  | JobEvent
  /** `value` is undefined if the read failed. */
  | { type: 'read'; read: Read; value: ReadValue | undefined }
  | { type: 'snapshot-usage'; usage: SnapshotUsage }
  | { type: 'sweep-ended' }
  | { type: 'policy-status-written'; scope: string; hasFailed: boolean }
  /** `changes` is undefined if the list failed. */
  | { type: 'changes-listed'; changes: ConfigChange[] | undefined }
  /** It answers a write or a deletion. `id` is the entry's namespace and name. */
  | { type: 'change-written'; id: string; hasFailed: boolean }
  | { type: 'timer'; timer: Timer };

/** The effects that lead to a `Reply`, apart from a write. */
export type Task = { workload: Workload } & (
  | { type: 'list-pods' }
  /** `needsWebhook`: the new pod must be pinned, so the pod stays while the webhook is down. */
  | { type: 'evict'; pod: PodHealth; trouble: PodTrouble; needsWebhook: boolean }
  | { type: 'make-snapshots' }
  /** By the name of a snapshot, the copy of a refusal to put on it, or null to remove that. */
  | { type: 'copy-refusal'; copies: Record<string, string | null> }
  | { type: 'start-due' }
);

export type ChangeEffect =
  | { type: 'list-changes' }
  | { type: 'write-change'; change: ConfigChange }
  | { type: 'delete-change'; metadata: ConfigChange['metadata'] };

/** What the runner must do. */
export type Effect =
  | Task
  | ChangeEffect
  /** The reads are all of one collection. Urgent ones don't queue behind a new leader's backlog. */
  | { type: 'read'; reads: Read[]; key: HashKey; isUrgent: boolean }
  | { type: 'list'; namespace: string }
  | { type: 'write'; evaluation: Evaluation }
  /** Leads to a `snapshot-usage` for each namespace that has snapshots, and then to `sweep-ended`. */
  | { type: 'sweep' }
  | { type: 'delete-snapshot'; namespace: string; snapshot: Snapshot }
  | { type: 'adopt-snapshot'; namespace: string; snapshot: Snapshot; owner: OwnerReference }
  | { type: 'report'; workload: Workload; report: Report }
  /** Without a channel, the notice goes to `--notify-url-file`. */
  | { type: 'notify'; notice: Notice; channel?: TeamChannel }
  | { type: 'write-policy-status'; scope: string }
  /** It replaces any equal timer. Without `at` it only cancels. */
  | { type: 'timer'; timer: Timer; at: number | undefined }
  /** A bug in one job, which is to be logged and counted. */
  | { type: 'error'; job: string; message: string };

/** Equal for timers that replace each other. */
export const timerKey = (timer: Timer) => Object.values(timer).join(' ');
