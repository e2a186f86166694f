import { RECORD } from '../base/names.js';
import { refusedIds } from '../pinning/refusal.js';
import { isSourceId, type SourceId } from '../sources/source.js';
import type { DecisionContext, Draft } from './context.js';

type Check = (context: DecisionContext, draft: Draft) => string[];

const CHECKS: Check[] = [missingSources, podsNotReplaced, takenBack, takenAlong, oldStampSent];

/** The warnings for whoever sent a write. kubectl and Helm print them. */
export function warningsFor(context: DecisionContext, draft: Draft): string[] {
  const { facts, update } = context;
  const found = CHECKS.flatMap((check) => check(context, draft));
  return [...new Set([...facts.policy.warnings, ...update.warnings, ...found])];
}

function missingSources({ current }: DecisionContext): string[] {
  return current.missing.map(
    (id) => `${id} or a key that it needs is missing; new pods cannot start`,
  );
}

function podsNotReplaced({ update: { incoming }, current }: DecisionContext, draft: Draft) {
  if (current.watched.length === 0 || draft.outcome === 'kept') return [];
  if (incoming.onDelete && !incoming.isEvicted)
    return ['the update strategy is OnDelete: pods keep their config until you delete them'];
  return incoming.updatesInPlace
    ? ['it updates pods in place, so a new stamp restarts no container; use the ReCreate policy']
    : [];
}

function takenBack({ effective: { target, refusal } }: DecisionContext, { stamps }: Draft) {
  if (!target) return [];
  const warnings = [];
  if (refusal)
    warnings.push(
      `the present content of ${refusedIds(refusal).join(', ')} is refused until it changes, or you run confighash release`,
    );
  if (!Object.values(stamps).includes(target.stamp))
    warnings.push('a source that is not pinned has changed since, so all pods restart');
  return warnings;
}

/** A deploy, or a restart of pods that are not pinned, takes along what a refusal or a halt kept out. */
function takenAlong({ update, effective, before }: DecisionContext, { record }: Draft): string[] {
  if (!update.startsPods || effective.target) return [];
  const isNew = (id: SourceId) => before.entries.get(id)?.digest !== record.entries.get(id)?.digest;
  const halted =
    before.waiting?.reason === 'halted' && !effective.halt ? before.waiting.sources : [];
  const isHalted = (id: string): id is SourceId => isSourceId(id) && isNew(id);
  return [...effective.retried, ...halted.filter(isHalted)].map((id) => {
    const was = update.refusal?.sources[id]
      ? 'refused after a rollback'
      : 'halted after a failed rollout';
    return `the new pods get the content of ${id} that was ${was}`;
  });
}

/** `rollout undo` sends an older stamp, or a record and no stamp. `replace` sends neither. */
function oldStampSent({ update, current, effective }: DecisionContext, { stamps }: Draft) {
  const [had] = Object.values(update.stampsOn(update.stored));
  const [sent] = Object.values(update.stampsOn(update.incoming));
  if (effective.target || had === undefined || [had, Object.values(stamps)[0]].includes(sent))
    return [];
  const isOld =
    sent === undefined ? RECORD in update.incoming.annotations : sent !== current.config;
  return isOld
    ? ['an old stamp was sent, but config is not rolled back; restore the config itself']
    : [];
}
