import { PINS, RECORD, REFUSED } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Waiting } from '../pacing/deferral.js';
import type { Refusal } from '../pinning/refusal.js';
import type { SourceId } from '../sources/source.js';
import type { Survey } from './survey.js';
import type { Write } from './write.js';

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
  /** The refusal that stands. `isLost`: a snapshot that it needs is gone. */
  refused?: Refusal & { isLost?: boolean };
  /** Recorded sources that have changed. */
  changed: SourceId[];
  missing: SourceId[];
  lacking?: Survey['lacking'];
  waiting?: Waiting;
  /** The stamp that the config gives now. Undefined if it was not read. */
  config?: string;
  /** The roll brings back the config that the workload last ran healthily. */
  isFix?: boolean;
  /** The limit that it is past, if that is why it is left out. */
  limit?: string;
  warnings: string[];
}

/** Whether confighash itself changes the pod template. */
export const restarts = ({ outcome }: Decision) =>
  outcome === 'rolled' || outcome === 'rolled-back';

/** How far a record that is already there may outgrow its room, which leaves twice that unused. */
export const GRACE_BYTES = 512;

/** The answer for a workload that is past a limit. What is owed stays on record if it can. */
export const overLimit = (write: Write, limit: string): Decision => ({
  ...leftOut(write, `${limit}, so config is not watched`),
  limit,
});

/** Nothing would ever move the pins of a workload that is left out, so its next deploy drops them. */
export function leftOut(write: Write, ...warnings: string[]): Decision {
  const unpinned = write.startsPods && { pins: undefined, refusal: undefined };
  return { ...carryForward(write, ...warnings), ...unpinned, outcome: 'left-out' };
}

/** The stored annotations, unchanged: the answer whenever the sources can't be known. */
export function carryForward(write: Write, ...warnings: string[]): Decision {
  const { stored, incoming, startsPods } = write;
  const [record, refusal] = [RECORD, REFUSED].map((name) => stored?.annotations[name]);
  const template = startsPods && incoming.room <= 0 ? incoming : stored;
  // Putting back what doesn't fit would make the API server refuse the write.
  return {
    outcome: 'kept',
    stamps: write.stampsOn(template),
    pins: template?.templateAnnotations[PINS],
    ...(fits(write, record, refusal, GRACE_BYTES)
      ? { record, refusal }
      : { record: undefined, refusal: undefined }),
    changed: [],
    missing: [],
    warnings: [...write.warnings, ...warnings],
  };
}

export function fits({ incoming }: Write, record = '', refusal = '', grace = 0): boolean {
  const added = record.length + refusal.length - (incoming.annotations[REFUSED]?.length ?? 0);
  return added <= 0 || added <= incoming.room + grace;
}

/** The answer if the record doesn't fit. After a deploy, the old one would describe other pods. */
export function withoutRoom(write: Write): Decision {
  const decision = overLimit(write, 'the annotations leave no room for the record');
  return write.startsPods ? { ...decision, record: undefined } : decision;
}
