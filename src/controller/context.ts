import type { Settings } from '../base/settings.js';
import type { EventRecorder, WorkloadEvent } from '../kube/events.js';
import type { KeyStore } from '../kube/key.js';
import type { Namespaces } from '../kube/namespaces.js';
import type { ReflectorContext } from '../kube/reflector.js';
import type { SourceReader } from '../kube/sources.js';
import type { Metrics } from '../support/metrics.js';
import type { Tracked } from './inventory.js';

/** What the controller is given. */
export interface ControllerContext extends ReflectorContext {
  settings: Settings;
  settleMs: number;
  rolloutTimeoutMs: number;
  /** The namespaces to watch; empty is the whole cluster. */
  only: readonly string[];
  keys: KeyStore;
  namespaces: Namespaces;
  reader: SourceReader;
  events: EventRecorder;
  metrics: Metrics;
}

export function report(
  { events }: ControllerContext,
  { uid, workload: { kind, namespace, name } }: Tracked,
  type: WorkloadEvent['type'],
  reason: string,
  message: string,
): void {
  events.record({ workload: { kind, namespace, name, uid }, type, reason, message });
}
