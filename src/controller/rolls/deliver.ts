import { isDeepStrictEqual } from 'node:util';
import type { Workload } from '../../kinds/workload.js';
import type { Intent } from '../../pacing/intent.js';
import { editsFor, needsEdit, type Edits } from '../../stamping/patch.js';
import { restarts } from '../../stamping/decision.js';
import { evaluate, type Evaluation } from '../../stamping/rule.js';
import type { Facts, Readings } from '../../stamping/facts.js';
import { WorkloadUpdate } from '../../stamping/update.js';

export interface WriteResult {
  /**
   * - `direct`: the webhook did not stamp it, so the controller did.
   * - `blocked`: the write would have restarted it, by way of another webhook.
   * - `overruled`: the webhook of an installation with another key put its own record back.
   * - `outdated`: the cluster is not as the controller took it to be.
   */
  type: 'done' | 'direct' | 'blocked' | 'overruled' | 'outdated' | 'failed' | 'gone';
  /** The workload as it is now, if that is known. */
  workload?: Workload;
  /** Why it failed, and whether the API server would reject it again. */
  error?: string;
  isRejected?: boolean;
}

/** What a delivery needs of the cluster. */
export interface Writer {
  /** Sends a patch that changes nothing, so that the webhook stamps and no manager owns the result. */
  patch(workload: Workload, intent: Intent, dryRun: boolean): Promise<Workload>;
  /** Sets the annotations without the webhook, provided that the workload is still at that version. */
  annotate(workload: Workload, intent: Intent, edits: Edits): Promise<Workload>;
  /** Reads anew all that the update needs under its policies. Undefined if the namespace is no longer enabled. */
  read(update: WorkloadUpdate): Promise<Readings | undefined>;
}

/** Brings a workload in line with a decision, through the webhook if it can. */
export async function deliver(
  writer: Writer,
  { update, facts, decision }: Evaluation,
): Promise<WriteResult> {
  const { incoming: known, settings } = update;
  const { intent } = facts;
  const isUpToDate = (workload: Workload, by: Facts) => {
    const stored = WorkloadUpdate.unchanged(workload, settings).under(by.namespace);
    return !needsEdit(stored, evaluate(stored, by).decision);
  };

  // Every write runs the cluster's other webhooks too, and a policy that is newer than a workload
  // edits its template. So a write that must not roll goes as a dry run first.
  if (!restarts(decision) && settings.adopt !== 'restart') {
    const dry = await writer.patch(known, intent, true);
    const dryRun = new WorkloadUpdate(known, dry, settings);
    if (dryRun.startsPods && dry.resourceVersion === known.resourceVersion)
      return { type: 'blocked' };
    if (dryRun.startsPods || !isDeepStrictEqual(dryRun.stampsOn(known), dryRun.stampsOn(dry)))
      return { type: 'outdated' };
  }

  const workload = await writer.patch(known, intent, false);
  if (isUpToDate(workload, facts)) return { type: 'done', workload };

  // The patch came back unstamped: the webhook is unreachable, or it read newer config than we did.
  const unchanged = WorkloadUpdate.unchanged(workload, settings);
  const found = await writer.read(unchanged);
  if (found?.key !== facts.key) return { type: 'outdated', workload };
  const stored = unchanged.under(found.namespace);
  const { facts: fresh, decision: wanted } = evaluate(stored, { ...found, intent });
  const isSame = wanted.outcome === decision.outcome && wanted.config === decision.config;
  // A wait for policies that can't be listed is recorded all the same, so that an Event tells of it.
  if (!(isSame || wanted.waiting?.reason === 'policy') || !needsEdit(stored, wanted))
    return { type: 'outdated', workload };

  const written = await writer.annotate(workload, intent, editsFor(stored, wanted));
  if (isUpToDate(written, fresh)) return { type: 'direct', workload: written };
  const keyId = WorkloadUpdate.unchanged(written, settings).record?.keyId ?? facts.key.id;
  if (keyId !== facts.key.id) return { type: 'overruled', workload: written };
  throw new Error('the webhook did not stamp it');
}
