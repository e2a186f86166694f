import type { Settings } from '../base/settings.js';
import type { ControllerEvent, Effect } from './messages.js';

export interface ControllerOptions {
  settings: Settings;
  settleMs: number;
  /** How long a snapshot must have been unneeded before it is deleted. */
  snapshotGraceMs: number;
  /** How long an entry stays in the log of changes. */
  changesRetentionMs: number;
  /** How many lists of workloads make up the cluster. */
  lists: number;
  /** Whether every change is told of at `--notify-url-file`. A policy can name a channel too. */
  notifies: boolean;
}

/** All that a job can do to the outside: read the time, ask for an effect, and tell the other jobs. */
export interface Host {
  readonly options: ControllerOptions;
  readonly now: number;
  emit(effect: Effect): void;
  send(event: ControllerEvent): void;
}
