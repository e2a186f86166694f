import { namespacedId } from '../../base/objects.js';
import { applyChange, deleteChange, listChanges } from '../../kube/changes.js';
import { hasStatus } from '../../kube/client/errors.js';
import type { ChangeEffect, ControllerEvent } from '../messages.js';
import type { RunnerContext } from './context.js';

const NO_CRD = 'the CRD configchanges.confighash.dev is not installed, so changes are not logged';

/** Performs an effect for the log of changes, and returns the reply. */
export async function performForLog(
  { client, only, settings, term, onError }: RunnerContext,
  effect: ChangeEffect,
): Promise<ControllerEvent> {
  if (effect.type === 'list-changes') {
    const scopes = only.length > 0 ? new Set([...only, ...settings.sharedNamespaces]) : [undefined];
    const lists = await Promise.all(
      [...scopes].map((scope) => listChanges(client, scope, term)),
    ).catch((error: unknown) => {
      onError({ effect: effect.type }, hasStatus(error, 404) ? NO_CRD : error);
      return undefined;
    });
    return { type: 'changes-listed', changes: lists?.flat() };
  }
  const id = namespacedId('change' in effect ? effect.change.metadata : effect.metadata);
  const request =
    'change' in effect
      ? applyChange(client, effect.change, term)
      : deleteChange(client, effect.metadata, term);
  const hasFailed = await request.then(
    () => false,
    (error: unknown) => {
      // An entry goes with its namespace.
      if (isNamespaceGone(error)) return false;
      onError({ change: id }, error);
      return true;
    },
  );
  return { type: 'change-written', id, hasFailed };
}

const isNamespaceGone = (error: unknown) =>
  (hasStatus(error, 404) && error.message.startsWith('namespaces ')) ||
  (hasStatus(error, 403) && error.message.includes('is being terminated'));
