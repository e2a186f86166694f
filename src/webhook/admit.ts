import { messageOf } from '../base/errors.js';
import { isNamespaceName } from '../base/names.js';
import type { Settings } from '../base/settings.js';
import { groupOf, WORKLOAD_KINDS, WORKLOAD_TABLE } from '../kinds/table.js';
import { describeWorkload } from '../kinds/workload.js';
import { ApiError, ConnectionError } from '../kube/client.js';
import type { KeyStore } from '../kube/key.js';
import type { Namespaces } from '../kube/namespaces.js';
import type { SourceReader } from '../kube/sources.js';
import { intentOf, type Intent } from '../pacing/intent.js';
import { describeWaiting } from '../reporting/waiting.js';
import { jsonPatch } from '../stamping/patch.js';
import { carryForward, decide, overLimit, type Decision } from '../stamping/rule.js';
import { TooManySources, Write } from '../stamping/write.js';
import type { Logger } from '../support/log.js';
import type { Metrics } from '../support/metrics.js';
import { TimeoutError, withDeadline } from '../support/time.js';
import type { AdmissionRequest, Answer } from './admission-review.js';

export interface AdmissionContext {
  settings: Settings;
  keys: Pick<KeyStore, 'current' | 'refresh'>;
  namespaces: Pick<Namespaces, 'cached' | 'fresh'>;
  reader: Pick<SourceReader, 'readFor'>;
  log: Logger;
  metrics: Metrics;
}

type Outcome = Decision['outcome'] | 'skipped' | 'degraded' | 'error';

export type Admit = (request: AdmissionRequest, budgetMs: number) => Promise<Answer>;

const SKIPPED = { outcome: 'skipped', patch: [], warnings: [] } satisfies Result;
type Result = Answer & { outcome: Outcome };

/** Maps a request to an answer. It has no side effects, and it never throws. */
export function createAdmit(context: AdmissionContext): Admit {
  const { log, metrics } = context;
  for (const outcome of ['degraded', 'error']) metrics.admissions.inc({ outcome }, 0);
  return async (request, budgetMs) => {
    const stop = metrics.admissionSeconds.startTimer();
    const { outcome, ...answer } = await admit(context, request, budgetMs).catch(
      (error: unknown): Result => {
        log.error({ error: messageOf(error) }, 'cannot process a review');
        const warning = 'cannot process this object, so it is left as it is';
        return { outcome: 'error', patch: [], warnings: [warning] };
      },
    );
    stop();
    metrics.admissions.inc({ outcome });
    return answer;
  };
}

async function admit(
  context: AdmissionContext,
  request: AdmissionRequest,
  budgetMs: number,
): Promise<Result> {
  const { kind: type, namespace = '', name, operation, object, oldObject } = request;
  const kind = WORKLOAD_KINDS.find(
    (each) => each === type?.kind && groupOf(WORKLOAD_TABLE[each]) === type.group,
  );
  if (!kind || request.subResource) return SKIPPED;
  if (operation !== 'CREATE' && operation !== 'UPDATE') return SKIPPED;
  if (!object || !isNamespaceName(namespace)) return SKIPPED;

  const stored = oldObject ? describeWorkload(kind, oldObject, namespace) : undefined;
  const write = new Write(stored, describeWorkload(kind, object, namespace), context.settings);
  const answer = (decision: Decision, outcome: Outcome) => ({
    outcome,
    patch: jsonPatch(object, write, decision),
    warnings: decision.waiting
      ? [...decision.warnings, `roll deferred: ${describeWaiting(decision.waiting)}`]
      : decision.warnings,
  });
  try {
    const sent = intentOf(request.options?.fieldManager, oldObject?.metadata, object.metadata);
    // A dry run stores nothing, so it shows the roll that is owed without waiting for it to settle.
    const intent: Intent = request.dryRun && sent.type === 'edit' ? { type: 'apply' } : sent;
    // Such a write can't roll and records nothing new, so there is no need to read.
    if (
      ['edit', 'undo'].includes(intent.type) &&
      write.changesNothing &&
      write.record?.keyId === context.keys.current.id
    ) {
      return { outcome: 'kept', patch: [], warnings: [] };
    }
    const decision = await withDeadline(
      readAndDecide(context, write, intent, performance.now() + budgetMs),
      budgetMs,
    );
    return decision ? answer(decision, decision.outcome) : SKIPPED;
  } catch (error) {
    if (error instanceof TooManySources) return answer(overLimit(write, error.message), 'left-out');
    context.log.warn({ kind, namespace, name, error: messageOf(error) }, 'cannot read its config');
    const warning = `config not checked (${causeOf(error)}); the stamp is unchanged for now`;
    return answer(carryForward(write, warning), 'degraded');
  }
}

/** Undefined if the namespace is not enabled. */
async function readAndDecide(
  { keys, namespaces, reader }: AdmissionContext,
  write: Write,
  intent: Intent,
  deadline: number,
): Promise<Decision | undefined> {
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
  const facts = { key, sources, intent, namespace, now: Date.now() };
  const decision = decide(write, facts);
  if (decision.changed.length === 0 || expectsRoll || !cached) return decision;

  // A hold that was put on the namespace a moment ago must stop this roll.
  const fresh = await namespaces.fresh(name);
  return fresh && decide(write, { ...facts, namespace: fresh });
}

function causeOf(error: unknown): string {
  if (error instanceof ApiError) return `the API server answered ${error.status}`;
  const cause = error instanceof ConnectionError ? error.cause : error;
  if (cause instanceof TimeoutError) return 'reads took too long';
  if (error instanceof ConnectionError) return 'the API server is unreachable';
  return 'internal error';
}
