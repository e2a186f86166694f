import { setMaxListeners } from 'node:events';
import { messageOf } from '../base/errors.js';
import type { WorkloadObject } from '../base/objects.js';
import { servedResources, type WorkloadKind } from '../kinds/table.js';
import { Catalog } from '../kube/catalog.js';
import { hasStatus, isPermanentError, unlessAbsent } from '../kube/client/errors.js';
import { retryRequest } from '../kube/client/retry.js';
import type { EventRecorder } from '../kube/events.js';
import type { KeyStore } from '../kube/key.js';
import type { Namespaces } from '../kube/namespaces.js';
import { objectPath } from '../kube/client/paths.js';
import type { ReflectorContext } from '../kube/reflector.js';
import type { Snapshots } from '../kube/snapshots.js';
import type { SourceReader } from '../kube/sources.js';
import { WorkloadClient } from '../kube/workloads.js';
import type { Notice } from '../reporting/notice.js';
import type { Source } from '../sources/source.js';
import { limited } from '../support/limit.js';
import type { Metrics } from '../support/metrics.js';
import { withDeadline } from '../support/time.js';
import { deliver, type Cluster, type Delivery, type WriteResult } from './deliver.js';
import { Errands } from './errands.js';
import type { ControllerEvent, Effect } from './messages.js';
import { countReport } from './metrics.js';
import { Reads } from './reads.js';
import { createState, workloadId, type ControllerOptions, type Read, type State } from './state.js';
import { step } from './step.js';
import { sweepSnapshots } from './sweep.js';
import { followCluster } from './watches.js';

/** How long writes under way may finish after a term, so that the next leader finds them done. */
const FINISH_MS = 2000;
/** Longer timers overflow, and one that fires early does no harm. */
const MAX_TIMER_MS = 2 ** 30;

/** What the controller is given. */
export interface ControllerContext extends ReflectorContext, Omit<ControllerOptions, 'lists'> {
  /** The namespaces to watch; empty is the whole cluster. */
  only: readonly string[];
  keys: KeyStore;
  namespaces: Namespaces;
  reader: SourceReader;
  events: EventRecorder;
  catalog: Catalog;
  /** Undefined while notices are off. */
  notify?: (notice: Notice) => void;
  /** Undefined while pinning is off. */
  snapshots?: Snapshots;
  graceMs: number;
  metrics: Metrics;
}

/** One term as leader: feeds `step` with events, and performs its effects. It starts from nothing. */
export class Runner {
  readonly state: State;
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #writes = new Set<Promise<void>>();
  readonly #reads: Reads;
  readonly #errands: Errands;
  readonly #lists = limited(4);
  readonly #finished = new AbortController();
  readonly #workloads: WorkloadClient;

  constructor(
    private readonly context: ControllerContext,
    private readonly term: AbortSignal,
  ) {
    const { settings, settleMs, only, keys, client } = context;
    const lists = servedResources(settings).length * Math.max(only.length, 1);
    this.state = createState(
      { settings, settleMs, lists, announces: context.notify !== undefined },
      keys.current,
    );
    setMaxListeners(0, this.#finished.signal);
    const answer = (read: Read, value: Source | null | string[] | undefined) =>
      this.#send({ type: 'read', read, value });
    this.#reads = new Reads(context, term, answer, (...failure) => this.#failed(...failure));
    this.#errands = new Errands(context, term, (...failure) => this.#failed(...failure));
    this.#workloads = new WorkloadClient(client, context.catalog, this.#finished.signal);
  }

  /** Resolves when the term has ended. */
  async run(): Promise<void> {
    const { context, term } = this;
    const { snapshots } = context;
    await Promise.all([
      followCluster(context, this.state, this.#send, term),
      snapshots && sweepSnapshots({ ...context, snapshots }, term),
    ]);
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await withDeadline(Promise.all(this.#writes), FINISH_MS).catch(() => this.#finished.abort());
  }

  readonly #send = (event: ControllerEvent): void => {
    if (this.term.aborted) return;
    for (const effect of step(this.state, event, Date.now())) this.#perform(effect);
  };

  #perform(effect: Effect): void {
    switch (effect.type) {
      case 'read':
        void this.#reads.perform(effect.reads, effect.key);
        return;
      case 'list':
        void this.#list(effect.namespace);
        return;
      case 'write': {
        const write = this.#write(effect.delivery).then((result) => {
          this.#writes.delete(write);
          this.#send({ type: 'written', tracked: effect.tracked, result });
        });
        this.#writes.add(write);
        return;
      }
      case 'timer':
        this.#setTimer(effect.id, effect.at);
        return;
      case 'notify':
        this.context.notify?.(effect.notice);
        return;
      case 'report':
        countReport(this.context.metrics, effect.workload, effect.report);
        if (!effect.report.isQuiet) this.context.events.record(effect.workload, effect.report);
        return;
      default:
        void this.#errands.perform(effect).then(this.#send);
    }
  }

  #setTimer(id: string, at: number | undefined): void {
    clearTimeout(this.#timers.get(id));
    this.#timers.delete(id);
    if (at === undefined) return;
    const fire = () => {
      this.#timers.delete(id);
      this.#send({ type: 'timer', id });
    };
    this.#timers.set(id, setTimeout(fire, Math.min(Math.max(at - Date.now(), 0), MAX_TIMER_MS)));
  }

  /** If this fails, the list of the whole cluster brings the same workloads later. */
  async #list(namespace: string): Promise<void> {
    const list = async (kind: WorkloadKind) => {
      for await (const { items } of this.context.client.pages<WorkloadObject>(
        objectPath(kind, namespace),
        { signal: this.term },
      )) {
        for (const item of items)
          this.#send({
            type: 'workload',
            workload: this.context.catalog.describe(kind, item),
            isEarly: true,
          });
      }
    };
    await this.#lists(() =>
      Promise.all(this.context.catalog.kinds.map((kind) => list(kind).catch(unlessAbsent))),
    ).catch((error: unknown) => this.#failed({ namespace }, error));
  }

  async #write(delivery: Delivery): Promise<WriteResult> {
    const { keys, namespaces, reader } = this.context;
    const workloads = this.#workloads;
    const cluster: Cluster = {
      patch: (...request) => workloads.patch(...request),
      annotate: (...request) => workloads.annotate(...request),
      async facts(update) {
        await keys.refresh();
        const key = keys.current;
        const namespace = await namespaces.fresh(update.incoming.namespace);
        return (
          namespace && {
            key,
            namespace,
            sources: await reader.readFor(update, key),
            now: Date.now(),
          }
        );
      },
    };
    const { incoming } = delivery.update;
    try {
      return await deliver(cluster, delivery);
    } catch (error) {
      if (hasStatus(error, 404) && error.reason === 'NotFound') return { type: 'gone' };
      this.#failed({ workload: workloadId(incoming) }, error);
      const isTurn =
        delivery.facts.intent.config !== undefined && delivery.decision.outcome === 'rolled';
      // A write that failed may still have been stored, so its turn is kept until that is known.
      const current = isTurn
        ? retryRequest(() => workloads.get(incoming), { signal: this.term })
        : undefined;
      return {
        type: 'failed',
        workload: await current?.catch(() => undefined),
        error: messageOf(error),
        isRefused: isPermanentError(error) && !hasStatus(error, 409),
      };
    }
  }

  #failed(subject: object, error: unknown): void {
    if (this.term.aborted) return;
    this.context.metrics.reconcileErrors.inc();
    this.context.log.warn({ ...subject, error: messageOf(error) }, 'failed; will retry');
  }
}
