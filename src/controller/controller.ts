import { messageOf } from '../base/errors.js';
import { WORKLOAD_KINDS, type WorkloadKind } from '../kinds/table.js';
import { objectPath } from '../kube/paths.js';
import { reflect, type WatchHandler } from '../kube/reflector.js';
import { SOURCE_KINDS } from '../sources/kinds.js';
import { announce } from './announce.js';
import type { ControllerContext } from './context.js';
import { measure } from './gauges.js';
import { Inventory, keyOf, type Tracked } from './inventory.js';
import type { LiveWorkload } from './progress.js';
import { WorkQueue } from './queue.js';
import { reconcile, type Parts } from './reconcile.js';
import { Scheduler } from './scheduler.js';
import { extend } from './settle.js';
import { SourceCache } from './source-cache.js';

const CONCURRENCY = 16;

/** One term as leader: turns watch events into looks at workloads. It starts from nothing. */
export class Controller {
  readonly #parts: Parts;

  constructor(
    private readonly context: ControllerContext,
    private readonly term: AbortSignal,
  ) {
    const inventory = new Inventory((topic) => cache.forget(topic));
    const cache: SourceCache = new SourceCache(context.reader, (topic) => {
      for (const tracked of inventory.consumersOf(topic)) this.#sourceChanged(tracked);
    });
    const queue = new WorkQueue(
      (key) => this.#work(key),
      (key, error) => this.#failed(key, error),
      CONCURRENCY,
      term,
    );
    const scheduler = new Scheduler(
      inventory,
      {
        limit: context.settings.maxConcurrentRollouts,
        timeoutMs: context.rolloutTimeoutMs,
        lists: WORKLOAD_KINDS.length * Math.max(context.only.length, 1),
      },
      ({ key }) => queue.add(key, { urgent: true }),
    );
    this.#parts = { inventory, cache, queue, scheduler };
  }

  measure(): void {
    measure(this.context.metrics, this.#parts.inventory.all(), this.#parts.queue.depth);
  }

  /** Resolves when the term has ended. */
  async run(): Promise<void> {
    const { keys, namespaces, only, settings } = this.context;
    const { inventory, cache, scheduler } = this.#parts;
    keys.onChange(() => {
      cache.forgetAll();
      for (const tracked of inventory.all()) {
        tracked.baseline = undefined;
        this.#touch(tracked);
      }
    }, this.term);
    namespaces.onChange((name) => {
      for (const each of inventory.all()) if (each.workload.namespace === name) this.#touch(each);
    }, this.term);

    const shared = settings.sharedNamespaces.filter((name) => !only.includes(name));
    await Promise.all(
      only.length === 0
        ? [this.#follow(undefined, WORKLOAD_KINDS)]
        : [
            ...only.map((name) => this.#follow(name, WORKLOAD_KINDS)),
            ...shared.map((name) => this.#follow(name, [])),
          ],
    );
    scheduler.stop();
  }

  /** Sources are watched before any is read, which spares the first list all but one page. */
  async #follow(scope: string | undefined, kinds: readonly WorkloadKind[]): Promise<void> {
    const { context, term } = this;
    const watches: Promise<void>[] = [];
    const listed = SOURCE_KINDS.map(
      (kind) =>
        new Promise<void>((resolve) => {
          const target = { path: objectPath(kind, scope), metadataOnly: true };
          const handler = this.#parts.cache.handler(kind, scope, resolve);
          watches.push(reflect(context, target, handler, term).then(resolve));
        }),
    );
    await Promise.all(listed);
    for (const kind of kinds) {
      const handler = this.#workloadHandler(kind, scope);
      watches.push(reflect(context, { path: objectPath(kind, scope) }, handler, term));
    }
    await Promise.all(watches);
  }

  #workloadHandler(kind: WorkloadKind, scope: string | undefined): WatchHandler<LiveWorkload> {
    const { inventory, cache, scheduler } = this.#parts;
    const update = (object: LiveWorkload) => {
      const { tracked, before, changed } = inventory.observe(kind, object);
      if (before && changed) announce(this.context, cache, tracked, before);
      if (changed) this.#touch(tracked);
      scheduler.poke();
    };
    const remove = (key: string) => {
      inventory.remove(key);
      scheduler.poke();
    };
    return {
      update,
      remove: (object) => remove(keyOf(kind, object)),
      async replace(items) {
        const prefix = scope === undefined ? `${kind}/` : `${kind}/${scope}/`;
        const known = [...inventory.all()].map(({ key }) => key);
        const gone = new Set(known.filter((key) => key.startsWith(prefix)));
        for await (const object of items) {
          gone.delete(keyOf(kind, object));
          update(object);
        }
        gone.forEach(remove);
        scheduler.listed(prefix);
      },
    };
  }

  #touch(tracked: Tracked): void {
    tracked.stale = true;
    this.#parts.queue.add(tracked.key);
  }

  #sourceChanged(tracked: Tracked): void {
    tracked.burst = extend(tracked.burst, performance.now());
    // While it settles, further changes cost no reads.
    if (!tracked.settling) this.#touch(tracked);
  }

  async #work(key: string): Promise<void> {
    const tracked = this.#parts.inventory.get(key);
    if (tracked) await reconcile(this.context, this.#parts, tracked, this.term);
  }

  #failed(key: string, error: unknown): void {
    this.context.metrics.reconcileErrors.inc();
    this.context.log.warn({ workload: key, error: messageOf(error) }, 'failed; will retry');
    const tracked = this.#parts.inventory.get(key);
    if (!tracked) return;
    // Its turn goes to another, and no one waits for news of it.
    tracked.stale = false;
    this.#parts.scheduler.withdraw(tracked);
  }
}
