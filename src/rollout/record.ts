// What a workload's record says about its rollout. stamping/record has the record's whole format.
import { STAMP } from '../base/names.js';
import type { Pod } from '../kinds/pod.js';
import type { Workload } from '../kinds/workload.js';
import type { Pins } from '../pinning/pins.js';

/** The fields of a record that the rollout model reads. */
export interface RolloutRecord extends Proof {
  annotation?: string;
  rolls: number[];
  cause: string[];
  good?: string;
  back?: Pins;
  rollout?: WaveRollout;
  history?: { lastRevision?: { at: number; undo?: true; template?: string }; divergedAt?: number };
}

/** How far a workload's config has been tried. proof.ts defines the terms, and the digests. */
export interface Proof {
  /** The last revision whose pods were all available. */
  proven?: { stamp: string; template: string; revision: string };
  /**
   * The present config, until it is proven. `sources` are those that differ from the proven config.
   * `retried`: they had been refused or halted, and a deploy took them along.
   */
  unproven?: { stamp: string; sources: string[]; retried?: true };
  /** The present revision, if it has failed with unproven config. `pod` is the one that crash-looped. */
  failed?: { stamp: string; revision: string; at: number; pod?: string };
}

/** A rollout that a wave began. It is on record, so that every leader counts it. */
export interface WaveRollout {
  /** When it began or was last restarted, in Unix seconds. */
  at: number;
  /** The sources whose change it tries out. */
  sources: string[];
  /** `idle`: it had no pods to replace, so it proves nothing and halts nothing. */
  ended?: 'complete' | 'idle';
}

/** How the workload's present revision began. Times are Unix seconds. */
export interface RevisionStart {
  /** 0 if unknown. */
  at: number;
  /** When older pods turned stale. Undefined if the revision brings no new config. */
  staleAt: number | undefined;
  /** The revision goes back to earlier config. */
  isUndo?: boolean;
  /** Someone edited the pod template, so older pods may have the same stamp. */
  isDeploy?: boolean;
}

export function revisionStartOf(record: RolloutRecord | undefined): RevisionStart {
  const { lastRevision, divergedAt } = record?.history ?? {};
  if (lastRevision) {
    const { at, undo, template } = lastRevision;
    return { at, staleAt: divergedAt, isUndo: undo, isDeploy: template !== undefined };
  }
  // A record without history has only the times of rolls, which are rounded up.
  const rolledAt = record?.cause.length ? record.rolls.at(-1) : undefined;
  const at = record?.rollout?.at ?? rolledAt;
  return { at: at ? at - 1 : 0, staleAt: rolledAt };
}

/** Whether the revision is there to bring new config, as opposed to a plain deploy or an undo. */
export const bringsConfig = ({ staleAt, isUndo }: RevisionStart) =>
  staleAt !== undefined && !isUndo;

export const stampOf = ({ templateAnnotations }: Workload, record: RolloutRecord | undefined) =>
  templateAnnotations[record?.annotation ?? STAMP];

/** Whether a pod carries the stamp that the workload's pod template has now. */
export const hasStampOf = (
  pod: Pick<Pod, 'stamps'>,
  workload: Workload,
  record: RolloutRecord | undefined,
) => pod.stamps[record?.annotation ?? STAMP] === stampOf(workload, record);
