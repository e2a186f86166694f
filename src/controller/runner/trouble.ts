// The one metric that names namespaces, so that an alert can be routed to the team. It has a series
// only while a namespace is in trouble.
import type { Metrics } from '../../support/metrics.js';
import type { Controller } from '../controller.js';
import type { Observed } from '../observed/workload.js';

/** Since when a workload has had each trouble, in Unix seconds. Undefined for those it doesn't have. */
function troublesOf({ rollouts, options }: Controller, observed: Observed, now: number) {
  const { id, assessment, owedSince } = observed;
  const { state, waiting, refused } = assessment ?? {};
  const followed = state === 'left-out' ? undefined : rollouts.followed(id);
  // A wait has a trouble of its own, or was asked for. A rollout after it starts the clock again.
  const rollingSince = observed.workload.progress.isAvailable ? undefined : followed?.start.at;
  const staleSince = state === 'waiting' ? undefined : (owedSince ?? rollingSince);
  const isStale = now - (staleSince || now) > options.settings.rolloutTimeout / 1000;
  return {
    failed: followed?.phase === 'failed' ? followed.start.at || now : undefined,
    'rolled-back': refused?.at,
    halted: waiting?.reason === 'halted' ? waiting.since : undefined,
    flapping: waiting?.reason === 'flap' ? waiting.since : undefined,
    stale: isStale ? staleSince : undefined,
  };
}

/** `now` is in Unix seconds. */
export function measureTrouble(
  { trouble }: Metrics,
  controller: Controller | undefined,
  now: number,
) {
  trouble.reset();
  if (!controller) return;
  const longest = new Map<string, number>();
  for (const observed of controller.cluster.workloads.values()) {
    const { namespace } = observed.workload;
    for (const [name, since] of Object.entries(troublesOf(controller, observed, now))) {
      if (since === undefined) continue;
      const seconds = Math.max(now - since, longest.get(`${namespace} ${name}`) ?? 0);
      longest.set(`${namespace} ${name}`, seconds);
      trouble.set({ workload_namespace: namespace, trouble: name }, seconds);
    }
  }
}
