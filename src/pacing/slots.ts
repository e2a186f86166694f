// Who may start a rollout, as far as the limits go. `--max-concurrent-rollouts` counts over the whole
// cluster, and a policy's `maxConcurrentRollouts` over that policy's workloads in one namespace.
import { groupBy } from '../base/group.js';

/** The workloads that share a policy's limit. */
export interface Pool {
  /** Such as `shop ConfigPolicy/api`. */
  id: string;
  limit: number;
}

/** A workload that has a slot, or wants one. */
export interface SlotUser {
  id: string;
  namespace: string;
  pool?: Pool;
  /** It has had its slot for longer than `--rollout-timeout`, and now counts only in its own namespace. */
  isOverdue?: boolean;
}

export class Slots {
  readonly #users = new Map<string, SlotUser>();
  /** How many users each pool, each namespace and the whole cluster have. */
  readonly #counts = new Map<string, number>();

  /** A `limit` of 0 is none. */
  constructor(private readonly limit: number) {}

  has(id: string): boolean {
    return this.#users.has(id);
  }

  take(user: SlotUser): void {
    const held = this.#users.get(user.id);
    // An overdue rollout that starts again keeps its age.
    if (held) return;
    this.#users.set(user.id, user);
    const shared = user.isOverdue ? overdueIn(user) : CLUSTER;
    for (const name of [shared, user.namespace, user.pool?.id ?? []].flat())
      this.#counts.set(name, this.#count(name) + 1);
  }

  isFreeFor(user: SlotUser): boolean {
    const { id, pool } = user;
    const own = Number(this.has(id));
    const inCluster = this.#count(CLUSTER) + this.#count(overdueIn(user)) - own;
    if (this.limit > 0 && inCluster >= this.limit) return false;
    return !pool || this.#count(pool.id) - own < pool.limit;
  }

  /** One queue for each namespace. First are those with the fewest slots, and then the longest unserved. */
  queues<T extends SlotUser>(users: readonly T[], servedAt: (namespace: string) => number): T[][] {
    return [...groupBy(users, ({ namespace }) => namespace)]
      .sort(([a], [b]) => this.#count(a) - this.#count(b) || servedAt(a) - servedAt(b))
      .map(([, queue]) => queue);
  }

  #count(name: string): number {
    return this.#counts.get(name) ?? 0;
  }
}

const CLUSTER = '';
const overdueIn = ({ namespace }: SlotUser) => `${namespace} overdue`;
