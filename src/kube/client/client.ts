import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { parseJson } from '../../base/json.js';
import type { KubeConfig } from '../auth/kubeconfig.js';
import { Connection } from './connection.js';
import { apiError, ConnectionError, unlessNotFound, type Status } from './errors.js';
import { Transport, type RequestOptions } from './transport.js';

export type { RequestOptions };

const metadataOnly = (as: string) => `application/json;as=${as};g=meta.k8s.io;v=v1`;

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
};

export type PatchOptions = RequestOptions & { type?: keyof typeof PATCH_TYPES };

export interface List<T> {
  metadata: { resourceVersion?: string; continue?: string; remainingItemCount?: number };
  items: T[];
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

/**
 * A Kubernetes client for raw JSON. client-node's typed calls drop unknown fields, which would
 * change digests.
 */
export class KubeClient {
  readonly #connection: Connection;
  readonly #transport: Transport;

  /** `peer` names the server in errors. */
  constructor(config: KubeConfig, peer = 'the API server') {
    this.#connection = new Connection(config);
    this.#transport = new Transport(this.#connection, peer);
  }

  get server(): string {
    return this.#connection.server;
  }

  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const accept = options.metadataOnly ? metadataOnly('PartialObjectMetadata') : options.accept;
    return parseResponse(
      await this.#transport.read(
        await this.#transport.send(method, path, options, accept),
        options.maxBytes,
      ),
    ) as T;
  }

  /** The body of a GET, unparsed. */
  async text(path: string, options: RequestOptions = {}): Promise<string> {
    return this.#transport.read(await this.#transport.send('GET', path, options, options.accept));
  }

  /**
   * Undefined only if the API server says NotFound. A 403 or a timeout throws, so that neither is
   * mistaken for a deleted object.
   */
  async get<T>(path: string, options: RequestOptions = {}): Promise<T | undefined> {
    return this.request<T>('GET', path, options).catch(unlessNotFound);
  }

  /** Sends a merge patch, unless `type` names another kind. */
  patch<T>(path: string, body: unknown, options: PatchOptions = {}): Promise<T> {
    const contentType = PATCH_TYPES[options.type ?? 'merge'];
    return this.request<T>('PATCH', path, { ...options, body, contentType });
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

  /**
   * Lists all pages and maps each item, so that only one page of whole objects is in memory at a
   * time. An item that maps to undefined is left out.
   */
  async collect<T, R = T>(
    path: string,
    options?: RequestOptions,
    map: (item: T) => R | undefined = (item) => item as unknown as R,
  ) {
    const all: R[] = [];
    for await (const { items } of this.pages<T>(path, options))
      all.push(...items.map((item) => map(item)).filter((each) => each !== undefined));
    return all;
  }

  /** One watch request. It ends when the server ends it, and throws on an `ERROR` event. */
  async *watch<T>(path: string, options: RequestOptions): AsyncGenerator<WatchEvent<T>> {
    yield* await this.openWatch<T>(path, options);
  }

  /** Like `watch`, but resolves once the server has accepted the request. */
  async openWatch<T>(path: string, options: RequestOptions) {
    const accept = options.metadataOnly ? metadataOnly('PartialObjectMetadata') : undefined;
    const query = { ...options.query, watch: true };
    return eventsIn<T>(await this.#transport.send('GET', path, { ...options, query }, accept));
  }

  close(): void {
    this.#connection.close();
  }
}

function eventsIn<T>(response: IncomingMessage): AsyncGenerator<WatchEvent<T>> {
  // Listen now, so that an error is kept even if it comes before the caller starts to iterate.
  const lines = createInterface({ input: response })[Symbol.asyncIterator]();
  return (async function* () {
    try {
      for await (const line of lines) {
        const event = parseResponse(line) as WatchEvent<T> | { type: 'ERROR'; object: Status };
        if (event.type === 'ERROR') throw apiError(event.object.code ?? 500, event.object);
        yield event;
      }
    } finally {
      response.destroy();
    }
  })();
}

export function parseResponse(text: string): unknown {
  const value = parseJson(text);
  if (value !== undefined) return value;
  throw new ConnectionError('the API server sent an answer that is not JSON');
}
