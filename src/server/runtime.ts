import { settingsFrom, type Settings } from '../base/settings.js';
import { Catalog } from '../kube/catalog.js';
import { KubeClient } from '../kube/client/client.js';
import { loadInCluster, loadKubeconfig, type KubeConfig } from '../kube/auth/kubeconfig.js';
import type { ReflectorContext } from '../kube/reflector.js';
import { createLogger } from '../support/log.js';
import { createMetrics, type Metrics } from '../support/metrics.js';
import type { ServeOptions } from './options.js';

/** The options, clients and signals that all parts of the server share. */
export interface Runtime extends ReflectorContext {
  options: ServeOptions;
  settings: Settings;
  catalog: Catalog;
  kubeconfig: KubeConfig;
  metrics: Metrics;
  /** Aborts on SIGTERM. The ports go on serving until `stopped`. */
  draining: AbortSignal;
  stopped: AbortSignal;
}

export function createRuntime(
  options: ServeOptions,
  signals: Pick<Runtime, 'draining' | 'stopped'>,
): Runtime {
  // Never fall back on `~/.kube/config`: a server started by hand must not act on a cluster by
  // accident.
  const kubeconfig = options.kubeconfig
    ? loadKubeconfig({ kubeconfig: options.kubeconfig })
    : loadInCluster('pass --kubeconfig');
  const [metrics, settings, client] = [
    createMetrics(),
    settingsFrom(options),
    new KubeClient(kubeconfig),
  ];
  return {
    ...signals,
    options,
    settings,
    catalog: new Catalog(client, settings),
    kubeconfig,
    client,
    log: createLogger(options.logLevel),
    metrics,
    watchTimeoutMs: options.watchTimeout,
    health: {
      progressed: (watch) => metrics.watchProgress.setToCurrentTime({ watch }),
      failed: (watch) => metrics.watchErrors.inc({ watch }),
      stopped: (watch) => metrics.watchProgress.remove({ watch }),
    },
  };
}
