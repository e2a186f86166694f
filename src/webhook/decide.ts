import type { Workload } from '../kinds/workload.js';
import { standingOf, type Inspection } from '../reporting/standing.js';
import { verdictOf, type Verdict } from '../reporting/verdict.js';
import { decide } from '../stamping/rule.js';
import type { Facts } from '../stamping/survey.js';
import { TooManySources, Write } from '../stamping/write.js';
import type { AdmissionContext } from './context.js';

/** Undefined if the namespace is not enabled. */
export async function readAndDecide(
  { keys, namespaces, reader }: AdmissionContext,
  write: Write,
  { intent, manager }: Pick<Facts, 'intent' | 'manager'>,
  deadline: number,
): Promise<Inspection['live']> {
  const name = write.incoming.namespace;
  const cached = namespaces.cached(name);
  const known = cached ?? (await namespaces.fresh(name));
  if (!known) return undefined;
  // Another replica may know of a new key first, and a record under it must not count as empty.
  if (write.record && write.record.keyId !== keys.current.id) await keys.refresh();

  const key = keys.current;
  const expectsRoll = cached !== undefined && intent.type === 'go';
  const [sources, namespace] = await Promise.all([
    reader.readFor(write, key, deadline),
    expectsRoll ? namespaces.fresh(name) : known,
  ]);
  if (!namespace) return undefined;
  const facts = { key, sources, intent, manager, namespace, now: Date.now() };
  const decision = decide(write, facts);
  if (decision.changed.length === 0 || expectsRoll || !cached) return { facts, decision };

  // A hold that was put on the namespace a moment ago must stop this roll.
  const fresh = await namespaces.fresh(name);
  return fresh && { facts, decision: decide(write, { ...facts, namespace: fresh }) };
}

/** How the stored workload stands, for a caller who may patch it but may not read the key. */
export async function judge(
  context: AdmissionContext,
  stored: Workload,
  deadline: number,
): Promise<Verdict> {
  const write = Write.unchanged(stored, context.settings);
  const leftOut = (reason: string) =>
    verdictOf({ write, namespace: undefined, standing: { state: 'left-out', reason } }, Date.now());
  try {
    const live = await readAndDecide(context, write, { intent: { type: 'apply' } }, deadline);
    if (!live) return leftOut('confighash does not serve its namespace');
    const standing = standingOf(write, live.decision, live.facts.key.id);
    return verdictOf({ write, namespace: live.facts.namespace, standing, live }, Date.now());
  } catch (error) {
    if (error instanceof TooManySources) return leftOut(error.message);
    throw error;
  }
}
