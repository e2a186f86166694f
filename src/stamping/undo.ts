// The writes that take config back, and the pins that each of them leaves the workload on.
import { isDeepStrictEqual } from 'node:util';
import { pinnedIds, type Pins } from '../pinning/pins.js';
import { identifyRevision } from '../rollout/proof.js';
import type { Proof } from '../rollout/record.js';
import type { HashKey } from '../sources/key.js';
import type { SourceId } from '../sources/source.js';
import { isTemplateOf } from './config.js';
import type { Facts } from './facts.js';
import type { PinnedInputs } from './pinned-sources.js';
import type { WorkloadUpdate } from './update.js';

interface UndoInputs extends PinnedInputs {
  proof: Proof;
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
  'roll back failed ConfigMaps under the proven pod template': {
    by: 'failure',
    when: (inputs) => mayRollBackFailure(inputs) && hasProvenTemplate(inputs),
    to: ({ backPins }) => backPins,
  },
  'roll back failed ConfigMaps that a deploy took along': {
    by: 'failure',
    when: (inputs) => mayRollBackFailure(inputs) && inputs.proof.unproven?.retried === true,
    to: ({ backPins }) => backPins,
  },
  'roll back unproven ConfigMaps': {
    by: 'command',
    when: canUndoUnproven,
    to: ({ backPins }) => backPins,
  },
  'refuse a change that has not been rolled yet': {
    by: 'command',
    when: ({ pinned, refused }) => pinned.changed().some((id) => !refused.includes(id)),
    to: ({ pins }) => pins,
  },
  'roll back proven ConfigMaps': {
    by: 'command',
    when: (inputs) =>
      !inputs.proof.unproven?.sources.length &&
      !isRolledBackAlready(inputs) &&
      canGoTo(inputs.update.backPins, inputs),
    to: ({ backPins }) => backPins,
  },
};

/** Who asks to take config back with this write. An applied manifest with old pins is merely stale. */
export function undoAskedBy({ stored, startsPods, pins }: WorkloadUpdate, { intent }: Facts) {
  if (intent.type === 'undo' && stored) return 'undo';
  if (intent.type !== 'rollback' || startsPods || !pins) return undefined;
  return intent.config === undefined ? 'command' : 'failure';
}

/** Tells Argo's `undo` from its `set image`: it sends another stamp, or a pod template that the record remembers. */
export function goesBack(update: WorkloadUpdate, key: HashKey): boolean {
  const { stored, incoming, record } = update;
  return (
    !isDeepStrictEqual(update.stampsOn(stored), update.stampsOn(incoming)) ||
    record?.proven?.template === identifyRevision(incoming, record).template ||
    isTemplateOf(record?.earlier?.template ?? '', key, update, incoming)
  );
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

/** If only a Secret is unproven, the present pins are proven, and going back would not help. */
function canUndoUnproven(inputs: UndoInputs): boolean {
  const { update, pinned, proof } = inputs;
  const isUnproven = (id: SourceId) =>
    proof.unproven?.sources.includes(id) && pinned.differBetween(update.pins, update.backPins, id);
  return canGoTo(update.backPins, inputs) && pinnedIds(update.backPins).some(isUnproven);
}

/** The leader names the stamp whose rollout it saw fail, which must still be the present one. */
const mayRollBackFailure = (inputs: UndoInputs) =>
  inputs.facts.policy.onFailure.value === 'rollback' &&
  inputs.update.pins?.stamp === inputs.facts.intent.config &&
  canUndoUnproven(inputs);

/** A new pod template and new config may need each other, so they are never split automatically. */
const hasProvenTemplate = ({ update, proof }: UndoInputs) =>
  proof.proven?.template === identifyRevision(update.incoming, update.record).template;

/** A second rollback changes nothing, unless other ConfigMaps have been rolled since the first. */
function isRolledBackAlready({ update: { record, refusal, pins }, refused }: UndoInputs): boolean {
  if (!refusal || refused.length === 0) return false;
  const hasRolledPins = record?.cause.some((id) => pins?.sources[id] !== undefined);
  return !hasRolledPins || (record?.rolls.at(-1) ?? 0) <= refusal.at;
}
