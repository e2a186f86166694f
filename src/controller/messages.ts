import type { ReferencingRollout } from '../kinds/workload-ref.js';
import type { PodHealth } from '../kinds/health.js';
import type { Workload } from '../kinds/workload.js';
import type { Report } from '../reporting/events.js';
import type { Notice } from '../reporting/notice.js';
import type { HashKey } from '../sources/key.js';
import type { Source, SourceAddress } from '../sources/source.js';
import type { EnabledNamespace } from '../stamping/config.js';
import type { Delivery, WriteResult } from './deliver.js';
import type { Read, State, Tracked } from './state.js';

/** What happened. A `prefix` is the start of the ids in one list, such as `Deployment/shop/`. */
export type ControllerEvent =
  | { type: 'key'; key: HashKey }
  | { type: 'namespace'; name: string; namespace: EnabledNamespace | undefined }
  /** `isEarly`: it comes from a `list` effect, ahead of the list of the whole cluster. */
  | { type: 'workload'; workload: Workload; isEarly?: boolean }
  /** The Rollout that runs this Deployment has changed, or is gone. */
  | { type: 'driver'; id: string; driver: ReferencingRollout | undefined }
  | { type: 'workload-deleted'; id: string }
  | { type: 'listing-workloads'; prefix: string }
  | { type: 'listed-workloads'; prefix: string; ids: ReadonlySet<string> }
  /** `version` is undefined if the source was deleted. */
  | { type: 'source'; address: SourceAddress; version: string | undefined }
  | { type: 'listed-sources'; prefix: string; ids: ReadonlySet<string> }
  /** `value` is undefined if the read failed. */
  | { type: 'read'; read: Read; value: Source | null | string[] | undefined }
  | { type: 'written'; tracked: Tracked; result: WriteResult }
  | { type: 'acted'; tracked: Tracked; job?: string; error?: string }
  | { type: 'made'; tracked: Tracked; error?: string }
  /** `pods` is undefined if they could not be read. `seen` is the workload as it was when they were asked for. */
  | { type: 'inspected'; tracked: Tracked; seen: Workload; pods: PodHealth[] | undefined }
  | { type: 'evicted'; tracked: Tracked; report: Report; error?: string; pod: string }
  /** A pod of that workload has pins, and yet started on the live sources. */
  | { type: 'unpinned'; id: string; pod: string }
  | { type: 'timer'; id: string };

/** What the runner must do. All but `report` and `notify` lead to events. */
export type Effect =
  /** The reads are all of one collection. */
  | { type: 'read'; reads: Read[]; key: HashKey }
  | { type: 'list'; namespace: string }
  | { type: 'write'; tracked: Tracked; delivery: Delivery }
  /** Makes the snapshots that its pins name. */
  | { type: 'make'; tracked: Tracked }
  | { type: 'inspect'; tracked: Tracked }
  /** Starts the Job or the restart that is due. */
  | { type: 'act'; tracked: Tracked }
  | { type: 'notify'; notice: Notice }
  /** `report` is for when it has worked. */
  | { type: 'evict'; tracked: Tracked; pod: PodHealth; report: Report }
  /** It replaces any timer with that id. Without `at` it only cancels. */
  | { type: 'timer'; id: string; at: number | undefined }
  | { type: 'report'; workload: Workload; report: Report };

/** One call of `step`, as its parts see it. */
export interface Step {
  state: State;
  now: number;
  effects: Effect[];
}
