import type { Settings } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import { NOTHING_INHERITED } from './config-policy.js';
import type { Policy } from './policy.js';
import { resolvePolicy } from './resolve.js';

/** An `OnDelete` workload that asks for eviction has its stale pods replaced, so it rolls like any other. */
export function withEviction(workload: Workload, settings: Settings): Workload {
  const { progress } = workload;
  if (
    progress.heldBy !== 'OnDelete' ||
    !resolvePolicy(workload, NOTHING_INHERITED, settings).evict.value
  )
    return workload;
  return {
    ...workload,
    isEvicted: true,
    progress: { ...progress, heldBy: undefined, frozen: progress.wanted === 0 },
  };
}

/**
 * Whether confighash may evict a broken pod. A rollback also permits evicting the pod that blocks
 * it, unless the workload itself says `evict: "false"`.
 */
export function mayEvict({ evict }: Policy, settings: Settings, takesConfigBack: boolean): boolean {
  return settings.evict && (evict.value || (takesConfigBack && !evict.isOwn));
}
