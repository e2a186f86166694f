import { LRUCache } from 'lru-cache';
import pMap from 'p-map';
import type { KubeObject, SourceObject } from '../base/objects.js';
import type { HashKey } from '../sources/key.js';
import { SOURCE_KINDS, type SourceKind } from '../sources/kinds.js';
import type { Listings } from '../sources/selection.js';
import {
  addressKey,
  addressOf,
  digestSource,
  type Source,
  type SourceAddress,
  type SourceId,
  type Sources,
} from '../sources/source.js';
import type { Write } from '../stamping/write.js';
import type { KubeClient } from './client.js';
import { FreshReads } from './fresh.js';
import { objectPath } from './paths.js';

const PARALLEL_READS = 16;
const CACHED_KEYS = 20_000;
/** A list beats single reads while it holds at most this many objects for each one wanted. */
const LISTED_PER_WANTED = 8;
/** Below this size, reading an object again costs no more than confirming its version. */
const SMALL_BYTES = 4096;

interface Cached {
  keyId: string;
  source: Source;
  large: boolean;
}

/** The resourceVersion of each object by name, or undefined if the list was cut short. */
type Versions = Map<string, string | undefined> | undefined;

/**
 * Reads sources fresh: every result reflects all writes that finished before the call. Digests are
 * cached, but used only once the API server has confirmed their resourceVersion.
 */
export class SourceReader {
  readonly #cache = new LRUCache<string, Cached>({
    maxSize: CACHED_KEYS,
    sizeCalculation: ({ source }) => source.values.size + 2,
  });
  /** Collections that had more objects than a list's limit, with that limit. */
  readonly #crowded = new LRUCache<string, number>({ max: 2000, ttl: 600_000 });
  readonly #objects = new FreshReads<Source | null>();
  readonly #versions = new FreshReads<Versions>();
  readonly #names = new FreshReads<string[]>();

  constructor(
    private readonly client: KubeClient,
    private readonly timeoutMs?: number,
  ) {}

  /** All that `decide` needs for a write. */
  async readFor(write: Write, key: HashKey): Promise<Sources> {
    const { namespace } = write.incoming;
    const listings = await this.listings(namespace, write.listedKinds);
    return this.readAll(key, namespace, write.sourcesToRead(listings));
  }

  async listings(namespace: string, kinds: readonly SourceKind[]): Promise<Listings> {
    const listings: Listings = {};
    for (const kind of kinds) listings[kind] = await this.names(kind, namespace);
    return listings;
  }

  names(kind: SourceKind, namespace: string): Promise<string[]> {
    const path = objectPath(kind, namespace);
    const options = { metadataOnly: true, timeoutMs: this.timeoutMs, query: { limit: 250 } };
    const nameIn = ({ metadata }: KubeObject) => metadata?.name ?? '';
    return this.#names.read(path, () => this.client.collect(path, options, nameIn));
  }

  async readAll(key: HashKey, namespace: string, ids: readonly SourceId[]): Promise<Sources> {
    const sources = new Map<SourceId, Source | null>();
    const wanted = ids.map((id) => ({ id, address: addressOf(id, namespace) }));
    const readKind = async (kind: SourceKind) => {
      const ofKind = wanted.filter(({ address }) => address.kind === kind);
      const versions = await this.#listVersions(kind, namespace, ofKind.length);
      await pMap(
        ofKind,
        async ({ id, address }) => {
          const listed = address.namespace === namespace ? versions : undefined;
          sources.set(
            id,
            await (listed ? this.#readListed(key, address, listed) : this.read(key, address)),
          );
        },
        { concurrency: PARALLEL_READS },
      );
    };
    await Promise.all(SOURCE_KINDS.map(readKind));
    return sources;
  }

  read(key: HashKey, address: SourceAddress): Promise<Source | null> {
    return this.#objects.read(`${key.id}/${addressKey(address)}`, async () => {
      const cached = this.#cached(key, address);
      if (cached?.large) {
        const head = await this.#get(address, true);
        if (!head) return null;
        if (head.metadata?.resourceVersion === cached.source.resourceVersion) return cached.source;
      }
      const object = await this.#get(address, false);
      if (!object) return null;
      if (cached && object.metadata?.resourceVersion === cached.source.resourceVersion) {
        return cached.source;
      }
      const source = digestSource(key, address, object);
      this.#cache.set(addressKey(address), { keyId: key.id, source, large: isLarge(object) });
      return source;
    });
  }

  async #readListed(key: HashKey, address: SourceAddress, versions: NonNullable<Versions>) {
    if (!versions.has(address.name)) return null;
    const cached = this.#cached(key, address)?.source;
    const unchanged = cached && cached.resourceVersion === versions.get(address.name);
    return unchanged ? cached : this.read(key, address);
  }

  /** Confirms several sources with one request, where their namespace holds little else. */
  async #listVersions(kind: SourceKind, namespace: string, wanted: number): Promise<Versions> {
    if (wanted < 2) return undefined;
    const path = objectPath(kind, namespace);
    const limit = wanted * LISTED_PER_WANTED;
    if (limit <= (this.#crowded.get(path) ?? 0)) return undefined;
    return this.#versions.read(`${path}?${limit}`, async () => {
      const options = { metadataOnly: true, timeoutMs: this.timeoutMs, query: { limit } };
      const { items, metadata } = await this.client.list<KubeObject>(path, options);
      if (metadata.continue) {
        this.#crowded.set(path, limit);
        return undefined;
      }
      return new Map(
        items.map((item) => [item.metadata?.name ?? '', item.metadata?.resourceVersion]),
      );
    });
  }

  #cached(key: HashKey, address: SourceAddress): Cached | undefined {
    const cached = this.#cache.get(addressKey(address));
    return cached?.keyId === key.id ? cached : undefined;
  }

  #get({ kind, namespace, name }: SourceAddress, metadataOnly: boolean) {
    const options = { metadataOnly, timeoutMs: this.timeoutMs };
    return this.client.get<SourceObject>(objectPath(kind, namespace, name), options);
  }
}

function isLarge({ data, binaryData }: SourceObject): boolean {
  const values = [...Object.values(data ?? {}), ...Object.values(binaryData ?? {})];
  return values.reduce((bytes, value) => bytes + value.length, 0) > SMALL_BYTES;
}
