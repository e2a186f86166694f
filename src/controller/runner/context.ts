import type { Catalog } from '../../kube/catalog.js';
import type { EventRecorder } from '../../kube/events.js';
import type { KeyStore } from '../../kube/key.js';
import type { Namespaces } from '../../kube/namespaces.js';
import type { ReflectorContext } from '../../kube/reflector.js';
import type { Snapshots } from '../../kube/snapshots.js';
import type { SourceReader } from '../../kube/sources.js';
import type { Notice, TeamChannel } from '../../reporting/notice.js';
import type { Metrics } from '../../support/metrics.js';
import type { ControllerOptions } from '../host.js';
import type { ControllerEvent } from '../messages.js';

/** What the server gives its controller. */
export interface ControllerContext
  extends ReflectorContext, Omit<ControllerOptions, 'lists' | 'notifies'> {
  /** The namespaces to watch; empty is the whole cluster. */
  only: readonly string[];
  keys: KeyStore;
  namespaces: Namespaces;
  reader: SourceReader;
  events: EventRecorder;
  catalog: Catalog;
  metrics: Metrics;
  /** Undefined without `--notify-url-file`. */
  notify?: (notice: Notice) => void;
  notifyTeam?: (notice: Notice, channel: TeamChannel) => void;
  notifyHosts: readonly string[];
  /** Undefined while pinning is off. */
  snapshots?: Snapshots;
}

/** The same during one term as leader. */
export interface RunnerContext extends ControllerContext {
  /** Aborts when the term ends. */
  term: AbortSignal;
  send: (event: ControllerEvent) => void;
  /** Logs and counts a failure. */
  onError: (subject: object, error: unknown) => void;
}
