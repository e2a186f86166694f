import { setMaxListeners } from 'node:events';
import { messageOf } from '../../base/errors.js';
import { servedResources } from '../../kinds/table.js';
import { WorkloadClient } from '../../kube/workloads.js';
import { withDeadline } from '../../support/time.js';
import { Controller } from '../controller.js';
import { timerKey, type ControllerEvent, type Effect, type Timer } from '../messages.js';
import { performForLog } from './changes.js';
import type { ControllerContext, RunnerContext } from './context.js';
import { countReport } from './metrics.js';
import { Reads } from './reads.js';
import { TaskRunner } from './tasks.js';
import { followCluster } from './watches.js';
import { performWrite } from './writes.js';

/** How long writes under way may finish after a term, so that the next leader finds them done. */
const FINISH_MS = 2000;
/** Longer timers overflow, and one that fires early does no harm. */
const MAX_TIMER_MS = 2 ** 30;

/** One term as leader: feeds a new controller with events, and performs its effects. */
export class Runner {
  readonly controller: Controller;
  readonly #context: RunnerContext;
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #writes = new Set<Promise<void>>();
  readonly #finished = new AbortController();
  readonly #reads: Reads;
  readonly #tasks: TaskRunner;
  readonly #workloads: WorkloadClient;

  constructor(context: ControllerContext, term: AbortSignal) {
    const { settings, settleMs, snapshotGraceMs, changesRetentionMs, only, keys, metrics, log } =
      context;
    const lists = servedResources(settings).length * Math.max(only.length, 1);
    const notifies = context.notify !== undefined;
    const options = { settings, settleMs, snapshotGraceMs, changesRetentionMs, lists, notifies };
    this.controller = new Controller(options, keys.current);
    const onError = (subject: object, error: unknown) => {
      if (term.aborted) return;
      metrics.reconcileErrors.inc();
      log.warn({ ...subject, error: messageOf(error) }, 'failed; will retry');
    };
    this.#context = { ...context, term, send: (event) => this.#send(event), onError };
    this.#reads = new Reads(this.#context, this.controller.cluster.sources);
    this.#tasks = new TaskRunner(this.#context);
    setMaxListeners(0, this.#finished.signal);
    this.#workloads = new WorkloadClient(context.client, context.catalog, this.#finished.signal);
  }

  /** Resolves when the term has ended. `since` is the resourceVersion of the last leader's Lease. */
  async run(since: string | undefined): Promise<void> {
    await followCluster(this.#context, this.controller.cluster.sources, since);
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await withDeadline(Promise.all(this.#writes), FINISH_MS).catch(() => this.#finished.abort());
  }

  /** The webhook shares this process, so no error may escape from here. */
  #send(event: ControllerEvent): void {
    const { term, onError } = this.#context;
    if (term.aborted) return;
    for (const effect of this.controller.step(event, Date.now()))
      this.#perform(effect).catch((error: unknown) => onError({ effect: effect.type }, error));
  }

  async #perform(effect: Effect): Promise<void> {
    const { metrics, events, notify, notifyTeam, onError } = this.#context;
    switch (effect.type) {
      case 'timer':
        this.#setTimer(effect.timer, effect.at);
        return;
      case 'read':
        return this.#reads.readSources(effect);
      case 'list':
        return this.#reads.listWorkloads(effect.namespace);
      case 'write': {
        const workload = effect.evaluation.update.incoming;
        const write = performWrite(this.#context, this.#workloads, effect.evaluation).then(
          (result) => {
            this.#writes.delete(write);
            this.#send({ type: 'written', workload, result });
          },
        );
        this.#writes.add(write);
        return write;
      }
      case 'report':
        countReport(metrics, effect.workload, effect.report);
        if (!effect.report.isQuiet) events.record(effect.workload, effect.report);
        return;
      case 'notify':
        if (effect.channel) notifyTeam?.(effect.notice, effect.channel);
        else notify?.(effect.notice);
        return;
      case 'write-policy-status':
        return this.#tasks.writePolicyStatus(effect.scope);
      case 'list-changes':
      case 'write-change':
      case 'delete-change':
        this.#send(await performForLog(this.#context, effect));
        return;
      case 'error':
        onError({ job: effect.job }, effect.message);
        return;
      case 'sweep':
        return this.#tasks.sweep();
      case 'delete-snapshot':
      case 'adopt-snapshot':
        return this.#tasks.tidy(effect);
      default:
        this.#send(await this.#tasks.perform(effect));
    }
  }

  #setTimer(timer: Timer, at: number | undefined): void {
    const key = timerKey(timer);
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    if (at === undefined) return;
    const fire = () => {
      this.#timers.delete(key);
      this.#send({ type: 'timer', timer });
    };
    this.#timers.set(key, setTimeout(fire, Math.min(Math.max(at - Date.now(), 0), MAX_TIMER_MS)));
  }
}
