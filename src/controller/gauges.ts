import { WORKLOAD_STATES } from '../reporting/standing.js';
import { WAIT_REASONS } from '../stamping/record.js';
import type { Metrics } from '../support/metrics.js';
import type { Tracked } from './inventory.js';

/** Sets the leader's gauges from what it tracks. */
export function measure(metrics: Metrics, all: Iterable<Tracked>, queueDepth: number): void {
  for (const state of WORKLOAD_STATES) metrics.workloads.set({ state }, 0);
  for (const reason of WAIT_REASONS) metrics.waiting.set({ reason }, 0);
  metrics.adoptionBlocked.set(0);
  metrics.queueDepth.set(queueDepth);
  for (const { assessment, blocked } of all) {
    if (assessment) metrics.workloads.inc({ state: assessment.state });
    if (assessment?.waiting) metrics.waiting.inc({ reason: assessment.waiting.reason });
    if (blocked) metrics.adoptionBlocked.inc();
  }
}
