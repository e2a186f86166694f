import { PINS, RECORD, REFUSED } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Waiting } from '../pacing/deferral.js';
import type { Refusal } from '../pinning/refusal.js';
import type { SourceId } from '../sources/source.js';
import type { CurrentConfig } from './config.js';
import type { WorkloadUpdate } from './update.js';

/** What the workload must carry when it is stored. */
export interface Decision {
  /** `stamped`: pods start anyway. `rolled`: config alone restarts them. `rolled-back`: to earlier pins. */
  outcome: 'stamped' | 'rolled' | 'rolled-back' | 'deferred' | 'kept' | 'left-out';
  /** By annotation name. A name in `Write.stampNames` that is not here must be absent. */
  stamps: Strings;
  record: string | undefined;
  pins: string | undefined;
  refusal: string | undefined;
  /** Set if a Job or a restart falls due with this write. */
  due?: string;
  /** The refusal that holds. `isLost`: a snapshot that it needs is gone. */
  refused?: Refusal & { isLost?: boolean };
  /** Recorded sources that have changed. */
  changed: SourceId[];
  missing: SourceId[];
  lacking?: CurrentConfig['lacking'];
  waiting?: Waiting;
  /** The stamp that the config gives now. Undefined if it was not read. */
  config?: string;
  /** The pinned sources that a halt keeps out, and the stamp for the other changes without them. */
  halted?: { sources: SourceId[]; otherConfig: string };
  /** Those of `changed` that an urgent roll leaves out. They are still owed afterwards. */
  spared?: SourceId[];
  /** The workload would get a baseline, if it were known that none of its pods is stale. */
  wantsBaseline?: boolean;
  /** The roll brings back the config that the workload last ran healthily. */
  isFix?: boolean;
  /** The limit that the workload is past, if that is why it is left out. */
  limit?: string;
  warnings: string[];
}

/** Whether confighash itself changes the pod template. */
export const restarts = ({ outcome }: Decision) =>
  outcome === 'rolled' || outcome === 'rolled-back';

/** An existing record may outgrow `Workload.room` by this much, which is half of the margin in that. */
export const GRACE_BYTES = 512;

/** The answer for a workload that is past a limit. What is owed stays on record if it can. */
export const overLimit = (update: WorkloadUpdate, limit: string): Decision => ({
  ...leftOut(update, `${limit}, so config is not watched`),
  limit,
});

/** Nothing would ever move the pins of a workload that is left out, so its next deploy drops them. */
export function leftOut(update: WorkloadUpdate, ...warnings: string[]): Decision {
  const unpinned = update.startsPods && { pins: undefined, refusal: undefined };
  return { ...carryForward(update, ...warnings), ...unpinned, outcome: 'left-out' };
}

/** The stored annotations, unchanged: the answer whenever the sources can't be known. */
export function carryForward(update: WorkloadUpdate, ...warnings: string[]): Decision {
  const { stored, incoming, startsPods } = update;
  const [record, refusal] = [RECORD, REFUSED].map((name) => stored?.annotations[name]);
  const template = startsPods && incoming.room <= 0 ? incoming : stored;
  // Putting back what doesn't fit would make the API server refuse the write.
  return {
    outcome: 'kept',
    stamps: update.stampsOn(template),
    pins: template?.templateAnnotations[PINS],
    ...(fits(update, record, refusal, GRACE_BYTES)
      ? { record, refusal }
      : { record: undefined, refusal: undefined }),
    changed: [],
    missing: [],
    warnings: [...update.warnings, ...warnings],
  };
}

export function fits({ incoming }: WorkloadUpdate, record = '', refusal = '', grace = 0): boolean {
  const added = record.length + refusal.length - (incoming.annotations[REFUSED]?.length ?? 0);
  return added <= 0 || added <= incoming.room + grace;
}

/** The answer if the record doesn't fit. After a deploy, the old one would describe other pods. */
export function withoutRoom(update: WorkloadUpdate): Decision {
  const decision = overLimit(update, 'the annotations leave no room for the record');
  return update.startsPods ? { ...decision, record: undefined } : decision;
}
