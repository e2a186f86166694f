import type { IncomingMessage } from 'node:http';
import { codeOf } from '../../base/errors.js';
import { parseJson } from '../../base/json.js';
import { countdown, sleep, TimeoutError, type TimeLeft } from '../../support/time.js';
import { VERSION } from '../../support/version.js';
import type { Connection, Credentials } from './connection.js';
import { apiError, ConnectionError, ResponseTooLargeError, type Status } from './errors.js';

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_ATTEMPTS = 6;

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** Asks for each object's metadata alone. Its annotations can still hold Secret data. */
  metadataOnly?: boolean;
  /** The timeout for the whole request: all attempts, and reading the body or stream. */
  timeoutMs?: number;
  /** No attempt starts once this is 0, and none takes longer than it was at the attempt's start. */
  timeLeft?: TimeLeft;
  /** A longer response is dropped, with a `ResponseTooLargeError`. */
  maxBytes?: number;
  signal?: AbortSignal;
}

/** Sends one HTTP request to the API server, within its time limit, and reads the response. */
export class Transport {
  /** `peer` names the server in errors. */
  constructor(
    private readonly connection: Connection,
    private readonly peer: string,
  ) {}

  /**
   * Resolves to a 2xx response. It retries only what the server can't have acted on: a closed
   * keep-alive connection, a 401 for an expired token, and a 429.
   */
  async send(method: string, path: string, options: RequestOptions, accept = 'application/json') {
    const timeout = countdown(options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    const timeLeft = () => Math.min(timeout(), options.timeLeft?.() ?? Infinity);
    for (let attempt = 1; ; attempt++) {
      const credentials = await this.connection.credentials();
      if (timeLeft() <= 0) throw new TimeoutError(0);
      const last = attempt === MAX_ATTEMPTS;
      const response = await this.#attempt(credentials, method, path, options, {
        accept,
        timeoutMs: timeLeft(),
        last,
      });
      if (!response) continue;
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      const body = await this.read(response);
      const waitMs = Number(response.headers['retry-after'] ?? 1) * 1000;
      if (status === 401 && attempt === 1) this.connection.forgetCredentials();
      else if (status === 429 && !last && waitMs < timeLeft()) {
        await sleep(waitMs, options.signal);
      } else throw apiError(status, (parseJson(body) ?? {}) as Status);
    }
  }

  /** Resolves to undefined if a kept-alive connection turned out to be closed. */
  #attempt(
    credentials: Credentials,
    method: string,
    path: string,
    { query, body, contentType = 'application/json', signal }: RequestOptions,
    { accept, timeoutMs, last }: { accept: string; timeoutMs: number; last: boolean },
  ): Promise<IncomingMessage | undefined> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const text = body === undefined ? undefined : JSON.stringify(body);
      const request = this.connection.open(credentials, method, path + queryString(query), {
        accept,
        'user-agent': `confighash/${VERSION}`,
        // Set the length: Node sends a DELETE's body without one, which corrupts the connection's
        // next request.
        ...(text && { 'content-type': contentType, 'content-length': Buffer.byteLength(text) }),
      });
      let response: IncomingMessage | undefined;
      const fail = (error: Error) => (response ?? request).destroy(error);
      const abort = () => fail(new Error('cancelled'));
      const timer = setTimeout(() => {
        this.connection.dropIdle();
        fail(new TimeoutError(timeoutMs));
      }, timeoutMs);
      signal?.addEventListener('abort', abort);
      request.on('close', () => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
      });
      request.on('response', (answer) => resolve((response = answer)));
      request.on('error', (error) => {
        const stale = request.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(codeOf(error));
        if (stale) this.connection.dropIdle();
        if (stale && !last) resolve(undefined);
        else reject(this.#unreachable(error));
      });
      request.end(text);
    });
  }

  async read(response: IncomingMessage, maxBytes = Infinity): Promise<string> {
    let text = '';
    try {
      for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
        if ((text += chunk).length > maxBytes) break;
      }
    } catch (error) {
      throw this.#unreachable(error);
    }
    if (text.length > maxBytes) throw new ResponseTooLargeError();
    return text;
  }

  #unreachable(cause: unknown): ConnectionError {
    const { host } = new URL(this.connection.server);
    return new ConnectionError(`cannot reach ${this.peer} at ${host}: ${codeOf(cause)}`, { cause });
  }
}

function queryString(query: RequestOptions['query']): string {
  if (!query) return '';
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) parameters.set(name, String(value));
  }
  return `?${parameters.toString()}`;
}
