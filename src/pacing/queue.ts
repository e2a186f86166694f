// The order in which waiting workloads are offered a turn. Teams take turns, a fleet counts as one
// team, and so do the changes of one team take turns. So a new change never waits behind another's queue.
import { groupBy } from '../base/group.js';
import type { Workload } from '../kinds/workload.js';
import type { Waiting } from './deferral.js';
import type { Slots, SlotUser } from './slots.js';

/** What decides a workload's place among those that wait for the same change. */
export interface Placed {
  id: string;
  order: number;
  waiting: Waiting;
  /** `recovering`: its last rollout for config has not completed. */
  health: 'recovering' | 'healthy' | 'unhealthy';
  /** The roll would replace no pod, so it takes no slot, and goes last. */
  isIdle: boolean;
}

/** `isUnfinished`: its last rollout for config has not ended. */
export function healthOf(
  { progress: { state, frozen } }: Workload,
  isUnfinished: boolean,
): Pick<Placed, 'health' | 'isIdle'> {
  return {
    health: isUnfinished ? 'recovering' : state === 'complete' ? 'healthy' : 'unhealthy',
    isIdle: state === 'empty' || (frozen && !isUnfinished),
  };
}

/** A workload that the last change broke tries the next one first. The unhealthy go last. */
const HEALTH = ['recovering', 'healthy', 'unhealthy'];
const byHealth = (a: Placed, b: Placed) => HEALTH.indexOf(a.health) - HEALTH.indexOf(b.health);

export const byPlace = (a: Placed, b: Placed) =>
  Number(a.isIdle) - Number(b.isIdle) ||
  a.order - b.order ||
  byHealth(a, b) ||
  a.waiting.since - b.waiting.since ||
  (a.id < b.id ? -1 : 1);

/**
 * One queue for each team, from workloads that are sorted `byPlace`. First come those with the fewest
 * slots, and then the longest unserved. `servedAt` says when a team or a change last got a turn.
 */
export function queuesOf<T extends Placed & SlotUser>(
  all: readonly T[],
  slots: Slots,
  servedAt: (line: string) => number,
): T[][] {
  const linesOf = (users: readonly T[], lineOf: (user: T) => string) =>
    [...groupBy(users, lineOf)]
      .sort(([a], [b]) => slots.count(a) - slots.count(b) || servedAt(a) - servedAt(b))
      .map(([, line]) => line);
  return linesOf(all, ({ team }) => team).map((ofTeam) =>
    linesOf(ofTeam, ({ line }) => line)
      .flatMap((line) => line.map((user, round) => ({ user, round })))
      .sort((a, b) => byHealth(a.user, b.user) || a.round - b.round)
      .map(({ user }) => user),
  );
}
