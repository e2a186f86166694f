// The writes that take config back, and the pins that each of them leaves the workload on.
import { isDeepStrictEqual } from 'node:util';
import type { Pins } from '../pinning/pins.js';
import type { SourceId } from '../sources/source.js';
import type { Facts } from './facts.js';
import type { PinnedSources } from './pinned-sources.js';
import type { WorkloadUpdate } from './update.js';

interface UndoInputs {
  update: WorkloadUpdate;
  facts: Facts;
  pinned: PinnedSources;
  /** The stored workload's pods have come up with their config. */
  hasRun: boolean;
  /** The sources that were refused before this write, and still are. */
  refused: SourceId[];
}

interface UndoKind {
  /** `undo` is `kubectl rollout undo`, `command` is `confighash rollback`, and `failure` is the leader's. */
  by: 'undo' | 'command' | 'failure';
  when: (inputs: UndoInputs) => boolean;
  to: (update: WorkloadUpdate) => Pins | undefined;
}

/** In order. The first row that applies decides, and a write that matches none takes nothing back. */
const UNDO_KINDS: Record<string, UndoKind> = {
  'undo to another pod template': {
    by: 'undo',
    when: ({ update: { startsPods, sentPins }, pinned }) =>
      startsPods && sentPins !== undefined && pinned.hasAllSnapshots(sentPins),
    to: ({ sentPins }) => sentPins,
  },
  'undo to other config': {
    by: 'undo',
    when: (inputs) => canGoTo(inputs.update.sentPins, inputs),
    to: ({ sentPins }) => sentPins,
  },
  'roll back a failed rollout': {
    by: 'failure',
    when: (inputs) => mayRollBackFailure(inputs) && canGoTo(inputs.update.backPins, inputs),
    to: ({ backPins }) => backPins,
  },
  'roll back an unfinished rollout': {
    by: 'command',
    when: (inputs) => !inputs.hasRun && canGoTo(inputs.update.backPins, inputs),
    to: ({ backPins }) => backPins,
  },
  'refuse a change that has not been rolled yet': {
    by: 'command',
    when: ({ pinned, refused }) => pinned.changed().some((id) => !refused.includes(id)),
    to: ({ pins }) => pins,
  },
  'roll back a finished rollout': {
    by: 'command',
    when: (inputs) => inputs.refused.length === 0 && canGoTo(inputs.update.backPins, inputs),
    to: ({ backPins }) => backPins,
  },
};

/** Who asks to take config back with this write. An applied manifest with old pins is merely stale. */
export function undoAskedBy({ stored, startsPods, pins }: WorkloadUpdate, { intent }: Facts) {
  if (intent.type === 'undo' && stored) return 'undo';
  if (intent.type !== 'rollback' || startsPods || !pins) return undefined;
  return intent.config === undefined ? 'command' : 'failure';
}

/** The pins that this write takes the workload back to, or leaves it on. */
export function undoTarget(inputs: UndoInputs): Pins | undefined {
  const by = undoAskedBy(inputs.update, inputs.facts);
  const kind = Object.values(UNDO_KINDS).find((each) => each.by === by && each.when(inputs));
  return kind?.to(inputs.update);
}

/** Whether these are other pins than the workload has, and their snapshots are all there. */
const canGoTo = (other: Pins | undefined, { update, pinned }: UndoInputs) =>
  other !== undefined &&
  !isDeepStrictEqual(other.sources, update.pins?.sources) &&
  pinned.hasAllSnapshots(other);

/** The failure must be that of the present stamp, and going back must undo all of the last roll. */
function mayRollBackFailure({ update, facts }: UndoInputs): boolean {
  const { record, pins, backPins } = update;
  const cause = record?.cause ?? [];
  return (
    facts.policy.onFailure.value === 'rollback' &&
    pins?.stamp === facts.intent.config &&
    cause.length > 0 &&
    cause.every((id) => backPins?.sources[id] !== undefined)
  );
}
