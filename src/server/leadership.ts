import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { ControllerContext } from '../controller/context.js';
import { Controller } from '../controller/controller.js';
import { measure } from '../controller/gauges.js';
import { WORKLOAD_KINDS } from '../kinds/table.js';
import { EventRecorder } from '../kube/events.js';
import { publish } from '../kube/installation.js';
import { Election } from '../kube/lease.js';
import { WAIT_REASONS } from '../stamping/record.js';
import { withDeadline } from '../support/time.js';
import { VERSION } from '../support/version.js';
import type { Runtime } from './runtime.js';

const EVENT_FLUSH_MS = 3000;

/** Runs the controller whenever this replica holds the Lease. */
export class Leadership {
  #controller: Controller | undefined;

  constructor(private readonly runtime: Runtime) {
    // A counter that first appears at 1 shows no increase.
    for (const kind of WORKLOAD_KINDS) runtime.metrics.rolls.inc({ kind }, 0);
    for (const reason of WAIT_REASONS) runtime.metrics.deferrals.inc({ reason }, 0);
  }

  measure(): void {
    this.runtime.metrics.leader.set(this.#controller ? 1 : 0);
    if (this.#controller) this.#controller.measure();
    else measure(this.runtime.metrics, [], 0);
  }

  /** Resolves once the server is draining and the Lease is released. */
  async run(parts: Pick<ControllerContext, 'keys' | 'namespaces' | 'reader'>): Promise<void> {
    const { client, log, options, settings, draining } = this.runtime;
    const { namespace, namespaces, keySecret } = options;
    const context: ControllerContext = {
      ...this.runtime,
      ...parts,
      events: new EventRecorder(client, log),
      only: namespaces,
      settleMs: options.settle,
      rolloutTimeoutMs: options.rolloutTimeout,
    };
    const election = new Election({
      client,
      log,
      namespace,
      identity: `${hostname()}_${randomBytes(4).toString('hex')}`,
      durationMs: options.leaseDuration,
      annotations: publish({ ...settings, version: VERSION, keySecret, namespaces }),
    });
    await election.run(async (term) => {
      this.#controller = new Controller(context, term);
      await this.#controller.run();
      this.#controller = undefined;
    }, draining);
    await withDeadline(context.events.flushed(), EVENT_FLUSH_MS).catch(() => {
      log.warn('stopping with Events unsent');
    });
  }
}
