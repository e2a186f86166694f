import type { Strings } from '../base/objects.js';
import { hasStatus } from '../kube/client.js';
import { standingOf } from '../reporting/standing.js';
import type { Listings } from '../sources/selection.js';
import type { Source, SourceId } from '../sources/source.js';
import { needsEdit } from '../stamping/patch.js';
import { decide, type Facts } from '../stamping/rule.js';
import { Write } from '../stamping/write.js';
import { report, type ControllerContext } from './context.js';
import type { Inventory, Tracked } from './inventory.js';
import { nudge, type Intent } from './nudge.js';
import type { WorkQueue } from './queue.js';
import type { Scheduler } from './scheduler.js';
import { extend, remainingMs } from './settle.js';
import { listingTopic, sourceTopic, type SourceCache } from './source-cache.js';

/** Replicas' clocks differ a little, and the webhook must agree that a roll is due. */
const CLOCK_MARGIN_MS = 500;

export interface Parts {
  inventory: Inventory;
  cache: SourceCache;
  queue: WorkQueue;
  scheduler: Scheduler;
}

/** Looks at one workload, and writes to it only if its stamp or record is not what the rule says. */
export async function reconcile(
  context: ControllerContext,
  parts: Parts,
  tracked: Tracked,
  abort: AbortSignal,
): Promise<void> {
  const { inventory, queue, scheduler } = parts;
  const namespaceAnnotations = context.namespaces.cached(tracked.workload.namespace);
  if (!namespaceAnnotations) {
    inventory.subscribe(tracked, []);
    scheduler.withdraw(tracked);
    Object.assign(tracked, { assessment: undefined, baseline: undefined, blocked: false });
    tracked.stale = tracked.settling = false;
    return;
  }

  const { burst, workload } = tracked;
  const wasOwed = Boolean(tracked.assessment?.changed.length);
  let intent = await assess(context, parts, tracked, namespaceAnnotations);
  // Whatever happened during the reads has queued it again.
  if (tracked.workload.annotations !== workload.annotations) return;
  const overtaken = tracked.burst !== burst;
  const { changed, waiting } = intent.decision;
  if (changed.length > 0) {
    if (!wasOwed) tracked.burst ??= extend(undefined, performance.now());
    const ms = tracked.burst ? remainingMs(tracked.burst, context.settleMs, performance.now()) : 0;
    tracked.settling = ms > 0;
    if (tracked.settling) {
      scheduler.withdraw(tracked);
      queue.addAfter(tracked.key, ms);
      return;
    }
  }
  if (!overtaken || changed.length > 0) tracked.burst = undefined;
  tracked.stale = overtaken;

  if (waiting?.reason === 'queue') {
    const facts = { ...intent.facts, signal: scheduler.ask(tracked) };
    intent = { ...intent, facts, decision: decide(intent.write, facts) };
  } else scheduler.withdraw(tracked);
  if (waiting?.until)
    queue.addAfter(tracked.key, waiting.until * 1000 - Date.now() + CLOCK_MARGIN_MS);

  if (needsEdit(intent.write, intent.decision)) await act(context, parts, tracked, intent, abort);
  else tracked.blocked = false;
}

async function assess(
  { settings, keys }: ControllerContext,
  { inventory, cache }: Parts,
  tracked: Tracked,
  namespaceAnnotations: Strings,
): Promise<Intent> {
  const { workload } = tracked;
  const { namespace } = workload;
  tracked.settling = false;
  const write = Write.unchanged(workload, settings);

  // Subscribing comes before reading, so that no change falls between the two.
  const listingTopics = write.listedKinds.map((kind) => listingTopic(kind, namespace));
  const listings: Listings = {};
  for (const kind of write.listedKinds) {
    inventory.subscribe(tracked, [...new Set([...listingTopics, ...tracked.topics])]);
    listings[kind] = await cache.names(kind, namespace);
  }
  const ids = write.sourcesToRead(listings);
  inventory.subscribe(tracked, [...listingTopics, ...ids.map((id) => sourceTopic(id, namespace))]);
  const key = keys.current;
  const sources = await cache.read(key, namespace, ids);

  const signal = { type: settings.maxConcurrentRollouts > 0 ? 'wait' : 'go' } as const;
  const facts: Facts = { key, sources, namespaceAnnotations, signal, now: Date.now() };
  const decision = decide(write, facts);
  const { changed, missing, waiting } = decision;
  tracked.assessment = { state: standingOf(write, decision, key.id).state, changed, waiting };
  const baseline = new Map<SourceId, Source | null>();
  for (const [id, source] of sources) {
    const matching =
      changed.includes(id) || missing.includes(id) ? tracked.baseline?.get(id) : source;
    if (matching !== undefined) baseline.set(id, matching);
  }
  tracked.baseline = baseline;
  return { write, facts, decision };
}

async function act(
  context: ControllerContext,
  { cache, queue }: Parts,
  tracked: Tracked,
  intent: Intent,
  abort: AbortSignal,
): Promise<void> {
  const result = await nudge(context, intent, abort).catch((error: unknown) => {
    // It is deleted, and the watch will say so.
    if (hasStatus(error, 404) && error.reason === 'NotFound') return { type: 'done' } as const;
    throw error;
  });
  if (result.type === 'outdated') {
    for (const id of result.sources) cache.invalidate(sourceTopic(id, tracked.workload.namespace));
    queue.addAfter(tracked.key, 1000);
  } else if (result.type === 'written-directly') {
    context.metrics.webhookUnreachable.inc();
    const message =
      'The webhook did not stamp this workload, so the controller wrote to it directly';
    report(context, tracked, 'Warning', 'WebhookUnreachable', `${message}; run confighash doctor`);
  } else if (result.type === 'blocked' && !tracked.blocked) {
    const message =
      'Recording its config would restart it, because another webhook changes its pod template; it will be recorded on its next write';
    report(context, tracked, 'Warning', 'AdoptionBlocked', message);
  }
  tracked.blocked = result.type === 'blocked';
}
