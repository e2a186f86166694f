import { messageOf } from '../base/errors.js';
import type { PodObject } from '../base/objects.js';
import { pinningPatch, pinsOfPod, unpinnedPatch } from '../pinning/pod.js';
import { withDeadline, type TimeLeft } from '../support/time.js';
import type { AdmissionResponse } from './admission-review.js';
import type { AdmissionContext } from './context.js';

/** Pins a new pod to all of its snapshots, or to none. One that can't be pinned starts on the live sources. */
export async function admitPod(
  { snapshots, namespaces, log }: AdmissionContext,
  pod: PodObject,
  { namespace, isDryRun, timeLeft }: { namespace: string; isDryRun: boolean; timeLeft: TimeLeft },
): Promise<AdmissionResponse & { outcome: 'pinned' | 'unpinned' | 'skipped' }> {
  const pins = pinsOfPod(pod);
  const unpinned = { patch: unpinnedPatch(pod), warnings: [] };
  if (!pins || !snapshots) return { ...unpinned, outcome: 'skipped' };
  const provide = async () =>
    (namespaces.cached(namespace) ?? (await namespaces.fresh(namespace))) !== undefined &&
    snapshots.provide(namespace, pins, isDryRun);
  const isThere = await withDeadline(provide(), timeLeft()).catch((error: unknown) => {
    log.warn({ namespace, workload: pins.of, error: messageOf(error) }, 'cannot pin a pod');
  });
  if (isThere) return { outcome: 'pinned', patch: pinningPatch(pod, pins), warnings: [] };
  return {
    ...unpinned,
    outcome: 'unpinned',
    warnings: ['a snapshot is missing, so this pod reads the live ConfigMaps'],
  };
}
