import { LRUCache } from 'lru-cache';
import { setImmediate as nextTurn } from 'node:timers/promises';
import pMap from 'p-map';
import { versionOf } from '../base/managers.js';
import { SNAPSHOT } from '../base/names.js';
import type { KubeObject, SourceObject } from '../base/objects.js';
import { scopeId, type Dependency } from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import { ALL_SOURCE_KINDS, CSI, type SourceKind } from '../sources/kinds.js';
import { covers, digestFor } from '../sources/large.js';
import type { Listings } from '../sources/selection.js';
import {
  addressKey,
  addressOf,
  type Source,
  type SourceAddress,
  type SourceId,
  type Sources,
} from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { limitedByName } from '../support/limit.js';
import { NO_LIMIT, TimeoutError, type TimeLeft } from '../support/time.js';
import { parseResponse, type KubeClient } from './client/client.js';
import { unlessNotFound } from './client/errors.js';
import { FreshReads } from './client/fresh-reads.js';
import { readMounts } from './mounts.js';
import { objectPath, pathTo } from './client/paths.js';

const PARALLEL_READS = 16;
const CACHED_KEYS = 20_000;
/**
 * One list is cheaper than single GETs while it has at most this many objects for each one needed.
 */
const LISTED_PER_WANTED = 8;
/**
 * Above this size, a source's version is checked with a metadata-only GET before it is read again.
 */
const VERSION_CHECK_BYTES = 4096;

/** A response this long may have very many keys, so only a few such are parsed at a time. */
const HEAVY_PARSE_BYTES = 128 * 1024;
/**
 * A source with very many keys is digested only for its readers' dependencies. This many earlier
 * ones are digested again too, so that readers don't evict each other's digests.
 */
const KEPT_DEPENDENCIES = 32;

/** Runs one slice of CPU-heavy work, at a time of its choosing. */
export type SliceRunner = <T>(slice: () => T) => Promise<T>;

/** Runs `digestFor` to its end, and lets other work go on between its slices. */
export async function inSlices(
  slices: Generator<void, Source>,
  run?: SliceRunner,
): Promise<Source> {
  for (;;) {
    const next = run ? await run(() => slices.next()) : slices.next();
    if (next.done) return next.value;
    if (!run) await nextTurn();
  }
}

/** A source to read, and the parts of it that the caller depends on. */
interface SourceRequest {
  key: HashKey;
  address: SourceAddress;
  dependencies: readonly Dependency[];
  timeLeft?: TimeLeft;
}

interface ReaderOptions {
  timeoutMs?: number;
  runSlice?: SliceRunner;
  /** Gives each ConfigMap the `content` that fleets compare. */
  withContent?: boolean;
}

interface Cached {
  keyId: string;
  source: Source;
  checkVersionFirst: boolean;
  dependencies: readonly Dependency[];
}

/** The version of each object by name, or undefined if the list had more than one page. */
type Versions = Map<string, string | undefined> | undefined;

/**
 * Reads and digests ConfigMaps and Secrets. A result is never stale: it reflects every write that
 * finished before the call. A cached digest is used only once the API server has confirmed its
 * version.
 */
export class SourceReader {
  readonly #cache = new LRUCache<string, Cached>({
    maxSize: CACHED_KEYS,
    sizeCalculation: ({ source }) => source.values.size + 2,
  });
  /**
   * Collections that didn't fit in one page, with that page's size. They are not listed again soon.
   */
  readonly #longLists = new LRUCache<string, number>({ max: 2000, ttl: 600_000 });
  readonly #objects = new FreshReads<Source | null>();
  readonly #versions = new FreshReads<Versions>();
  readonly #names = new FreshReads<string[]>();
  readonly #heavyParses = limitedByName(1, 4);

  constructor(
    private readonly client: KubeClient,
    private readonly options: ReaderOptions = {},
  ) {}

  /** Reads every source that an update depends on. No request starts once `timeLeft` is 0. */
  async readFor(update: WorkloadUpdate, key: HashKey, timeLeft?: TimeLeft): Promise<Sources> {
    const { namespace } = update.incoming;
    const listings: Listings = {};
    for (const kind of update.listedKinds)
      listings[kind] = await this.names(kind, namespace, timeLeft);
    const all = update
      .sourcesToRead(listings)
      .map((id) => ({ id, address: addressOf(id, namespace) }));
    const sources = new Map<SourceId, Source | null>();
    const readKind = async (kind: SourceKind) => {
      const ofKind = all.filter(({ address }) => address.kind === kind);
      const versions = await this.#listVersions(kind, namespace, ofKind.length, timeLeft);
      const readOne = async ({ id, address }: (typeof all)[number]) => {
        const wanted = { key, address, dependencies: update.dependenciesOn(id), timeLeft };
        const unchanged =
          versions && address.namespace === namespace
            ? this.#cachedAtVersion(wanted, versions.get(address.name))
            : undefined;
        sources.set(id, unchanged === undefined ? await this.read(wanted) : unchanged);
      };
      await pMap(ofKind, readOne, { concurrency: PARALLEL_READS });
    };
    await Promise.all(ALL_SOURCE_KINDS.map(readKind));
    return sources;
  }

  names(kind: SourceKind, namespace: string, timeLeft?: TimeLeft): Promise<string[]> {
    const path = objectPath(kind, namespace);
    const options = {
      metadataOnly: true,
      timeoutMs: this.options.timeoutMs,
      query: { limit: 250, labelSelector: `!${SNAPSHOT}` },
    };
    const nameIn = ({ metadata }: KubeObject) => metadata?.name ?? '';
    return this.#names.read(
      path,
      (shared) => this.client.collect(path, { ...options, timeLeft: shared }, nameIn),
      timeLeft,
    );
  }

  async read(wanted: SourceRequest): Promise<Source | null> {
    const id = `${wanted.key.id}/${addressKey(wanted.address)}`;
    const source = await this.#objects.read(
      id,
      (timeLeft) => this.#load({ ...wanted, timeLeft }),
      wanted.timeLeft,
    );
    // A shared read of a large source may have been made for another caller's keys.
    return wanted.dependencies.every((each) => covers(source, each)) ? source : this.#load(wanted);
  }

  async #load(wanted: SourceRequest): Promise<Source | null> {
    const { key, address, timeLeft = NO_LIMIT } = wanted;
    const { timeoutMs, runSlice, withContent } = this.options;
    const path = pathTo(address);
    const options = { timeoutMs, timeLeft };
    if (address.kind === CSI) return readMounts(this.client, key, address, options);
    if (this.#cache.get(addressKey(address))?.checkVersionFirst) {
      const head = await this.client.get<KubeObject>(path, { ...options, metadataOnly: true });
      const unchanged = this.#cachedAtVersion(wanted, head && versionOf(head.metadata));
      if (unchanged !== undefined) return unchanged;
    }
    const text = await this.client.text(path, options).catch(unlessNotFound);
    if (text === undefined) return null;
    const digest = async () => {
      const object = parseResponse(text) as SourceObject;
      const unchanged = this.#cachedAtVersion(wanted, versionOf(object.metadata));
      if (unchanged) return unchanged;
      const earlier =
        this.#cache.get(addressKey(address))?.dependencies.slice(-KEPT_DEPENDENCIES) ?? [];
      const dependencies = [
        ...new Map(
          [...earlier, ...wanted.dependencies].map((each) => [scopeId(each), each]),
        ).values(),
      ];
      const source = await inSlices(
        digestFor(key, address, object, dependencies, withContent),
        runSlice,
      );
      const cached = {
        keyId: key.id,
        source,
        checkVersionFirst: text.length > VERSION_CHECK_BYTES,
      };
      this.#cache.set(addressKey(address), {
        ...cached,
        dependencies: source.narrowed ? dependencies : [],
      });
      return source;
    };
    if (text.length < HEAVY_PARSE_BYTES) return digest();
    return this.#heavyParses(address.namespace, async () => {
      await nextTurn();
      if (timeLeft() <= 0) throw new TimeoutError(0);
      return digest();
    });
  }

  /**
   * The cached source, if it has this version and covers the request. Null if there is no version,
   * since the source is then absent. Undefined if it must be read.
   */
  #cachedAtVersion({ key, address, dependencies }: SourceRequest, version: string | undefined) {
    if (version === undefined) return null;
    const { keyId, source } = this.#cache.get(addressKey(address)) ?? {};
    const isCurrent = keyId === key.id && source?.version === version;
    return isCurrent && dependencies.every((each) => covers(source, each)) ? source : undefined;
  }

  /**
   * Gets the versions of several sources with one list, if their namespace has few other objects.
   */
  async #listVersions(
    kind: SourceKind,
    namespace: string,
    wanted: number,
    timeLeft?: TimeLeft,
  ): Promise<Versions> {
    if (wanted < 2 || kind === CSI) return undefined;
    const path = objectPath(kind, namespace);
    const limit = wanted * LISTED_PER_WANTED;
    if (limit <= (this.#longLists.get(path) ?? 0)) return undefined;
    const list = async (shared: TimeLeft) => {
      const options = {
        metadataOnly: true,
        timeoutMs: this.options.timeoutMs,
        timeLeft: shared,
        query: { limit },
      };
      const { items, metadata } = await this.client.list<KubeObject>(path, options);
      if (!metadata.continue)
        return new Map(items.map((item) => [item.metadata?.name ?? '', versionOf(item.metadata)]));
      this.#longLists.set(path, limit);
      return undefined;
    };
    return this.#versions.read(`${path}?${limit}`, list, timeLeft);
  }
}
