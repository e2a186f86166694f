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
  changesRetention: number;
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

/** What `--observe` overrides: the webhook, the hash API, and all that needs a real rollout. */
const OBSERVING = {
  changes: true,
  disableApi: true,
  adopt: 'record',
  maxConcurrentRollouts: 0,
  pinning: [],
  evict: false,
  cronjobs: false,
  csi: false,
  notifyUrlFile: undefined,
  namespaceMetrics: false,
} satisfies Partial<ServeOptions>;

export const effectiveOptions = (options: ServeOptions): ServeOptions =>
  options.observe ? { ...options, ...OBSERVING } : options;
