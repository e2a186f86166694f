import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { messageOf, UserError } from '../base/errors.js';
import { requestOutside } from '../kube/client/outside.js';
import { formatNotice, type Notice, type NotifyFormat } from '../reporting/notice.js';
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

/**
 * Posts notices one at a time, in a queue of their own. The URL is a credential, so no log or error
 * may contain it.
 */
export class Notifier {
  readonly #queue = pLimit(1);

  /** Throws if the file holds no URL. */
  constructor(
    private readonly context: Pick<Runtime, 'log' | 'metrics' | 'stopped'>,
    private readonly file: string,
    private readonly format: NotifyFormat,
  ) {
    this.#url();
  }

  readonly notify = (notice: Notice): void => {
    if (this.#queue.pendingCount >= MAX_QUEUED)
      this.context.metrics.notifications.inc({ outcome: 'dropped' });
    else void this.#queue(() => this.#deliver(notice));
  };

  /** Resolves once every queued notice has been sent or has failed. */
  flushed(): Promise<void> {
    return this.#queue(() => undefined);
  }

  async #deliver(notice: Notice): Promise<void> {
    const { log, metrics, stopped } = this.context;
    const request = formatNotice(notice, this.format, { id: randomUUID(), now: Date.now() });
    try {
      await retry(() => this.#post(request), {
        retries: ATTEMPTS - 1,
        minTimeout: 800,
        signal: stopped,
        async shouldRetry({ error }) {
          if (!(error instanceof ReceiverError)) return true;
          if (error.status !== 429 && error.status < 500) return false;
          // p-retry knows no Retry-After, so that is waited out here, before its own back-off.
          await sleep(Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS), stopped);
          return true;
        },
      });
      metrics.notifications.inc({ outcome: 'sent' });
    } catch (error) {
      metrics.notifications.inc({ outcome: 'failed' });
      log.warn({ cause: messageOf(error) }, 'cannot post a notice');
    }
    await sleep(GAP_MS, stopped);
  }

  async #post({ contentType, body }: ReturnType<typeof formatNotice>): Promise<void> {
    const response = await requestOutside(this.#url(), {
      headers: { 'content-type': `${contentType}; charset=utf-8` },
      body: JSON.stringify(body),
      timeoutMs: TIMEOUT_MS,
    });
    const { statusCode = 0, headers } = response.destroy();
    if (statusCode >= 200 && statusCode < 300) return;
    throw new ReceiverError(statusCode, Number(headers['retry-after']) * 1000 || 0);
  }

  /** Reads the URL file at each attempt, so that a new URL needs no restart. */
  #url(): URL {
    const text = readNamed('--notify-url-file', this.file).trim();
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
    throw new UserError(
      `--notify-url-file ${this.file} must hold one http or https URL, without a user or a password`,
    );
  }
}
