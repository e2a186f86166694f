import type { Workload } from '../kinds/workload.js';
import type { Report } from '../reporting/events.js';
import type { HashKey } from '../sources/key.js';
import type { SourceAddress } from '../sources/source.js';
import type { EnabledNamespace } from '../stamping/survey.js';
import type { Delivery, WriteResult } from './deliver.js';
import type { Input, State, Tracked } from './state.js';

/** What happened. A `prefix` is the start of the ids in one list, such as `Deployment/shop/`. */
export type ControllerEvent =
  | { type: 'key'; key: HashKey }
  | { type: 'namespace'; name: string; namespace: EnabledNamespace | undefined }
  | { type: 'workload'; workload: Workload }
  | { type: 'workload-deleted'; id: string }
  | { type: 'listing-workloads'; prefix: string }
  | { type: 'listed-workloads'; prefix: string; ids: ReadonlySet<string> }
  /** `version` is undefined if the source was deleted. */
  | { type: 'source'; address: SourceAddress; version: string | undefined }
  | { type: 'listed-sources'; prefix: string; ids: ReadonlySet<string> }
  /** `value` is undefined if the read failed. */
  | { type: 'read'; input: Input; key: HashKey; value: Input['value'] }
  | { type: 'written'; tracked: Tracked; result: WriteResult }
  | { type: 'timer'; id: string };

/** What the runner must do. `read`, `write` and `timer` each lead to an event. */
export type Effect =
  | { type: 'read'; input: Input; key: HashKey }
  | { type: 'write'; tracked: Tracked; delivery: Delivery }
  /** It replaces any timer with that id. Without `at` it only cancels. */
  | { type: 'timer'; id: string; at: number | undefined }
  | { type: 'report'; workload: Workload; report: Report };

/** One call of `step`, as its parts see it. */
export interface Step {
  state: State;
  now: number;
  effects: Effect[];
}
