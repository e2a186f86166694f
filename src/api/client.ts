import { isDeepStrictEqual } from 'node:util';
import { messageOf, UserError } from '../base/errors.js';
import { at } from '../base/json.js';
import { namespacedId } from '../base/objects.js';
import { KubeClient, type WatchEvent } from '../kube/client/client.js';
import { ApiError, hasStatus, isPermanentError, unlessForbidden } from '../kube/client/errors.js';
import { retryRequest } from '../kube/client/retry.js';
import { jitter, sleep, TimeoutError } from '../support/time.js';
import { hashApiAccess, type CredentialOptions } from './credentials.js';
import type { Item } from './schemas.js';

/** Longer than the server's own timeout, so that the user sees the server's error message. */
const OPTIONS = { timeoutMs: 60_000 };
/** A stream is renewed after this long, which bounds how long a dead connection goes unnoticed. */
const STREAM_MS = 600_000;
const RECONNECT_MS = 200;
const MAX_BACKOFF_MS = 10_000;

export interface Query {
  path: string;
  labelSelector?: string;
}

/** A client of the hash API, whose pages, streams and errors have the Kubernetes API's format. */
export class HashClient {
  private constructor(
    private client: KubeClient,
    private readonly options: CredentialOptions,
    /** The default namespace: the kubeconfig's if the token came from there. */
    readonly namespace: string,
  ) {}

  static async open(options: CredentialOptions): Promise<HashClient> {
    const { config, namespace } = await hashApiAccess(options);
    return new HashClient(new KubeClient(config, 'the hash API'), options, namespace);
  }

  item(path: string): Promise<Item> {
    return this.client.request<Item>('GET', path, OPTIONS).then(requireItem, throwUserError);
  }

  list(query: Query): Promise<Item[]> {
    return this.#list(query).catch(throwUserError);
  }

  /** Streams until a permanent error. After a break it reconnects, and yields what has changed. */
  async *watch(query: Query, onBreak: (cause: string) => void): AsyncGenerator<WatchEvent<Item>> {
    const known = new Map<string, Item>();
    const fail = (error: unknown) => throwUserError(error, 'the stream ended: ');
    let events = await this.#openStream(query).catch(throwUserError);
    for (;;) {
      try {
        for await (const { type, object } of events) {
          const old = known.get(namespacedId(object));
          if (type === 'DELETED') known.delete(namespacedId(object));
          else known.set(namespacedId(object), object);
          if (type !== 'ADDED' || !old) yield { type, object };
          else if (!isDeepStrictEqual(old, object)) yield { type: 'MODIFIED', object };
        }
      } catch (error) {
        // After a 401 in mid-stream, reconnect: the token may only have expired.
        if (isPermanentError(error) && !hasStatus(error, 401)) fail(error);
        if (!(error instanceof TimeoutError)) onBreak(messageOf(error));
      }
      await sleep(jitter(RECONNECT_MS));
      events = await retryRequest(() => this.#reconnect(query, known), {
        maxTimeout: MAX_BACKOFF_MS,
        onFailedAttempt: ({ error }) =>
          isPermanentError(error) ? undefined : onBreak(error.message),
      }).catch(fail);
    }
  }

  #openStream({ path, labelSelector }: Query) {
    return this.client.openWatch<Item>(path, { timeoutMs: STREAM_MS, query: { labelSelector } });
  }

  /**
   * Reads the token again and opens a new stream. A stream starts with the items that exist, so it
   * takes a list to find those that were deleted meanwhile.
   */
  async #reconnect(query: Query, known: ReadonlyMap<string, Item>) {
    this.client.close();
    this.client = (await HashClient.open(this.options)).client;
    const listed = await this.#list(query).catch(unlessForbidden);
    const ids = new Set(listed?.map(namespacedId) ?? known.keys());
    const events = await this.#openStream(query);
    return (async function* (): AsyncGenerator<WatchEvent<Item>> {
      for (const [id, object] of known) if (!ids.has(id)) yield { type: 'DELETED', object };
      yield* events;
    })();
  }

  #list({ path, labelSelector }: Query): Promise<Item[]> {
    return this.client.collect(
      path,
      { ...OPTIONS, query: { limit: undefined, labelSelector } },
      requireItem,
    );
  }
}

function requireItem(item: Item): Item {
  if (at(item, 'keyId')) return item;
  throw new UserError('--server answered, but not as the hash API does');
}

function throwUserError(error: unknown, prefix = ''): never {
  const advice = /CERT|SIGNATURE/.test(messageOf(error))
    ? '; check --ca-file and the name in --server'
    : '';
  const reason = error instanceof ApiError && error.reason ? ` (${error.reason})` : advice;
  throw new UserError(prefix + messageOf(error) + reason);
}
