import type { Signal } from '../pacing/intent.js';
import type { SourceId } from '../sources/source.js';
import type { Inventory, Tracked } from './inventory.js';
import { sourceTopic } from './source-cache.js';
import { planWaves, type Candidate, type Rollout } from './waves.js';

/** Long enough for the consumers of one change to line up before the first is chosen. */
const GATHER_MS = 100;

export interface WaveOptions {
  limit: number;
  timeoutMs: number;
  /** How many lists of workloads make up the whole inventory. */
  lists: number;
}

/** Hands out turns under `--max-concurrent-rollouts`, from what the inventory shows. */
export class Scheduler {
  readonly #verdicts = new Map<Tracked, Signal>();
  readonly #listed = new Set<string>();
  #soon: NodeJS.Timeout | undefined;
  #atTimeout: NodeJS.Timeout | undefined;

  constructor(
    private readonly inventory: Inventory,
    private readonly options: WaveOptions,
    private readonly onVerdict: (tracked: Tracked) => void,
  ) {}

  /** Puts a workload in line, and says what it may do now. */
  ask(tracked: Tracked): Signal {
    const verdict = this.#verdicts.get(tracked) ?? { type: 'wait' };
    this.#verdicts.set(tracked, verdict);
    this.poke();
    return verdict;
  }

  /** A turn that was granted counts as a slot until this is called. */
  withdraw(tracked: Tracked): void {
    this.#verdicts.delete(tracked);
    this.poke();
  }

  /** Something changed that may free a slot or halt a change. */
  poke(): void {
    if (this.#verdicts.size === 0 || this.#soon) return;
    this.#soon = setTimeout(() => this.#plan(), GATHER_MS).unref();
  }

  /** No turn is given until every running rollout is known. */
  listed(list: string): void {
    this.#listed.add(list);
    this.poke();
  }

  stop(): void {
    this.#verdicts.clear();
  }

  #plan(): void {
    this.#soon = undefined;
    clearTimeout(this.#atTimeout);
    for (const tracked of this.#verdicts.keys()) {
      if (this.inventory.get(tracked.key) !== tracked) this.#verdicts.delete(tracked);
    }
    if (this.#verdicts.size === 0 || this.#listed.size < this.options.lists) return;

    const now = Date.now();
    const rollouts = [...this.inventory.all()].flatMap((each) => this.#rolloutOf(each, now) ?? []);
    const candidates = [...this.#verdicts]
      .filter(([tracked, { type }]) => type === 'go' || !(tracked.stale || tracked.settling))
      .map(([tracked, { type }]) => candidateOf(tracked, type === 'go'));
    const verdicts = planWaves(rollouts, candidates, this.options.limit);
    for (const [tracked, before] of this.#verdicts) {
      const verdict = verdicts.get(tracked.key) ?? { type: 'wait' };
      this.#verdicts.set(tracked, verdict);
      if (verdict.type !== before.type && verdict.type !== 'wait') this.onVerdict(tracked);
    }

    const running = rollouts.filter(({ state }) => state === 'running');
    if (running.length === 0) return;
    const oldest = running.reduce((least, { at }) => Math.min(least, at), Infinity);
    const ms = Math.min(oldest * 1000 + this.options.timeoutMs - now, 2 ** 30);
    this.#atTimeout = setTimeout(() => this.poke(), ms).unref();
  }

  #rolloutOf(tracked: Tracked, now: number): Rollout | undefined {
    const { key, roll, progress, workload, assessment } = tracked;
    if (!roll || progress === 'idle' || !(assessment ?? tracked.stale)) return undefined;
    const failed = progress === 'failed' || now >= roll.at * 1000 + this.options.timeoutMs;
    const known = assessment && !tracked.stale && !tracked.settling;
    return {
      key,
      name: `${workload.kind.toLowerCase()}/${workload.name}`,
      at: roll.at,
      sources: topicsOf(tracked, roll.cause),
      state: roll.completed ? 'complete' : failed ? 'failed' : 'running',
      superseded: known ? topicsOf(tracked, assessment.changed) : 'unknown',
    };
  }
}

const topicsOf = ({ workload }: Tracked, ids: SourceId[]) =>
  ids.map((id) => sourceTopic(id, workload.namespace));

function candidateOf(tracked: Tracked, granted: boolean): Candidate {
  const { key, assessment, progress, roll } = tracked;
  const unfinished = roll && !roll.completed ? 'recovering' : 'unhealthy';
  return {
    key,
    sources: topicsOf(tracked, assessment?.changed ?? []),
    since: assessment?.waiting?.since ?? 0,
    released: assessment?.waiting?.released,
    health: progress === 'idle' ? 'idle' : progress === 'complete' ? 'healthy' : unfinished,
    granted,
  };
}
