import { messageOf } from '../base/errors.js';
import { lastManager } from '../base/managers.js';
import { isNamespaceName, VERDICT } from '../base/names.js';
import type { PodObject, WorkloadObject } from '../base/objects.js';
import { annotate } from '../base/patch.js';
import type { CustomKind } from '../base/settings.js';
import { withoutDropped } from '../kinds/gated.js';
import {
  groupOf,
  isServed,
  workloadKindOf,
  workloadRow,
  type WorkloadKind,
} from '../kinds/table.js';
import type { Workload } from '../kinds/workload.js';
import { ApiError, ConnectionError } from '../kube/client/errors.js';
import { intentOf, type Intent } from '../pacing/intent.js';
import { contextNonceIn, formatContext } from '../status/context.js';
import { formatVerdict, nonceIn } from '../status/verdict.js';
import { ownerName } from '../pinning/pins.js';
import { NOTHING_INHERITED } from '../policy/config-policy.js';
import { resolvePolicy } from '../policy/resolve.js';
import { describeWaiting } from '../reporting/waiting.js';
import { carryForward, overLimit, type Decision } from '../stamping/decision.js';
import { isExactManager, PINNING_IS_NOT_EXACT, usesPins } from '../stamping/exact.js';
import { jsonPatch } from '../stamping/patch.js';
import { goesBack } from '../stamping/undo.js';
import { TooManySources, WorkloadUpdate } from '../stamping/update.js';
import { TimeoutError, withDeadline, type TimeLeft } from '../support/time.js';
import { VERSION } from '../support/version.js';
import type { AdmissionRequest, AdmissionResponse } from './admission-review.js';
import type { AdmissionContext } from './context.js';
import { dryRunStatus, readAndDecide } from './decide.js';
import { admitPod } from './pods.js';

type Outcome = Decision['outcome'] | 'pinned' | 'unpinned' | 'skipped' | 'degraded' | 'error';

export type Admit = (request: AdmissionRequest, timeLeft: TimeLeft) => Promise<AdmissionResponse>;

const DISCOVERY_PAUSE_MS = 100;
const SKIPPED = { outcome: 'skipped', patch: [], warnings: [] } satisfies Result;
const KEPT = { ...SKIPPED, outcome: 'kept' } satisfies Result;
type Result = AdmissionResponse & { outcome: Outcome };

/** Maps a request to an answer. It never throws, and writes nothing but a pod's snapshots. */
export function createAdmit(context: AdmissionContext): Admit {
  const { log, metrics } = context;
  for (const outcome of ['degraded', 'error']) metrics.admissions.inc({ outcome }, 0);
  return async (request, timeLeft) => {
    const stop = metrics.admissionSeconds.startTimer();
    const { outcome, ...answer } = await admit(context, request, timeLeft).catch(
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
  timeLeft: TimeLeft,
): Promise<Result> {
  const { kind: type, namespace = '', operation, object, oldObject } = request;
  if (!object || request.subResource || !isNamespaceName(namespace)) return SKIPPED;
  if (type?.kind === 'Pod' && !type.group && operation === 'CREATE')
    return admitPod(context, object as PodObject, {
      namespace,
      isDryRun: request.dryRun === true,
      timeLeft,
    });
  const isOwnNote = intentOf(request.options?.fieldManager, undefined, undefined).type === 'done';
  if (isOwnNote || (operation !== 'CREATE' && operation !== 'UPDATE')) return SKIPPED;
  const kind = await kindIn(context, request, timeLeft);
  if (!kind) return SKIPPED;
  // Commands ask their questions as dry runs, in the name of the field manager.
  const question = request.dryRun ? request.options?.fieldManager : undefined;
  const contextNonce = contextNonceIn(question);
  if (contextNonce !== undefined)
    return tellContext(context, object, namespace, contextNonce, timeLeft);

  const stored = oldObject ? context.catalog.describe(kind, oldObject, namespace) : undefined;
  const nonce = nonceIn(question);
  if (!stored || nonce === undefined)
    return stamp(context, request, kind, object, stored, timeLeft);
  const status = await withDeadline(dryRunStatus(context, stored, timeLeft), timeLeft());
  const patch = annotate('', object, { [VERDICT]: formatVerdict(nonce, status) });
  return { outcome: 'kept', patch, warnings: [] };
}

/** Tells a command the server's settings and the namespace's, which its user may not read. */
async function tellContext(
  { namespaces, settings }: AdmissionContext,
  object: WorkloadObject,
  name: string,
  nonce: string,
  timeLeft: TimeLeft,
): Promise<Result> {
  const namespace = await withDeadline(namespaces.fresh(name), timeLeft());
  if (!namespace) return SKIPPED;
  const answer = formatContext(nonce, { version: VERSION, settings, namespace });
  return { ...KEPT, patch: annotate('', object, { [VERDICT]: answer }) };
}

/** Undefined unless the request is for a kind that is turned on. */
async function kindIn(
  { catalog, settings }: AdmissionContext,
  { kind: type = {}, resource }: AdmissionRequest,
  timeLeft: TimeLeft,
) {
  const find = () => workloadKindOf({ apiVersion: `${type.group ?? ''}/`, kind: type.kind });
  // A CRD may have been installed a moment ago. Its names come from the API server, since anyone can send a review.
  const isSent = (each: CustomKind) =>
    each.resource === resource?.resource && groupOf(each) === type.group;
  const custom = find() ? undefined : settings.workloadKinds.find(isSent);
  if (custom ?? settings.argoRollouts) {
    const ms = Math.floor(timeLeft() / 2);
    const known = custom
      ? catalog.awaitKind(custom, DISCOVERY_PAUSE_MS, AbortSignal.timeout(ms))
      : catalog.ready;
    await withDeadline(known, ms).catch(() => undefined);
  }
  const kind = find();
  return kind && isServed(kind, settings) ? kind : undefined;
}

async function stamp(
  context: AdmissionContext,
  request: AdmissionRequest,
  kind: WorkloadKind,
  object: WorkloadObject,
  stored: Workload | undefined,
  timeLeft: TimeLeft,
): Promise<Result> {
  const { namespace, name, oldObject } = request;
  const asStored = oldObject ? withoutDropped(kind, object, oldObject) : object;
  const incoming = context.catalog.describe(kind, asStored, namespace);
  const orphaned = stored
    ? undefined
    : context.snapshots?.orphanedRefusal(incoming.namespace, ownerName(incoming));
  const update = new WorkloadUpdate(stored, incoming, context.settings, orphaned);
  const answer = (decision: Decision, outcome: Outcome) => ({
    outcome,
    patch: jsonPatch(object, update, decision),
    warnings: decision.waiting
      ? [...decision.warnings, `roll deferred: ${describeWaiting(decision.waiting)}`]
      : decision.warnings,
  });
  if (isExactManager(context.settings, request.options?.fieldManager)) {
    const inherited = context.namespaces.cached(incoming.namespace) ?? NOTHING_INHERITED;
    if (!usesPins(incoming, resolvePolicy(incoming, inherited, context.settings))) return KEPT;
    update.warnings.push(PINNING_IS_NOT_EXACT);
  }
  try {
    const intent = intentIn(context, request, object, update);
    // Such a write can't roll and records nothing new, so there is no need to read.
    if (
      ['edit', 'undo'].includes(intent.type) &&
      update.changesNothing &&
      update.record?.keyId === context.keys.current.id
    )
      return KEPT;
    const manager =
      request.options?.fieldManager ?? lastManager(object.metadata, workloadRow(kind).templatePath);
    const user = context.settings.changes ? userIn(request) : undefined;
    const { decision } =
      (await withDeadline(
        readAndDecide(context, update, { intent, manager, user }, timeLeft),
        timeLeft(),
      )) ?? {};
    return decision ? answer(decision, decision.outcome) : SKIPPED;
  } catch (error) {
    if (error instanceof TooManySources)
      return answer(overLimit(update, error.message), 'left-out');
    context.log.warn({ kind, namespace, name, error: messageOf(error) }, 'cannot read its config');
    const warning = `config not checked (${causeOf(error)}); the stamp is unchanged for now`;
    return answer(carryForward(update, warning), 'degraded');
  }
}

function intentIn(
  { keys }: AdmissionContext,
  { options, oldObject, dryRun }: AdmissionRequest,
  object: WorkloadObject,
  update: WorkloadUpdate,
): Intent {
  const sent = intentOf(options?.fieldManager, oldObject?.metadata, object.metadata);
  const isEdit = sent.mayBeEdit ? !goesBack(update, keys.current) : sent.type === 'edit';
  // A dry run stores nothing, so it shows the roll that is owed without waiting for it to settle.
  return isEdit ? { type: dryRun ? 'apply' : 'edit' } : sent;
}

const userIn = ({ userInfo }: AdmissionRequest) =>
  typeof userInfo?.username === 'string' ? userInfo.username : undefined;

function causeOf(error: unknown): string {
  if (error instanceof ApiError) return `the API server answered ${error.status}`;
  const cause = error instanceof ConnectionError ? error.cause : error;
  if (cause instanceof TimeoutError) return 'reads took too long';
  if (error instanceof ConnectionError) return 'the API server is unreachable';
  return 'internal error';
}
