import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { UserError } from '../base/errors.js';
import { formatNotice, type Notice, type NotifyFormat } from '../reporting/notice.js';
import { readNamed } from '../support/files.js';
import { backoff, sleep } from '../support/time.js';
import type { Runtime } from './runtime.js';

const MAX_QUEUED = 100;
const ATTEMPTS = 5;
const TIMEOUT_MS = 10_000;
/** Slack and Google Chat take about one message a second. */
const GAP_MS = 1000;
const MAX_WAIT_MS = 60_000;

/** Posts notices, one at a time and apart from all other work. The URL is a secret, and is in no message. */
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

  /** Resolves when all that is queued has been sent or given up. */
  flushed(): Promise<void> {
    return this.#queue(() => undefined);
  }

  async #deliver(notice: Notice): Promise<void> {
    const { log, metrics, stopped } = this.context;
    const request = formatNotice(notice, this.format, { id: randomUUID(), now: Date.now() });
    for (let attempt = 1; ; attempt++) {
      const { status, cause, waitMs } = await this.#post(request);
      const isSent = status >= 200 && status < 300;
      const mayPass = status === 0 || status === 429 || status >= 500;
      if (isSent || !mayPass || attempt === ATTEMPTS) {
        metrics.notifications.inc({ outcome: isSent ? 'sent' : 'failed' });
        if (!isSent) log.warn({ cause }, 'cannot post a notice');
        return sleep(GAP_MS, stopped);
      }
      await sleep(Math.min(waitMs || backoff(attempt + 2, MAX_WAIT_MS), MAX_WAIT_MS), stopped);
    }
  }

  /** `status` is 0 if there was no answer. */
  async #post({ contentType, body }: ReturnType<typeof formatNotice>) {
    try {
      const answer = await fetch(this.#url(), {
        method: 'POST',
        headers: { 'content-type': `${contentType}; charset=utf-8` },
        body: JSON.stringify(body),
        redirect: 'manual',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      await answer.body?.cancel();
      return {
        status: answer.status,
        cause: `HTTP ${answer.status}`,
        waitMs: Number(answer.headers.get('retry-after')) * 1000,
      };
    } catch (error) {
      // The messages of fetch can quote the URL.
      const { name, cause } = error as Error & { cause?: { code?: string } };
      return {
        status: 0,
        cause: error instanceof UserError ? error.message : (cause?.code ?? name),
        waitMs: 0,
      };
    }
  }

  /** It is read for each attempt, so that a new URL needs no restart. */
  #url(): URL {
    const text = readNamed('--notify-url-file', this.file).trim();
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
    throw new UserError(
      `--notify-url-file ${this.file} must hold one http or https URL, without a user or a password`,
    );
  }
}
