// Which pins a new revision gets, and which pins a rollback would put back.
import { isDeepStrictEqual } from 'node:util';
import { PINS } from '../base/names.js';
import { hasTemplateRoom } from '../kinds/workload.js';
import { seconds } from '../pacing/deferral.js';
import {
  digestReferences,
  formatPins,
  isPinnable,
  ownerName,
  snapshotName,
  type Pins,
} from '../pinning/pins.js';
import type { DecisionContext, Draft } from './context.js';
import type { WorkloadRecord } from './record/record.js';

/** The pins for a new revision. Undefined if its pods are to read the live sources. */
export function choosePins(context: DecisionContext, { stamps }: Draft): Pins | undefined {
  const { update, facts, effective } = context;
  const { incoming } = update;
  const [stamp] = Object.values(stamps);
  // A Job or a restart makes no revision, so nothing would ever move the pins on.
  if (update.action || facts.policy.strategy.value === 'restart') return undefined;
  if (stamp === undefined || incoming.name === '') return undefined;
  // An undo to a revision from before pinning reuses that revision as it is.
  const isAsSent =
    isDeepStrictEqual(stamps, update.stampsOn(incoming)) && !(PINS in incoming.templateAnnotations);
  if (facts.intent.type === 'undo' && isAsSent) return undefined;

  const pins = stamp === effective.target?.stamp ? effective.target : pinsFor(context, stamp);
  return pins && hasTemplateRoom(incoming, formatPins(pins).length) ? pins : undefined;
}

/** Pins for the current config. A source with an ignored key stays live, to be reloaded in place. */
function pinsFor({ update, facts, current, effective }: DecisionContext, stamp: string) {
  const { key, sources, policy } = facts;
  const { references } = update.incoming;
  const of = ownerName(update.incoming);
  const isWanted = policy.pin.value || effective.target !== undefined;
  const entries = references.flatMap(({ id }) => {
    const dependency = update.selection.dependency(id, sources.get(id));
    const digest = current.entries.get(id)?.digest;
    const isPinned =
      isWanted && isPinnable(id) && 'id' in dependency && dependency.ignored.length === 0;
    const name =
      effective.kept[id] ??
      (isPinned && digest !== undefined ? snapshotName(key, of, dependency, digest) : undefined);
    return name === undefined ? [] : [[id, name] as const];
  });
  if (entries.length === 0) return undefined;
  const pinned = Object.fromEntries(entries);
  const refs = digestReferences(references, Object.keys(pinned));
  return { of, stamp, key: key.id, refs, sources: pinned };
}

/** The record's fields for going back, once the workload has these pins. They outlast a new key. */
export function wayBackAfter(
  { update, facts: { now }, effective, hasRun }: DecisionContext,
  pins: Pins | undefined,
): Pick<WorkloadRecord, 'back' | 'undone'> {
  if (!pins) return { back: undefined, undone: undefined };
  const { back, undone } = update.record ?? {};
  const beginsRefusal =
    effective.refusal !== undefined && (effective.target !== undefined || !update.refusal);
  // A rollback leaves `back` on the very pins that it puts back, so a second one changes nothing.
  if (beginsRefusal) return { back, undone: Math.max(seconds(now), update.stored?.undoneAt ?? 0) };
  const leavesPins = update.pins && !isDeepStrictEqual(update.pins.sources, pins.sources);
  return {
    back: hasRun && leavesPins ? update.pins : back,
    undone: (effective.target ? seconds(now) : undone) || undefined,
  };
}
