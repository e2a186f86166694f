import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { codeOf } from '../base/errors.js';
import { backoff, sleep, TimeoutError } from '../support/time.js';
import { VERSION } from '../support/version.js';
import { Connection, type Credentials } from './connection.js';
import type { KubeConfig } from './kubeconfig.js';

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_ATTEMPTS = 6;
const metadataOnly = (as: string) => `application/json;as=${as};g=meta.k8s.io;v=v1`;

/** The API server's refusal. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string | undefined,
    message: string,
  ) {
    super(message);
  }
}

/** No answer came from the API server. */
export class ConnectionError extends Error {}

export class TooLarge extends Error {}

export const hasStatus = (error: unknown, status: number): error is ApiError =>
  error instanceof ApiError && error.status === status;

/** The API server has said no, and would say so again. */
export const isRefusal = (error: unknown) =>
  error instanceof ApiError && error.status < 500 && error.status !== 429;

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** Asks for each object's metadata alone. Its annotations can still hold Secret data. */
  metadataOnly?: boolean;
  /** Covers every attempt, and the whole body or stream. */
  timeoutMs?: number;
  /** No attempt starts or goes on after this time, by `performance.now()`. */
  deadline?: number;
  /** A longer answer is dropped, with a `TooLarge`. */
  maxBytes?: number;
  signal?: AbortSignal;
}

export interface List<T> {
  metadata: { resourceVersion?: string; continue?: string; remainingItemCount?: number };
  items: T[];
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

interface Status {
  code?: number;
  reason?: string;
  message?: string;
}

/** Sends and receives raw JSON. client-node's typed calls drop fields, which would change digests. */
export class KubeClient {
  readonly #connection: Connection;

  /** `peer` names the server in errors. */
  constructor(
    config: KubeConfig,
    private readonly peer = 'the API server',
  ) {
    this.#connection = new Connection(config);
  }

  get server(): string {
    return this.#connection.server;
  }

  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const accept = options.metadataOnly ? metadataOnly('PartialObjectMetadata') : options.accept;
    return parseAnswer(
      await this.#read(await this.#send(method, path, options, accept), options.maxBytes),
    ) as T;
  }

  /** The body of a GET, unparsed. */
  async text(path: string, options: RequestOptions = {}): Promise<string> {
    return this.#read(await this.#send('GET', path, options, options.accept));
  }

  /** Undefined only if the API server says NotFound: a refusal or a time-out is never "absent". */
  async get<T>(path: string, options: RequestOptions = {}): Promise<T | undefined> {
    return this.request<T>('GET', path, options).catch(unlessNotFound);
  }

  /** One page of a list. */
  async list<T>(path: string, options: RequestOptions = {}): Promise<List<T>> {
    const accept = options.metadataOnly ? metadataOnly('PartialObjectMetadataList') : undefined;
    const page = await this.request<Omit<List<T>, 'items'> & { items: T[] | null }>('GET', path, {
      ...options,
      metadataOnly: false,
      accept,
    });
    return { metadata: page.metadata, items: page.items ?? [] };
  }

  /** Every page of one consistent list. A page may be empty and still not be the last. */
  async *pages<T>(path: string, options: RequestOptions = {}): AsyncGenerator<List<T>> {
    let next: string | undefined;
    do {
      const query = { limit: 100, ...options.query, continue: next };
      const page = await this.list<T>(path, { ...options, query });
      next = page.metadata.continue;
      yield page;
    } while (next);
  }

  /** What `map` makes of every item of a list. Only one page is held whole at a time. */
  async collect<T, R = T>(
    path: string,
    options?: RequestOptions,
    map = (item: T) => item as unknown as R,
  ) {
    const all: R[] = [];
    for await (const { items } of this.pages<T>(path, options))
      all.push(...items.map((item) => map(item)));
    return all;
  }

  /** One watch request. It ends when the server ends it, and throws on an `ERROR` event. */
  async *watch<T>(
    path: string,
    options: RequestOptions,
    onOpen?: () => void,
  ): AsyncGenerator<WatchEvent<T>> {
    const accept = options.metadataOnly ? metadataOnly('PartialObjectMetadata') : undefined;
    const query = { ...options.query, watch: true };
    const response = await this.#send('GET', path, { ...options, query }, accept);
    onOpen?.();
    try {
      for await (const line of createInterface({ input: response })) {
        const event = parseAnswer(line) as WatchEvent<T> | { type: 'ERROR'; object: Status };
        if (event.type === 'ERROR') throw refusal(event.object.code ?? 500, event.object);
        yield event;
      }
    } finally {
      response.destroy();
    }
  }

  close(): void {
    this.#connection.close();
  }

  /** Retries where the server can't have acted: a stale connection, an expired token, a 429. */
  async #send(method: string, path: string, options: RequestOptions, accept = 'application/json') {
    const deadline = Math.min(
      performance.now() + (options.timeoutMs ?? DEFAULT_TIMEOUT_MS),
      options.deadline ?? Infinity,
    );
    for (let attempt = 1; ; attempt++) {
      const credentials = await this.#connection.credentials();
      if (performance.now() >= deadline) throw new TimeoutError(0);
      const last = attempt === MAX_ATTEMPTS;
      const response = await this.#attempt(credentials, method, path, options, {
        accept,
        timeoutMs: deadline - performance.now(),
        last,
      });
      if (!response) continue;
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      const body = await this.#read(response);
      const waitMs = Number(response.headers['retry-after'] ?? 1) * 1000;
      if (status === 401 && attempt === 1) this.#connection.forgetCredentials();
      else if (status === 429 && !last && performance.now() + waitMs < deadline) {
        await sleep(waitMs, options.signal);
      } else throw refusal(status, parseStatus(body));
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
      const request = this.#connection.open(credentials, method, path + queryString(query), {
        accept,
        'user-agent': `confighash/${VERSION}`,
        // Node would send the body of a DELETE with no length, and so spoil the next request.
        ...(text && { 'content-type': contentType, 'content-length': Buffer.byteLength(text) }),
      });
      let response: IncomingMessage | undefined;
      const fail = (error: Error) => (response ?? request).destroy(error);
      const abort = () => fail(new Error('cancelled'));
      const timer = setTimeout(() => {
        this.#connection.dropIdle();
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
        if (stale) this.#connection.dropIdle();
        if (stale && !last) resolve(undefined);
        else reject(this.#unreachable(error));
      });
      request.end(text);
    });
  }

  async #read(response: IncomingMessage, maxBytes = Infinity): Promise<string> {
    let text = '';
    try {
      for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
        if ((text += chunk).length > maxBytes) break;
      }
    } catch (error) {
      throw this.#unreachable(error);
    }
    if (text.length > maxBytes) throw new TooLarge();
    return text;
  }

  #unreachable(cause: unknown): ConnectionError {
    const { host } = new URL(this.server);
    return new ConnectionError(`cannot reach ${this.peer} at ${host}: ${codeOf(cause)}`, { cause });
  }
}

export function unlessNotFound(error: unknown): undefined {
  if (!hasStatus(error, 404) || error.reason !== 'NotFound') throw error;
}

function queryString(query: RequestOptions['query']): string {
  if (!query) return '';
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) parameters.set(name, String(value));
  }
  return `?${parameters.toString()}`;
}

export function parseAnswer(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes its input, which may be a Secret.
    throw new ConnectionError('the API server sent an answer that is not JSON');
  }
}

function parseStatus(text: string): Status {
  try {
    return parseAnswer(text) ?? {};
  } catch {
    return {};
  }
}

const refusal = (status: number, { reason, message }: Status) =>
  new ApiError(status, reason, message ?? `the API server answered ${status}`);

/** Tries a request again, with back-off, until it is answered or `giveUp` says so. */
export async function persist<T>(
  request: () => Promise<T>,
  giveUp: (failures: number) => boolean,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await request();
    } catch (error) {
      if (isRefusal(error) || giveUp(failures)) throw error;
      await sleep(backoff(failures, 5000));
    }
  }
}
