import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Strings } from '../base/objects.js';
import { OBSERVED, withInterval } from '../changes/coverage.js';
import { measure } from '../controller/runner/metrics.js';
import type { ControllerContext } from '../controller/runner/context.js';
import { Runner } from '../controller/runner/runner.js';
import { measureTrouble } from '../controller/runner/trouble.js';
import { EventRecorder } from '../kube/events.js';
import { settingsAnnotation } from '../kube/installation.js';
import { LeaderElector } from '../kube/lease.js';
import { withDeadline } from '../support/time.js';
import { VERSION } from '../support/version.js';
import { Notifier } from './notifier.js';
import type { Runtime } from './runtime.js';
import { TeamNotifier } from './team-notifier.js';

const EVENT_FLUSH_MS = 3000;

export type LeaderParts = Pick<ControllerContext, 'keys' | 'namespaces' | 'reader' | 'snapshots'>;

/** Runs the controller whenever this replica holds the Lease. */
export class Leadership {
  #runner: Runner | undefined;
  /** When this term had caught up, in Unix seconds. */
  #observingSince: number | undefined;
  readonly #notifier: Notifier | undefined;

  constructor(private readonly runtime: Runtime) {
    const { notifyUrlFile, notifyFormat } = runtime.options;
    if (notifyUrlFile) this.#notifier = new Notifier(runtime, notifyUrlFile, notifyFormat);
  }

  measure(): void {
    const { metrics, catalog, options } = this.runtime;
    measure(metrics, this.#runner?.controller, catalog.kinds);
    if (options.namespaceMetrics)
      measureTrouble(metrics, this.#runner?.controller, Date.now() / 1000);
  }

  /** An observer notes on the Lease how long it has been watching, so that a report can tell the gaps. */
  #coverage(old: Strings): Strings {
    const controller = this.#runner?.controller;
    if (!this.runtime.options.observe || !controller) return {};
    if (this.#observingSince === undefined && !controller.hasCaughtUp) return {};
    const now = Math.floor(Date.now() / 1000);
    return { [OBSERVED]: withInterval(old[OBSERVED], [(this.#observingSince ??= now), now]) };
  }

  /** Resolves once the server is draining and the Lease is released. */
  async run(parts: LeaderParts): Promise<void> {
    const { client, log, options, settings, draining } = this.runtime;
    const { namespace, namespaces, keySecret } = options;
    const changesRetention = options.changes ? options.changesRetention : undefined;
    const teams = new TeamNotifier(this.runtime);
    const context: ControllerContext = {
      ...this.runtime,
      ...parts,
      events: new EventRecorder(this.runtime),
      notify: this.#notifier?.notify,
      notifyTeam: teams.notify,
      notifyHosts: options.notifyHosts,
      only: namespaces,
      settleMs: options.settle,
      snapshotGraceMs: options.snapshotGrace,
      changesRetentionMs: options.changesRetention,
    };
    const published = settingsAnnotation({
      ...settings,
      version: VERSION,
      keySecret,
      namespaces,
      changesRetention,
    });
    const elector = new LeaderElector({
      client,
      log,
      namespace,
      identity: `${hostname()}_${randomBytes(4).toString('hex')}`,
      durationMs: options.leaseDuration,
      annotations: (old) => ({ ...published, ...this.#coverage(old) }),
    });
    await elector.run(async (term, since) => {
      this.#runner = new Runner(context, term);
      await this.#runner.run(since);
      this.#runner = this.#observingSince = undefined;
    }, draining);
    await withDeadline(
      Promise.all([context.events.flushed(), this.#notifier?.flushed(), teams.flushed()]),
      EVENT_FLUSH_MS,
    ).catch(() => {
      log.warn('stopping with Events or notices unsent');
    });
  }
}
