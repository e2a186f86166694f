import type { Settings } from '../base/settings.js';
import type { ControllerEvent, Effect } from './messages.js';
import type { Observed, WorkloadChange, WorkloadView } from './observed/workload.js';

export interface ControllerOptions {
  settings: Settings;
  settleMs: number;
  /** How long a snapshot must have been unneeded before it is deleted. */
  snapshotGraceMs: number;
  /** How many lists of workloads make up the cluster. */
  lists: number;
  /** Whether changes are told of in notices. */
  notifies: boolean;
}

/** All that a job can do to the outside: read the time, ask for an effect, and tell the other jobs. */
export interface Host {
  readonly options: ControllerOptions;
  readonly now: number;
  emit(effect: Effect): void;
  send(event: ControllerEvent): void;
}

/** One job of the controller. It reads what is observed, and changes only its own state. */
export interface Job {
  /** A workload's pod template or annotations have changed. `onAssessed` follows. */
  onChange?(change: WorkloadChange): void;
  /** The rule has been asked about a workload again, since something that bears on it has changed. */
  onAssessed?(view: WorkloadView): void;
  onGone?(observed: Observed): void;
  onEvent?(event: ControllerEvent): void;
  /** All that an event has set off is done. */
  onIdle?(): void;
}
