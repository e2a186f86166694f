import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { messageOf } from '../base/errors.js';
import type { Workload } from '../kinds/workload.js';
import type { Report } from '../reporting/events.js';
import type { Logger } from '../support/log.js';
import type { Metrics } from '../support/metrics.js';
import type { KubeClient } from './client/client.js';
import { hasStatus } from './client/errors.js';
import { retryRequest } from './client/retry.js';
import { resourcePath } from './client/paths.js';
import { referenceTo } from './workloads.js';

const MAX_QUEUED = 10_000;
const MAX_MESSAGE_LENGTH = 1000;
const ATTEMPTS = 6;

export const eventsPath = (namespace: string) => resourcePath('v1', 'events', namespace);

export interface StoredEvent {
  involvedObject: { uid?: string };
  reason: string;
  message: string;
  lastTimestamp: string;
}

/** The message of the latest Event at or after `since`, in Unix seconds. */
export const latestEvent = (events: StoredEvent[] | undefined, since: number) =>
  events
    ?.filter(({ lastTimestamp }) => Date.parse(lastTimestamp) >= since * 1000)
    .sort((a, b) => a.lastTimestamp.localeCompare(b.lastTimestamp))
    .at(-1)?.message;

/**
 * Logs each Event, and sends them one at a time so that they never delay the controller's writes.
 */
export class EventRecorder {
  readonly #queue = pLimit(1);

  constructor(private readonly context: { client: KubeClient; log: Logger; metrics: Metrics }) {}

  record(workload: Workload, { type, reason, message }: Report): void {
    const { kind, namespace, name } = workload;
    const { client, log, metrics } = this.context;
    log[type === 'Warning' ? 'warn' : 'info']({ kind, namespace, name, reason }, message);
    if (this.#queue.pendingCount >= MAX_QUEUED) {
      metrics.eventsDropped.inc({ cause: 'queue-full' });
      return;
    }
    const time = new Date().toISOString();
    const body = {
      metadata: {
        name: `${name.slice(0, 200).replace(/[-.]+$/, '')}.${randomBytes(8).toString('hex')}`,
      },
      involvedObject: { ...referenceTo(workload), namespace },
      source: { component: 'confighash' },
      reportingComponent: 'confighash',
      ...{ type, reason, message: message.slice(0, MAX_MESSAGE_LENGTH) },
      ...{ firstTimestamp: time, lastTimestamp: time, count: 1 },
    };
    const send = () => client.request('POST', eventsPath(namespace), { body, timeoutMs: 5000 });
    this.#queue(retryRequest, send, { retries: ATTEMPTS - 1 }).catch((error: unknown) => {
      // A conflict means that an earlier attempt was stored after all.
      if (hasStatus(error, 409)) return;
      metrics.eventsDropped.inc({ cause: 'failed' });
      log.warn({ reason, error: messageOf(error) }, 'cannot record an Event');
    });
  }

  /** Resolves once every queued Event has been sent or dropped. */
  flushed(): Promise<void> {
    return this.#queue(() => undefined);
  }
}
