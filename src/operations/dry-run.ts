import { randomBytes } from 'node:crypto';
import { VERDICT } from '../base/names.js';
import type { KubeObject } from '../base/objects.js';
import type { KubeClient } from '../kube/client/client.js';
import { pathTo } from '../kube/client/paths.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { parseVerdict, verdictManager } from '../status/verdict.js';
import type { WorkloadStatus } from '../status/workload.js';

/**
 * Asks the webhook for a workload's status, by an empty patch as a dry run, which stores nothing.
 * The webhook reads the sources, so the caller needs only `patch`. Undefined if it gave no verdict.
 */
export async function statusFromWebhook(
  client: KubeClient,
  update: WorkloadUpdate,
): Promise<WorkloadStatus | undefined> {
  const nonce = randomBytes(8).toString('hex');
  const query = { dryRun: 'All', fieldManager: verdictManager(nonce) };
  const { metadata } = await client.patch<KubeObject>(pathTo(update.incoming), {}, { query });
  return parseVerdict(nonce, metadata?.annotations?.[VERDICT], update);
}
