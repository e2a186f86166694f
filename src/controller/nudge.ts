import type { WorkloadObject } from '../base/objects.js';
import { describeWorkload, sameTemplate } from '../kinds/workload.js';
import { annotateDirectly, readWorkload, sendEmptyPatch } from '../kube/workloads.js';
import type { SourceId } from '../sources/source.js';
import { editsFor, needsEdit } from '../stamping/patch.js';
import { decide, type Decision, type Facts } from '../stamping/rule.js';
import { Write } from '../stamping/write.js';
import type { ControllerContext } from './context.js';

/** A write that the controller wants the webhook to make, and the facts that led to it. */
export interface Intent {
  write: Write;
  facts: Facts;
  decision: Decision;
}

export type NudgeResult =
  | { type: 'done' | 'written-directly' | 'blocked' }
  /** These sources are not what the controller took them for. */
  | { type: 'outdated'; sources: SourceId[] };

/** Brings a workload in line with a decision, through the webhook if it can. */
export async function nudge(
  context: ControllerContext,
  intent: Intent,
  abort: AbortSignal,
): Promise<NudgeResult> {
  const { client, settings, namespaces, keys } = context;
  const { write, facts, decision } = intent;
  const { incoming: address } = write;
  if (decision.outcome !== 'rolled' && settings.adopt !== 'restart') {
    const objection = await rehearse(context, intent, abort);
    if (objection) return objection;
  }

  const patched = await sendEmptyPatch(client, address, facts.signal, { abort });
  const after = unchangedWrite(write, patched);
  if (!needsEdit(after, decide(after, { ...facts, now: Date.now() }))) return { type: 'done' };

  // Either the webhook was not called or it knew better. Only fresh reads tell which.
  await keys.refresh();
  const namespaceAnnotations = await namespaces.fresh(address.namespace);
  if (!namespaceAnnotations || keys.current !== facts.key) return { type: 'done' };
  const { sources, outdated } = await readAgain(context, after, facts);
  if (outdated.length > 0) return { type: 'outdated', sources: outdated };
  const fresh = { ...facts, sources, namespaceAnnotations, now: Date.now() };
  const wanted = decide(after, fresh);
  if (!needsEdit(after, wanted)) return { type: 'done' };
  if (wanted.outcome !== decision.outcome) throw new Error('the workload has changed meanwhile');

  const version = patched.metadata?.resourceVersion;
  const written = await annotateDirectly(client, address, version, editsFor(after, wanted), abort);
  const result = unchangedWrite(write, written);
  if (needsEdit(result, decide(result, fresh))) throw new Error('the webhook did not stamp it');
  return { type: 'written-directly' };
}

function unchangedWrite({ incoming, settings }: Write, object: WorkloadObject): Write {
  return Write.unchanged(describeWorkload(incoming.kind, object), settings);
}

/**
 * Every write runs the cluster's other webhooks too, and a policy that is newer than a workload
 * edits its template. So a write that must not roll goes as a dry run first.
 */
async function rehearse(
  context: ControllerContext,
  { write, facts }: Intent,
  abort: AbortSignal,
): Promise<NudgeResult | undefined> {
  const { client } = context;
  const stored = await readWorkload(client, write.incoming, abort);
  const dry = await sendEmptyPatch(client, write.incoming, facts.signal, { dryRun: true, abort });
  const same = (except: string[]) =>
    sameTemplate(stored.spec?.template, dry.spec?.template, except);
  if (same([])) return undefined;
  if (stored.metadata?.resourceVersion === dry.metadata?.resourceVersion) {
    if (!same(write.stampNames)) return { type: 'blocked' };
    const { outdated } = await readAgain(context, unchangedWrite(write, stored), facts);
    if (outdated.length > 0) return { type: 'outdated', sources: outdated };
  }
  throw new Error('the workload has changed meanwhile');
}

async function readAgain({ reader }: ControllerContext, write: Write, facts: Facts) {
  const sources = await reader.readFor(write, facts.key);
  const outdated = [...sources]
    .filter(([id, source]) => source?.resourceVersion !== facts.sources.get(id)?.resourceVersion)
    .map(([id]) => id);
  return { sources, outdated };
}
