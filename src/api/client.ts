import { isDeepStrictEqual } from 'node:util';
import { messageOf, UserError } from '../base/errors.js';
import { at } from '../base/json.js';
import { KubeClient, type WatchEvent } from '../kube/client/client.js';
import { ApiError, hasStatus, isPermanentError, unlessForbidden } from '../kube/client/errors.js';
import { backoff, sleep } from '../support/time.js';
import { idOf } from './collection.js';
import { hashApiAccess, type CredentialOptions } from './credentials.js';
import type { Item } from './schemas.js';

/** Above the server's own limit, so that its explanation arrives first. */
const OPTIONS = { timeoutMs: 60_000 };
/** A stream is renewed after this long, which bounds how long a dead connection goes unnoticed. */
const STREAM_MS = 600_000;
const MAX_BACKOFF_MS = 10_000;

export interface Query {
  path: string;
  labelSelector?: string;
}

/** Talks to the hash API, which pages, streams and refuses as the Kubernetes API does. */
export class HashClient {
  private constructor(
    private client: KubeClient,
    private readonly options: CredentialOptions,
    /** The kubeconfig's namespace, if the token is from there. */
    readonly namespace: string,
  ) {}

  static async open(options: CredentialOptions): Promise<HashClient> {
    const { config, namespace } = await hashApiAccess(options);
    return new HashClient(new KubeClient(config, 'the hash API'), options, namespace);
  }

  item(path: string): Promise<Item> {
    return this.client.request<Item>('GET', path, OPTIONS).then(checked, explain);
  }

  list(query: Query): Promise<Item[]> {
    return this.#list(query).catch(explain);
  }

  /** Streams until it is refused. After a break it goes on with what changed meanwhile. */
  async *watch(query: Query, onBreak: (cause: string) => void): AsyncGenerator<WatchEvent<Item>> {
    const known = new Map<string, Item>();
    let [opened, failures] = [0, 0];
    const onOpen = () => opened++;
    for (;;) {
      const [started, before] = [performance.now(), opened];
      const events =
        opened === 0 ? this.#stream(query, onOpen) : this.#resume(query, known, onOpen);
      try {
        for await (const { type, object } of events) {
          const old = known.get(idOf(object));
          if (type === 'DELETED') known.delete(idOf(object));
          else known.set(idOf(object), object);
          failures = 0;
          if (type !== 'ADDED' || !old) yield { type, object };
          else if (!isDeepStrictEqual(old, object)) yield { type: 'MODIFIED', object };
        }
      } catch (error) {
        // A token may only have expired, so a stream that it ended is tried again with a new one.
        const isExpiry = hasStatus(error, 401) && opened > before;
        if (opened === 0) explain(error);
        if (isPermanentError(error) && !isExpiry) explain(error, 'the stream ended: ');
        if (performance.now() - started < STREAM_MS) onBreak(messageOf(error));
      }
      await sleep(backoff(++failures, MAX_BACKOFF_MS));
    }
  }

  #stream({ path, labelSelector }: Query, onOpen: () => void) {
    return this.client.watch<Item>(
      path,
      { timeoutMs: STREAM_MS, query: { labelSelector } },
      onOpen,
    );
  }

  /** A stream begins with the items that are there, so a list must show which have gone. */
  async *#resume(
    query: Query,
    known: ReadonlyMap<string, Item>,
    onOpen: () => void,
  ): AsyncGenerator<WatchEvent<Item>> {
    this.client.close();
    this.client = (await HashClient.open(this.options)).client;
    const listed = await this.#list(query).catch(unlessForbidden);
    const ids = new Set(listed?.map(idOf) ?? known.keys());
    for (const [id, object] of known) if (!ids.has(id)) yield { type: 'DELETED', object };
    yield* this.#stream(query, onOpen);
  }

  #list({ path, labelSelector }: Query): Promise<Item[]> {
    return this.client.collect(
      path,
      { ...OPTIONS, query: { limit: undefined, labelSelector } },
      checked,
    );
  }
}

function checked(item: Item): Item {
  if (at(item, 'keyId')) return item;
  throw new UserError('--server answered, but not as the hash API does');
}

function explain(error: unknown, prefix = ''): never {
  const advice = /CERT|SIGNATURE/.test(messageOf(error))
    ? '; check --ca-file and the name in --server'
    : '';
  const reason = error instanceof ApiError && error.reason ? ` (${error.reason})` : advice;
  throw new UserError(prefix + messageOf(error) + reason);
}
