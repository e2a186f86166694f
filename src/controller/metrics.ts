import type { WorkloadKind } from '../kinds/table.js';
import type { Workload } from '../kinds/workload.js';
import { WAIT_REASONS } from '../pacing/deferral.js';
import { WEBHOOK_UNREACHABLE, type Report } from '../reporting/events.js';
import { WORKLOAD_STATES } from '../reporting/standing.js';
import type { Metrics } from '../support/metrics.js';
import { STALE_CAUSES, staleOf } from './follow.js';
import type { State } from './state.js';

export function countReport(
  metrics: Metrics,
  { kind }: Workload,
  { reason, deferred, rollout }: Report,
): void {
  if (reason === 'ConfigChanged') metrics.rolls.inc({ kind });
  if (reason === WEBHOOK_UNREACHABLE.reason) metrics.webhookUnreachable.inc();
  if (reason === 'RolledBack') metrics.rollbacks.inc({ kind });
  if (reason === 'PodEvicted') metrics.evictions.inc();
  if (deferred) metrics.deferrals.inc({ reason: deferred });
  if (rollout) metrics.rollouts.inc({ kind, outcome: rollout.outcome });
  if (rollout?.outcome === 'complete') metrics.rolloutSeconds.observe(rollout.seconds);
}

/** Sets the leader's gauges. Without a state, on the other replicas, they are zero. */
export function measure(metrics: Metrics, state: State | undefined, kinds: WorkloadKind[]): void {
  for (const each of WORKLOAD_STATES) metrics.workloads.set({ state: each }, 0);
  for (const reason of WAIT_REASONS) {
    metrics.waiting.set({ reason }, 0);
    // A counter that first appears at 1 shows no increase.
    metrics.deferrals.inc({ reason }, 0);
  }
  for (const kind of kinds) {
    metrics.rolls.inc({ kind }, 0);
    metrics.rollbacks.inc({ kind }, 0);
    for (const outcome of ['complete', 'failed', 'stalled'])
      metrics.rollouts.inc({ kind, outcome }, 0);
  }
  measureStale(metrics, state);
  metrics.leader.set(state ? 1 : 0);
  metrics.adoptionBlocked.set(0);
  metrics.refused.set(0);
  metrics.queueDepth.set(0);
  for (const { assessment, phase } of state?.workloads.values() ?? []) {
    if (assessment) metrics.workloads.inc({ state: assessment.state });
    if (assessment?.waiting) metrics.waiting.inc({ reason: assessment.waiting.reason });
    if (assessment?.refused) metrics.refused.inc();
    if (phase.name === 'blocked') metrics.adoptionBlocked.inc();
    if (['reading', 'due', 'writing'].includes(phase.name)) metrics.queueDepth.inc();
  }
}

function measureStale({ stalePods, staleSeconds }: Metrics, state: State | undefined): void {
  const all = [...(state?.workloads.values() ?? [])].flatMap((each) => staleOf(each) ?? []);
  const now = Date.now() / 1000;
  for (const cause of STALE_CAUSES) {
    const those = all.filter((each) => each.cause === cause && each.pods > 0);
    stalePods.set(
      { cause },
      those.reduce((sum, { pods }) => sum + pods, 0),
    );
    staleSeconds.set(
      { cause },
      those.reduce((most, { since }) => Math.max(most, now - since), 0),
    );
  }
}
