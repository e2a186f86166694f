// Which snapshots a workload's pods are to read.
import { isDeepStrictEqual } from 'node:util';
import { PINS } from '../base/names.js';
import { hasTemplateRoom } from '../kinds/workload.js';
import {
  digestReferences,
  formatPins,
  isPinnable,
  ownerName,
  pinnedIds,
  snapshotName,
  type Pins,
} from '../pinning/pins.js';
import type { DecisionContext, Draft } from './context.js';
import { uncertainIntervals } from './history/intervals.js';

/** The pins for a new revision. Undefined if its pods are to read the live sources. */
export function choosePins(context: DecisionContext, { stamps }: Draft): Pins | undefined {
  const { update, facts, effective } = context;
  const { incoming } = update;
  const [stamp] = Object.values(stamps);
  if (!makesRevisions(context) || stamp === undefined || incoming.name === '') return undefined;
  // An undo to a revision from before pinning reuses that revision as it is.
  const isAsSent =
    isDeepStrictEqual(stamps, update.stampsOn(incoming)) && !(PINS in incoming.templateAnnotations);
  if (facts.intent.type === 'undo' && isAsSent) return undefined;

  const pins = stamp === effective.target?.stamp ? effective.target : pinsFor(context, stamp);
  return pins && hasTemplateRoom(incoming, formatPins(pins).length) ? pins : undefined;
}

/** Pins for the current config. A source that is reloaded in place, or has an ignored key, stays live. */
function pinsFor({ update, facts, current, effective }: DecisionContext, stamp: string) {
  const { key, sources, policy } = facts;
  const { references } = update.incoming;
  const of = ownerName(update.incoming);
  const isWanted = policy.pin.value || effective.target !== undefined;
  const entries = references.flatMap(({ id }) => {
    const dependency = update.selection.dependency(id, sources.get(id));
    const digest = current.entries.get(id)?.digest;
    const isPinned =
      isWanted &&
      isPinnable(id) &&
      'id' in dependency &&
      dependency.ignored.length === 0 &&
      !update.reloads(id);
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

/**
 * A workload that asks for pins, but was adopted or came before its ConfigMap, has pods that are not
 * pinned. Its baseline is snapshots of the config that they run, so that its first roll has a way back.
 */
export function baselineFor(context: DecisionContext, draft: Draft): Pins | undefined {
  const { update, facts, current } = context;
  if (!facts.policy.pin.value) return undefined;
  const wanted = wantedBaseline(context, draft);
  if (!wanted) return update.baseline;
  // Where a pod may be older than the config, only the leader can tell, by listing the pods.
  const isChecked = facts.intent.type === 'baseline' && facts.intent.config === current.config;
  return isChecked || uncertainIntervals(context, false).length === 0 ? wanted : undefined;
}

/** The baseline that the workload is to get, as soon as none of its pods is stale. */
export function wantedBaseline(context: DecisionContext, { changed }: Draft): Pins | undefined {
  const { update, facts, current, effective, rollout } = context;
  const isSteady = rollout?.reason === 'Available' && changed.length + current.missing.length === 0;
  if (!facts.policy.pin.value || !isSteady || update.baseline || !makesRevisions(context))
    return undefined;
  if (Object.keys(effective.kept).length > 0) return undefined;
  const pins = pinsFor(context, current.config);
  return pinnedIds(pins).some((id) => update.pins?.sources[id] === undefined) ? pins : undefined;
}

/** A Job or a restart makes no revision, so nothing would ever move its pins on. */
const makesRevisions = ({ update, facts }: DecisionContext) =>
  !update.action && facts.policy.strategy.value !== 'restart';
