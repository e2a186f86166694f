import { randomBytes } from 'node:crypto';
import { UserError } from '../base/errors.js';
import { VERDICT } from '../base/names.js';
import type { KubeObject } from '../base/objects.js';
import { nameOf } from '../kinds/names.js';
import { parseVerdict, verdictManager, verdictOf, type Verdict } from '../reporting/verdict.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { KubeClient } from '../kube/client/client.js';
import type { Inspector } from './inspector.js';
import { objectPath } from '../kube/client/paths.js';

/** Worked out by the caller: from the sources if it may read them and the key, else from the record. */
export const ownVerdict = async (inspector: Inspector, update: WorkloadUpdate) =>
  verdictOf(await inspector.inspect(update), Date.now());

/** A verdict that has been checked against the sources, by the caller or else by the webhook. */
export async function checkedVerdict(
  inspector: Inspector,
  update: WorkloadUpdate,
): Promise<Verdict> {
  const inspection = await inspector.inspect(update);
  const isSure = inspection.live !== undefined || inspection.namespace === undefined;
  return isSure ? verdictOf(inspection, Date.now()) : askWebhook(inspector.client, update);
}

/** A dry run of an empty patch stores nothing, and the webhook reads the sources for it. */
async function askWebhook(client: KubeClient, { incoming }: WorkloadUpdate): Promise<Verdict> {
  const nonce = randomBytes(8).toString('hex');
  const { kind, namespace, name } = incoming;
  const { metadata } = await client.request<KubeObject>(
    'PATCH',
    objectPath(kind, namespace, name),
    {
      query: { dryRun: 'All', fieldManager: verdictManager(nonce) },
      contentType: 'application/merge-patch+json',
      body: {},
    },
  );
  const verdict = parseVerdict(nonce, metadata?.annotations?.[VERDICT]);
  if (verdict) return verdict;
  throw new UserError(
    `confighash's webhook gave no verdict on ${nameOf(incoming)}: it is down, cannot read the config, or does not serve the namespace ${namespace}`,
  );
}
