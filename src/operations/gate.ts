import pMap from 'p-map';
import { UserError } from '../base/errors.js';
import { nameOf, type Kind } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import type { Judged } from '../reporting/arrival.js';
import type { Verdict } from '../reporting/verdict.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { Arrivals, PARALLEL } from './arrivals.js';
import type { KubeClient } from '../kube/client/client.js';
import { Inspector } from './inspector.js';
import { PodReader } from '../kube/pods.js';
import { findReaders } from './readers.js';
import { checkedVerdict } from './verdicts.js';

export interface Target {
  kind: Kind;
  namespace: string;
  name: string;
}

/** How a workload or a reader stands. `source` is the target by way of which it was found. */
export type Gated = Judged & { source?: string };

/** Above this many workloads, one list of their namespace's pods costs less than a list for each. */
const MAX_SELECTORS = 8;

/** What `confighash wait` waits for. */
export class Gate {
  readonly #pods: PodReader;
  /** The verdicts that hold nothing up, by the workload's uid and version. */
  readonly #settled = new Map<string, Verdict>();

  constructor(
    private readonly client: KubeClient,
    private readonly targets: Target[],
    private readonly options: { confighashNamespace?: string; watchedOnly?: boolean },
  ) {
    this.#pods = new PodReader(client);
  }

  /** If all is done, that was seen with no verdict from an earlier look. */
  async look(): Promise<Gated[]> {
    const isFresh = this.#settled.size === 0;
    const all = await this.#look();
    if (isFresh || all.some(({ outlook }) => outlook !== 'done')) return all;
    this.#settled.clear();
    return this.#look();
  }

  async #look(): Promise<Gated[]> {
    const { watchedOnly } = this.options;
    const inspector = await Inspector.open(this.client, this.options.confighashNamespace);
    const arrivals = new Arrivals(inspector, this.#pods, this.#verdict);
    const named = this.targets.flatMap(({ kind, ...rest }) =>
      isWorkloadKind(kind) ? { kind, ...rest } : [],
    );
    const subjects = await pMap(named, (address) => inspector.workload(address), PARALLEL);
    const assessed = await arrivals.assess(
      subjects.map(({ update, selector }) => ({
        update,
        selector: named.length > MAX_SELECTORS ? undefined : selector,
      })),
    );
    const all: Gated[] = await arrivals.ofWorkloads(
      assessed.filter(({ verdict }) => verdict.watched ?? !watchedOnly),
    );
    let hasPods = all.every(({ arrival }) => arrival.podsFrom === 'pods');
    for (const { kind, ...rest } of this.targets) {
      if (isWorkloadKind(kind)) continue;
      const found = await findReaders(arrivals, { kind, ...rest }, { watchedOnly });
      all.push(
        ...found.readers.map((reader) => ({ ...reader, source: nameOf({ kind, ...rest }) })),
      );
      hasPods &&= found.hasPods;
    }
    if (!hasPods) throw new UserError('cannot tell, since pods may not be listed');
    return all;
  }

  readonly #verdict = async (inspector: Inspector, update: WorkloadUpdate): Promise<Verdict> => {
    const id = `${update.incoming.uid} ${update.incoming.resourceVersion}`;
    const verdict = this.#settled.get(id) ?? (await checkedVerdict(inspector, update));
    if (verdict.owed.length === 0 && verdict.rollout === 'complete') this.#settled.set(id, verdict);
    return verdict;
  };
}
