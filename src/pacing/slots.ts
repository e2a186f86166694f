// Who may start a rollout, as far as the limits go. `--max-concurrent-rollouts` counts over the whole
// cluster. A policy's `maxConcurrentRollouts` counts over that policy's workloads in one namespace,
// and for its `fleetSources` over all its namespaces.

/** The workloads that share a policy's limit. */
export interface Pool {
  /** Such as `shop ConfigPolicy/api`. */
  id: string;
  limit: number;
  /** It spans namespaces. */
  isShared?: boolean;
}

/** A workload that has a slot, or wants one. */
export interface SlotUser {
  id: string;
  namespace: string;
  /** Its namespace, or the fleet whose change it rolls for. */
  team: string;
  /** Its team and the source that it rolls for. */
  line: string;
  pools: Pool[];
  /** It has had its slot for longer than `--rollout-timeout`, and now counts only in its own namespace. */
  isOverdue?: boolean;
}

export class Slots {
  /** By the id of each user, the names that it is counted under. */
  readonly #users = new Map<string, string[]>();
  /** How many users each pool, each team, each line and the whole cluster have. */
  readonly #counts = new Map<string, number>();

  /** A `limit` of 0 is none. */
  constructor(private readonly limit: number) {}

  has(id: string): boolean {
    return this.#users.has(id);
  }

  count(name: string): number {
    return this.#counts.get(name) ?? 0;
  }

  take(user: SlotUser): void {
    // An overdue rollout that starts again keeps its age.
    if (this.has(user.id)) return;
    const pools = this.#poolsOf(user).map((pool) =>
      pool.isShared && user.isOverdue ? overdueIn(pool, user) : pool.id,
    );
    const names = [user.team, user.line, ...pools];
    this.#users.set(user.id, names);
    for (const name of names) this.#counts.set(name, this.count(name) + 1);
  }

  isFreeFor(user: SlotUser): boolean {
    const own = this.#users.get(user.id) ?? [];
    const others = (name: string) => this.count(name) - Number(own.includes(name));
    return this.#poolsOf(user).every(
      (pool) => pool.limit === 0 || others(pool.id) + others(overdueIn(pool, user)) < pool.limit,
    );
  }

  #poolsOf({ pools }: SlotUser): Pool[] {
    return [{ id: 'the cluster', limit: this.limit, isShared: true }, ...pools];
  }
}

const overdueIn = ({ id }: Pool, { namespace }: SlotUser) => `${id} overdue in ${namespace}`;
