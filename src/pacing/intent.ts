import { isDeepStrictEqual } from 'node:util';
import { isArgoPlugin, isUndoManager } from '../base/managers.js';
import { LAST_APPLIED } from '../base/names.js';
import type { ObjectMeta } from '../base/objects.js';
import type { Outcome } from '../rollout/proof.js';

/**
 * What a write asks for when config has changed. confighash's own patches are empty, and carry this
 * as their field manager, which the webhook is told and which leaves no trace on the object.
 */
export interface Intent {
  /**
   * - `apply`: a tool applies a manifest, and may wait for the rollout. Roll, unless it is paced.
   * - `edit`, `undo`: someone else's write. Leave the roll to the controller, after the settle time.
   * - `go`: roll now. In waves, this is the workload's turn.
   * - `wait`: bring the record up to date, but don't roll. `by` is the workload of a lower order that it waits for.
   * - `halt`: the rollout of the workload `by` has failed.
   * - `release`: a person lifts a halt, a refusal or the flap breaker.
   * - `roll`: a person makes the owed roll urgent. The request is in an annotation.
   * - `rollback`: put the last proven pins back. With `config`, because the rollout of that stamp failed.
   * - `proven`, `failed`: the rollout of the revision `config` has come to that. `by` is the pod that crashed.
   * - `baseline`: no pod is stale, so snapshots of `config` can serve as a way back.
   * - `done`: the leader has begun the Job or the restart that was due.
   */
  type:
    | 'done'
    | 'apply'
    | 'edit'
    | 'undo'
    | 'go'
    | 'wait'
    | 'halt'
    | 'release'
    | 'roll'
    | 'rollback'
    | 'proven'
    | 'failed'
    | 'baseline';
  by?: string;
  /** The config that the leader decided on. If the webhook reads other config, it only waits. */
  config?: string;
  /** The resourceVersion of an exact manager's write that is yet to be recorded, if the leader saw it. */
  deployedVersion?: number;
  /** For `undo`: Argo's plugin sent it, whose `set image` looks the same from the outside. */
  mayBeEdit?: boolean;
}

export const intentFor = ({ type, revision, pod }: Outcome): Intent => ({
  type,
  config: revision,
  by: pod,
});

export const outcomeIn = ({ type, config = '', by }: Intent): Outcome | undefined =>
  type === 'proven' || type === 'failed' ? { type, revision: config, pod: by } : undefined;

const FIELD_MANAGER = 'confighash';
const MAX_LENGTH = 128;
const OWN =
  /^confighash(?::(apply|go|wait|halt|release|rollback|roll|proven|failed|baseline|done)(?::([!-?A-~]+))?(?:@(\w+))?(?: (\d{1,20}))?)?$/;

/** Such as `confighash`, or `confighash:halt:deployment/web@h0123`. */
export function fieldManagerFor({ type, by, config, deployedVersion }: Intent): string {
  const suffix =
    (config === undefined ? '' : `@${config}`) + (deployedVersion ? ` ${deployedVersion}` : '');
  if (type === 'go' && suffix === '') return FIELD_MANAGER;
  return (
    [FIELD_MANAGER, type, by]
      .filter(Boolean)
      .join(':')
      .slice(0, MAX_LENGTH - suffix.length) + suffix
  );
}

/** An admission request doesn't say whether it is an apply, but the managers' entries show it. */
export function intentOf(
  fieldManager: string | undefined,
  stored: ObjectMeta | undefined,
  incoming: ObjectMeta | undefined,
): Intent {
  const own = OWN.exec(fieldManager ?? '');
  if (own) {
    const [, type = 'go', by, config, version] = own;
    const deployedVersion = version === undefined ? undefined : Number(version);
    return { type: type as Intent['type'], by, config, deployedVersion };
  }
  if (fieldManager === undefined && isUndo(stored, incoming))
    return { type: 'undo', ...(isByArgoPlugin(incoming) && { mayBeEdit: true }) };

  const entry = (metadata: ObjectMeta | undefined, operation: string) =>
    metadata?.managedFields?.find(
      (each) => each.manager === fieldManager && each.operation === operation && !each.subresource,
    );
  const applied = fieldManager !== undefined && entry(incoming, 'Apply');
  const isServerSide =
    applied && (!entry(incoming, 'Update') || !isDeepStrictEqual(applied, entry(stored, 'Apply')));
  const [before, after] = [stored, incoming].map((each) => each?.annotations?.[LAST_APPLIED]);
  const isClientSide =
    /helm|^kubectl-client-side-apply$/i.test(fieldManager ?? '') ||
    (after !== undefined && after !== before);
  return { type: isServerSide || isClientSide ? 'apply' : 'edit' };
}

/** An earlier undo leaves its entry behind, so no other client's entry may show this write. */
function isUndo(stored: ObjectMeta | undefined, incoming: ObjectMeta | undefined): boolean {
  const entries = incoming?.managedFields ?? [];
  const isOld = ({ manager, time }: (typeof entries)[number]) =>
    stored?.managedFields?.some((each) => each.manager === manager && each.time === time);
  return entries.some(isUndoManager) && entries.every((each) => isUndoManager(each) || isOld(each));
}

/** The API server sorts the entries by time. */
function isByArgoPlugin(metadata: ObjectMeta | undefined): boolean {
  return isArgoPlugin(metadata?.managedFields?.findLast(isUndoManager) ?? {});
}
