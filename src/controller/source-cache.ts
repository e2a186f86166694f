import pMap from 'p-map';
import type { KubeObject } from '../base/objects.js';
import type { WatchHandler } from '../kube/reflector.js';
import type { SourceReader } from '../kube/sources.js';
import type { HashKey } from '../sources/key.js';
import type { SourceKind } from '../sources/kinds.js';
import {
  addressKey,
  addressOf,
  type Source,
  type SourceId,
  type Sources,
} from '../sources/source.js';

const PARALLEL_READS = 4;

export const sourceTopic = (id: SourceId, namespace: string) =>
  addressKey(addressOf(id, namespace));
export const listingTopic = (kind: SourceKind, namespace: string) => `${kind}/${namespace}/`;

/** Values that are read once, and stay until they are dropped. */
class Memo<T> {
  readonly #entries = new Map<string, { value: T } | Promise<T>>();

  async get(topic: string, read: () => Promise<T>): Promise<T> {
    const entry = this.#entries.get(topic);
    if (entry) return entry instanceof Promise ? entry : entry.value;
    const reading = read();
    this.#entries.set(topic, reading);
    try {
      const value = await reading;
      if (this.#entries.get(topic) === reading) this.#entries.set(topic, { value });
      return value;
    } finally {
      if (this.#entries.get(topic) === reading) this.#entries.delete(topic);
    }
  }

  /** Undefined if there is no value, or it is still being read. */
  peek(topic: string): T | undefined {
    const entry = this.#entries.get(topic);
    return entry instanceof Promise ? undefined : entry?.value;
  }

  drop(topic: string): void {
    this.#entries.delete(topic);
  }

  topics(prefix: string): string[] {
    return [...this.#entries.keys()].filter((topic) => topic.startsWith(prefix));
  }
}

/** The digests of referenced sources. Metadata-only watches say when one must be read again. */
export class SourceCache {
  readonly #sources = new Memo<Source | null>();
  readonly #listings = new Memo<Set<string>>();

  constructor(
    private readonly reader: SourceReader,
    private readonly onChange: (topic: string) => void,
  ) {}

  async read(key: HashKey, namespace: string, ids: readonly SourceId[]): Promise<Sources> {
    const read = async (id: SourceId) => {
      const address = addressOf(id, namespace);
      const load = () => this.reader.read(key, address);
      return [id, await this.#sources.get(addressKey(address), load)] as const;
    };
    return new Map(await pMap(ids, read, { concurrency: PARALLEL_READS }));
  }

  peek(id: SourceId, namespace: string): Source | null | undefined {
    return this.#sources.peek(sourceTopic(id, namespace));
  }

  async names(kind: SourceKind, namespace: string): Promise<string[]> {
    const load = async () => new Set(await this.reader.names(kind, namespace));
    return [...(await this.#listings.get(listingTopic(kind, namespace), load))];
  }

  forget(topic: string): void {
    this.#sources.drop(topic);
    this.#listings.drop(topic);
  }

  forgetAll(): void {
    for (const topic of this.#sources.topics('')) this.forget(topic);
  }

  invalidate(topic: string): void {
    this.forget(topic);
    this.onChange(topic);
  }

  /** Follows one kind, in one namespace or in all. `onListed` is called after each list. */
  handler(
    kind: SourceKind,
    scope: string | undefined,
    onListed: () => void,
  ): WatchHandler<KubeObject> {
    const prefix = scope === undefined ? `${kind}/` : listingTopic(kind, scope);
    const observe = ({ metadata }: KubeObject, exists: boolean) => {
      const { namespace = '', name = '', resourceVersion } = metadata ?? {};
      const topic = addressKey({ kind, namespace, name });
      const known = this.#sources.peek(topic);
      if (exists ? known?.resourceVersion !== resourceVersion : known !== null)
        this.invalidate(topic);
      const listing = listingTopic(kind, namespace);
      if (this.#listings.peek(listing)?.has(name) !== exists) this.invalidate(listing);
    };
    return {
      update: (object) => observe(object, true),
      remove: (object) => observe(object, false),
      replace: async (items) => {
        // Reads that begin after the first page are newer than the list, so they need no check.
        let unseen: Set<string> | undefined;
        for await (const object of items) {
          unseen ??= new Set(this.#sources.topics(prefix));
          if (unseen.size === 0) break;
          const { namespace = '', name = '' } = object.metadata ?? {};
          if (unseen.delete(addressKey({ kind, namespace, name }))) observe(object, true);
        }
        for (const topic of unseen ?? this.#sources.topics(prefix)) {
          if (this.#sources.peek(topic) !== null) this.invalidate(topic);
        }
        for (const topic of this.#listings.topics(prefix)) this.invalidate(topic);
        onListed();
      },
    };
  }
}
