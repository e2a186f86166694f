import type { Settings } from '../base/settings.js';
import type { NotifyFormat } from '../policy/spec.js';

/** The flags of `confighash serve`. Durations are in milliseconds. */
export interface ServeOptions extends Settings {
  kubeconfig?: string;
  namespace: string;
  namespaces: string[];
  keySecret: string;
  host: string;
  port: number;
  metricsPort: number;
  settle: number;
  snapshotGrace: number;
  leaseDuration: number;
  watchTimeout: number;
  shutdownDelay: number;
  logLevel: string;
  apiPort: number;
  disableApi: boolean;
  apiAudiences: string[];
  tlsCertFile?: string;
  tlsKeyFile?: string;
  tlsManagedSecret?: string;
  tlsDnsNames: string[];
  tlsDuration: number;
  webhookConfiguration: string;
  clientCaFile?: string;
  notifyUrlFile?: string;
  notifyFormat: NotifyFormat;
  notifyHosts: string[];
  namespaceMetrics: boolean;
}
