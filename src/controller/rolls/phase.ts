import type { Intent } from '../../pacing/intent.js';
import type { Assessment } from '../observed/assess.js';

/** What the leader is doing about a workload. docs/development.md draws the transitions. */
export type Phase =
  /** Its namespace is not enabled. */
  | { name: 'off' }
  /** One of its sources has not been read yet. */
  | { name: 'reading' }
  /** Nothing is owed, or nothing but config that was taken back. */
  | { name: 'current' | 'refused' }
  /** Its config has changed, and more of the same release may follow. */
  | { name: 'settling'; until: number }
  /** A missing source, a hold, a window or a limit keeps it from rolling. */
  | { name: 'deferred' }
  /** It waits for its turn in a wave, or another workload has failed with the same change. */
  | { name: 'queued' | 'halted' }
  /** It waits for a free writer, or is being written. `record` is what is written, unless that is a roll. */
  | { name: 'due' | 'writing'; intent: Intent; record?: string }
  /** A write did not work, and will be tried again. */
  | { name: 'backing-off'; until: number }
  /** Writing its record would make another webhook change its pod template. */
  | { name: 'blocked' }
  /** Something keeps overwriting its record, such as a second installation. */
  | { name: 'clashing'; until: number };

export type PhaseName = Phase['name'];

export const isOneOf = ({ name }: Phase, ...names: PhaseName[]) => names.includes(name);

/** Whether the workload will be looked at or written soon, without anyone's help. */
export const isMoving = (phase: Phase) =>
  isOneOf(phase, 'reading', 'settling', 'queued', 'due', 'writing');

/** Whether it is up to the wave scheduler what becomes of its roll. */
export const wantsTurn = ({ waiting, state }: Assessment) =>
  state !== 'missing' && (waiting?.reason === 'queue' || waiting?.reason === 'halted');

/** The phase of a workload to which nothing is to be written. */
export function restingPhase(assessment: Assessment | undefined): Phase {
  const reason = assessment?.waiting?.reason;
  if (!reason) return { name: assessment?.refused ? 'refused' : 'current' };
  return { name: reason === 'queue' ? 'queued' : reason === 'halted' ? reason : 'deferred' };
}
