import { isDeepStrictEqual } from 'node:util';
import type { Workload } from '../kinds/workload.js';
import type { Intent } from '../pacing/intent.js';
import { editsFor, needsEdit, type Edits } from '../stamping/patch.js';
import { restarts, type Decision } from '../stamping/decision.js';
import { decide } from '../stamping/rule.js';
import type { Facts } from '../stamping/config.js';
import { WorkloadUpdate } from '../stamping/update.js';

/** A decision that the controller wants the webhook to carry out, and the facts that led to it. */
export interface Delivery {
  update: WorkloadUpdate;
  facts: Facts;
  decision: Decision;
}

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
  /** Why it failed, and whether the API server would refuse it again. */
  error?: string;
  isRefused?: boolean;
}

/** What a delivery needs of the cluster. */
export interface Cluster {
  /** Sends a patch that changes nothing, so that the webhook stamps and no manager owns the result. */
  patch(workload: Workload, intent: Intent, dryRun: boolean): Promise<Workload>;
  /** Sets the annotations without the webhook, provided that the workload is still at that version. */
  annotate(workload: Workload, intent: Intent, edits: Edits): Promise<Workload>;
  /** Reads everything anew. Undefined if the namespace is no longer enabled. */
  facts(update: WorkloadUpdate): Promise<Omit<Facts, 'intent'> | undefined>;
}

/** Brings a workload in line with a decision, through the webhook if it can. */
export async function deliver(
  cluster: Cluster,
  { update, facts, decision }: Delivery,
): Promise<WriteResult> {
  const { incoming: known, settings } = update;
  const { intent } = facts;
  const isUpToDate = (workload: Workload, by: Facts) => {
    const stored = WorkloadUpdate.unchanged(workload, settings);
    return !needsEdit(stored, decide(stored, by));
  };

  // Every write runs the cluster's other webhooks too, and a policy that is newer than a workload
  // edits its template. So a write that must not roll goes as a dry run first.
  if (!restarts(decision) && settings.adopt !== 'restart') {
    const dry = await cluster.patch(known, intent, true);
    const trial = new WorkloadUpdate(known, dry, settings);
    if (trial.startsPods && dry.resourceVersion === known.resourceVersion)
      return { type: 'blocked' };
    if (trial.startsPods || !isDeepStrictEqual(trial.stampsOn(known), trial.stampsOn(dry)))
      return { type: 'outdated' };
  }

  const workload = await cluster.patch(known, intent, false);
  if (isUpToDate(workload, facts)) return { type: 'done', workload };

  // The patch came back unstamped: the webhook is unreachable, or it read newer config than we did.
  const stored = WorkloadUpdate.unchanged(workload, settings);
  const found = await cluster.facts(stored);
  if (found?.key !== facts.key) return { type: 'outdated', workload };
  const fresh = { ...found, intent };
  const wanted = decide(stored, fresh);
  const isSame = wanted.outcome === decision.outcome && wanted.config === decision.config;
  if (!isSame || !needsEdit(stored, wanted)) return { type: 'outdated', workload };

  const written = await cluster.annotate(workload, intent, editsFor(stored, wanted));
  if (isUpToDate(written, fresh)) return { type: 'direct', workload: written };
  const keyId = WorkloadUpdate.unchanged(written, settings).record?.keyId ?? facts.key.id;
  if (keyId !== facts.key.id) return { type: 'overruled', workload: written };
  throw new Error('the webhook did not stamp it');
}
