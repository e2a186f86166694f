// The stamping rule. The webhook, the controller and the commands all decide by it:
//
// 1. A workload that is left out, or is being deleted, keeps what it has.
// 2. Work out which config its pods are to run: the live sources, but for what is refused or halted.
// 3. Choose the stamp: go back to earlier pins, stamp a deploy, or roll or wait for a config change.
// 4. Pin a new revision to snapshots.
// 5. Record what its pods were given, how far that is proven, and the way back.
// 6. Warn whoever sent the write.
import { isDeepStrictEqual } from 'node:util';
import { PINS } from '../base/names.js';
import { formatPins } from '../pinning/pins.js';
import { formatRefusal } from '../pinning/refusal.js';
import type { SourceId } from '../sources/source.js';
import { handleConfigChange } from './config-change.js';
import { blankRecord, contextOf, type DecisionContext, type Draft } from './context.js';
import {
  carryForward,
  fits,
  GRACE_BYTES,
  leftOut,
  withoutRoom,
  type Decision,
} from './decision.js';
import { stampDeploy } from './deploy.js';
import { gatherFacts, type Facts, type Readings } from './facts.js';
import { waitUnderHalt } from './halt.js';
import { historyAfter } from './history/history.js';
import { choosePins, wantedBaseline } from './pins.js';
import { proofAtRest, proofForNewPods } from './proof.js';
import { serializeRecord } from './record/serialize.js';
import { returnToPins } from './return.js';
import type { WorkloadUpdate } from './update.js';
import { warningsFor } from './warnings.js';

/** A decision, with what it was made from. */
export interface Evaluation {
  update: WorkloadUpdate;
  facts: Facts;
  decision: Decision;
}

export function evaluate(update: WorkloadUpdate, readings: Readings): Evaluation {
  const facts = gatherFacts(update, readings);
  return { update, facts, decision: decide(update, facts) };
}

export function decide(update: WorkloadUpdate, facts: Facts): Decision {
  if (update.needsNoSources) return leaveAlone(update, facts);

  const context = contextOf(update, facts);
  const { refusal, halt, isSnapshotLost } = context.effective;
  const refused = refusal && { ...refusal, isLost: isSnapshotLost };

  const chosen = isSnapshotLost ? undefined : chooseStamp(context);
  if (!chosen) return { ...carryForward(update), ...underNewKey(context), refused };
  const draft = withHalt(context, chosen);

  const isNewRevision = update.startsPods || context.isReturn || isRoll(context, draft);
  const pins = isNewRevision ? choosePins(context, draft) : update.pins;

  const proof = isNewRevision ? proofForNewPods(context, draft, pins) : proofAtRest(context, draft);
  const record = recordOf(context, { ...draft, record: { ...draft.record, ...proof } });
  const refusalText = refusal && formatRefusal(refusal);
  if (!fits(update, record, refusalText, context.isRecorded ? GRACE_BYTES : 0))
    return withoutRoom(update);

  const { missing, lacking, config } = context.current;
  return {
    ...draft,
    ...stillOwed(context, draft),
    pins: isNewRevision ? pins && formatPins(pins) : update.stored?.templateAnnotations[PINS],
    record,
    refusal: refusalText,
    refused,
    missing,
    lacking,
    config: halt?.wholeConfig ?? config,
    halted: halt && { sources: Object.keys(halt.sources) as SourceId[], otherConfig: config },
    wantsBaseline:
      !isNewRevision && !proof.baseline && wantedBaseline(context, draft) !== undefined,
    warnings: warningsFor(context, draft),
  };
}

function leaveAlone(update: WorkloadUpdate, facts: Facts): Decision {
  if (update.incoming.deleting) return carryForward(update);
  const stamps = update.stampsOn(update.stored);
  const record = serializeRecord(update, facts.key, blankRecord(update, facts), stamps);
  return { ...leftOut(update), record };
}

/** A refusal moves to a new key even if nothing else can be recorded, or no change could ever end it. */
function underNewKey({ update, effective: { refusal } }: DecisionContext) {
  const hasMoved = refusal && update.refusal && refusal.key !== update.refusal.key;
  return hasMoved ? { refusal: formatRefusal(refusal) } : {};
}

/** Undefined if the stored annotations must stay as they are. */
function chooseStamp(context: DecisionContext): Draft | undefined {
  if (context.isReturn) return returnToPins(context);
  return context.update.startsPods ? stampDeploy(context) : handleConfigChange(context);
}

/** A pinned workload stays halted for its ConfigMaps, whatever else the write does. */
function withHalt({ update, facts, effective: { halt } }: DecisionContext, draft: Draft): Draft {
  if (!halt) return draft;
  const waiting = waitUnderHalt(update, facts, halt, draft);
  return {
    ...draft,
    outcome: draft.outcome === 'kept' ? 'deferred' : draft.outcome,
    changed: [...draft.changed, ...(Object.keys(halt.sources) as SourceId[])],
    waiting,
    record: { ...draft.record, waiting },
  };
}

/** What an urgent roll leaves out has changed all the same. */
const stillOwed = ({ effective: { spared = [] } }: DecisionContext, { changed }: Draft) =>
  spared.length > 0 && { spared, changed: [...changed, ...spared] };

const isRoll = ({ update }: DecisionContext, { outcome, stamps }: Draft) =>
  outcome === 'rolled' || !isDeepStrictEqual(stamps, update.stampsOn(update.stored));

function recordOf(context: DecisionContext, draft: Draft) {
  const { update, facts, current, before, isRecorded } = context;
  const after = { ...draft.record, missing: current.missing };
  return serializeRecord(update, facts.key, after, draft.stamps, {
    isForNewTemplate: update.startsPods || !isRecorded || before.entries !== update.record?.entries,
    history: () => historyAfter(context, after, isRoll(context, draft)),
  });
}
