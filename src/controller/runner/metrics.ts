import type { WorkloadKind } from '../../kinds/table.js';
import type { Workload } from '../../kinds/workload.js';
import { WAIT_REASONS } from '../../pacing/deferral.js';
import { WEBHOOK_UNREACHABLE, type Report } from '../../reporting/events.js';
import { WORKLOAD_STATES } from '../../status/state.js';
import { estimateStalePods } from '../../status/workload.js';
import type { Metrics } from '../../support/metrics.js';
import type { Controller } from '../controller.js';
import { isOneOf } from '../rolls/phase.js';

const STALE_CAUSES = ['pending', 'waiting', 'missing', 'rolling', 'failed', 'stalled'] as const;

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

/** Sets the leader's gauges. Without a controller, on the other replicas, they are zero. */
export function measure(
  metrics: Metrics,
  controller: Controller | undefined,
  kinds: WorkloadKind[],
): void {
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
  measureStale(metrics, controller);
  metrics.leader.set(controller ? 1 : 0);
  metrics.adoptionBlocked.set(0);
  metrics.refused.set(0);
  metrics.queueDepth.set(0);
  if (!controller) return;
  for (const observed of controller.cluster.workloads.values()) {
    const [{ assessment }, phase] = [observed, controller.rolls.phaseOf(observed)];
    if (assessment) metrics.workloads.inc({ state: assessment.state });
    if (assessment?.waiting) metrics.waiting.inc({ reason: assessment.waiting.reason });
    if (assessment?.refused) metrics.refused.inc();
    if (phase.name === 'blocked') metrics.adoptionBlocked.inc();
    if (isOneOf(phase, 'reading', 'due', 'writing')) metrics.queueDepth.inc();
  }
}

function measureStale(
  { stalePods, staleSeconds }: Metrics,
  controller: Controller | undefined,
): void {
  const all = controller ? stalePodsOf(controller) : [];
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

/** For each workload with stale pods: how many, why, and since when in Unix seconds. */
function stalePodsOf({ cluster, rollouts }: Controller) {
  return [...cluster.workloads.values()].flatMap(({ id, workload, assessment, owedSince }) => {
    const followed = rollouts.followed(id);
    const isOwed = owedSince !== undefined;
    if (!assessment || assessment.state === 'left-out' || !(isOwed || followed)) return [];
    const times = [owedSince, assessment.waiting?.since, followed?.start.staleAt];
    return {
      cause: isOwed ? assessment.state : followed?.phase,
      pods: estimateStalePods(workload.progress, {
        isOwed,
        bringsConfig: followed?.start.staleAt !== undefined,
      }),
      since: Math.min(...times.map((at) => at ?? Infinity)),
    };
  });
}
