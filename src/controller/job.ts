import type { ControllerEvent } from './messages.js';
import type { Observed, SourceRead, WorkloadChange, WorkloadView } from './observed/workload.js';

/** One job of the controller. It reads what is observed, and changes only its own state. */
export interface Job {
  /** A workload's pod template or annotations have changed. `onAssessed` follows. */
  onChange?(change: WorkloadChange): void;
  /** The rule has been asked about a workload again, since something that bears on it has changed. */
  onAssessed?(view: WorkloadView): void;
  /** Only with `--changes`. If the values have changed, `onAssessed` follows for each reader. */
  onSourceRead?(read: SourceRead): void;
  onGone?(observed: Observed): void;
  onEvent?(event: ControllerEvent): void;
  /** All that an event has set off is done. */
  onIdle?(): void;
}
