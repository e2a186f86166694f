import { randomBytes } from 'node:crypto';
import { messageOf } from '../base/errors.js';
import { WORKLOAD_TABLE } from '../kinds/table.js';
import type { Workload, WorkloadAddress } from '../kinds/workload.js';
import type { Report } from '../reporting/events.js';
import type { Logger } from '../support/log.js';
import { backoff, sleep } from '../support/time.js';
import { hasStatus, isRefusal, type KubeClient } from './client.js';
import { resourcePath } from './paths.js';

const MAX_QUEUED = 10_000;
const MAX_MESSAGE_LENGTH = 1000;
const ATTEMPTS = 6;

type QueuedEvent = Report & { workload: WorkloadAddress & { uid: string }; time: string };

export const eventsPath = (namespace: string) => resourcePath('v1', 'events', namespace);

/** Sends Events one at a time, so that they never crowd out the writes that they report. */
export class EventRecorder {
  readonly #queue: QueuedEvent[] = [];
  #sending: Promise<void> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly log: Logger,
  ) {}

  record({ kind, namespace, name, uid }: Workload, event: Report): void {
    const level = event.type === 'Warning' ? 'warn' : 'info';
    this.log[level]({ kind, namespace, name, reason: event.reason }, event.message);
    if (this.#queue.length >= MAX_QUEUED) return;
    this.#queue.push({
      ...event,
      workload: { kind, namespace, name, uid },
      time: new Date().toISOString(),
    });
    this.#sending ??= this.#drain();
  }

  /** Resolves when all that is queued has been sent or given up. */
  async flushed(): Promise<void> {
    await this.#sending;
  }

  async #drain(): Promise<void> {
    for (let event; (event = this.#queue.shift());) await this.#send(event);
    this.#sending = undefined;
  }

  async #send({ workload, type, reason, message, time }: QueuedEvent) {
    const prefix = workload.name.slice(0, 200).replace(/[-.]+$/, '');
    const body = {
      metadata: { name: `${prefix}.${randomBytes(8).toString('hex')}` },
      involvedObject: { apiVersion: WORKLOAD_TABLE[workload.kind].apiVersion, ...workload },
      source: { component: 'confighash' },
      reportingComponent: 'confighash',
      type,
      reason,
      message: message.slice(0, MAX_MESSAGE_LENGTH),
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    for (let attempt = 1; ; attempt++) {
      try {
        await this.client.request('POST', eventsPath(workload.namespace), {
          body,
          timeoutMs: 5000,
        });
        return;
      } catch (error) {
        if (hasStatus(error, 409)) return;
        if (isRefusal(error) || attempt === ATTEMPTS) {
          this.log.warn({ reason, error: messageOf(error) }, 'cannot record an Event');
          return;
        }
        await sleep(backoff(attempt, 5000));
      }
    }
  }
}
