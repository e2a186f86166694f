import type { Settings } from '../base/settings.js';
import { Catalog } from '../kube/catalog.js';
import type { KeyStore } from '../kube/key.js';
import type { Namespaces } from '../kube/namespaces.js';
import type { Snapshots } from '../kube/snapshots.js';
import type { SourceReader } from '../kube/sources.js';
import type { Logger } from '../support/log.js';
import type { Metrics } from '../support/metrics.js';

export interface AdmissionContext {
  settings: Settings;
  catalog: Catalog;
  keys: Pick<KeyStore, 'current' | 'refresh'>;
  namespaces: Pick<Namespaces, 'cached' | 'fresh'>;
  reader: Pick<SourceReader, 'readFor'>;
  /** Undefined while pinning is off. */
  snapshots?: Pick<Snapshots, 'provide' | 'orphanedRefusal'>;
  log: Logger;
  metrics: Metrics;
}
