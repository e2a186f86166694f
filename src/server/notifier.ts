import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { messageOf, UserError } from '../base/errors.js';
import { parseNotifyUrl } from '../kube/channel.js';
import { requestOutside } from '../kube/client/outside.js';
import type { NotifyFormat } from '../policy/spec.js';
import { formatNotice, type Notice } from '../reporting/notice.js';
import { readNamed } from '../support/files.js';
import { retry } from '../support/retry.js';
import { sleep } from '../support/time.js';
import type { Runtime } from './runtime.js';

const MAX_QUEUED = 100;
const ATTEMPTS = 5;
const TIMEOUT_MS = 10_000;
/** Slack and Google Chat take about one message a second. */
const GAP_MS = 1000;
const MAX_RETRY_AFTER_MS = 60_000;

/** The receiver responded with a status other than 2xx. */
class ReceiverError extends Error {
  constructor(
    readonly status: number,
    readonly retryAfterMs: number,
  ) {
    super(`HTTP ${status}`);
  }
}

/** The URL may not be used, and trying again would not help. */
export class UnusableUrl extends Error {}

type Context = Pick<Runtime, 'log' | 'metrics' | 'stopped'>;

export interface Destination {
  format: NotifyFormat;
  /** Asked at each attempt, so that a new URL needs no restart. */
  url: () => URL | Promise<URL>;
  /** The team's, for the log. */
  namespace?: string;
}

/** Posts notices one at a time. A URL is a credential, so no log or error may contain it. */
export class NoticeQueue {
  readonly #queue = pLimit(1);

  constructor(private readonly context: Context) {}

  get isEmpty(): boolean {
    return this.#queue.activeCount + this.#queue.pendingCount === 0;
  }

  /** Resolves once the notice has been sent, has failed or was dropped. */
  async add(notice: Notice, destination: Destination): Promise<void> {
    if (this.#queue.pendingCount >= MAX_QUEUED)
      this.context.metrics.notifications.inc({ outcome: 'dropped' });
    else await this.#queue(() => this.#deliver(notice, destination));
  }

  /** Resolves once every queued notice has been sent or has failed. */
  flushed(): Promise<void> {
    return this.#queue(() => undefined);
  }

  async #deliver(notice: Notice, { format, url, namespace }: Destination): Promise<void> {
    const { log, metrics, stopped } = this.context;
    const request = formatNotice(notice, format, { id: randomUUID(), now: Date.now() });
    try {
      await retry(async () => post(await url(), request), {
        retries: ATTEMPTS - 1,
        minTimeout: 800,
        signal: stopped,
        async shouldRetry({ error }) {
          if (!(error instanceof ReceiverError)) return !(error instanceof UnusableUrl);
          if (error.status !== 429 && error.status < 500) return false;
          // p-retry knows no Retry-After, so that is waited out here, before its own back-off.
          await sleep(Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS), stopped);
          return true;
        },
      });
      metrics.notifications.inc({ outcome: 'sent' });
    } catch (error) {
      metrics.notifications.inc({ outcome: 'failed' });
      log.warn({ namespace, cause: messageOf(error) }, 'cannot post a notice');
    }
    await sleep(GAP_MS, stopped);
  }
}

async function post(url: URL, { contentType, body }: ReturnType<typeof formatNotice>) {
  const response = await requestOutside(url, {
    headers: { 'content-type': `${contentType}; charset=utf-8` },
    body: JSON.stringify(body),
    timeoutMs: TIMEOUT_MS,
  });
  const { statusCode = 0, headers } = response.destroy();
  if (statusCode >= 200 && statusCode < 300) return;
  throw new ReceiverError(statusCode, Number(headers['retry-after']) * 1000 || 0);
}

/** Posts to the URL in `--notify-url-file`. */
export class Notifier extends NoticeQueue {
  /** Throws if the file holds no URL. */
  constructor(
    context: Context,
    private readonly file: string,
    private readonly format: NotifyFormat,
  ) {
    super(context);
    this.#url();
  }

  readonly notify = (notice: Notice): void =>
    void this.add(notice, { format: this.format, url: () => this.#url() });

  #url(): URL {
    const url = parseNotifyUrl(readNamed('--notify-url-file', this.file));
    if (url) return url;
    throw new UserError(
      `--notify-url-file ${this.file} must hold one http or https URL, without a user or a password`,
    );
  }
}
