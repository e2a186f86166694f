import { Readable } from 'node:stream';
import { messageOf } from '../base/errors.js';
import type { KubeObject } from '../base/objects.js';
import type { Logger } from '../support/log.js';
import { jitter, sleep } from '../support/time.js';
import type { KubeClient, RequestOptions } from './client/client.js';
import { hasStatus } from './client/errors.js';

/** How often to check whether a missing CRD has been installed. */
export const ABSENT_MS = 5000;
const MAX_BACKOFF_MS = 10_000;
/** A watch that ends sooner than this counts as a failure, so that the loop never spins. */
const MIN_WATCH_MS = 1000;

export interface WatchHandler<T> {
  /**
   * Called with a full list: at the start, and whenever events may have been lost. It need not read
   * every item.
   */
  replace(items: AsyncIterable<T>): Promise<void>;
  update(object: T): void;
  remove(object: T): void;
  /** A list or a watch has failed, and will be tried again. */
  failed?(): void;
}

export interface WatchTarget extends Pick<RequestOptions, 'query' | 'metadataOnly'> {
  path: string;
  /** Its CRD may be absent, and the collection then counts as empty. */
  isOptional?: boolean;
}

export interface WatchHealth {
  /**
   * The watch is known to work: a list finished, an event came, or the server ended it normally.
   */
  progressed(watch: string): void;
  failed(watch: string): void;
  stopped(watch: string): void;
}

export interface ReflectorContext {
  client: KubeClient;
  log: Logger;
  health: WatchHealth;
  /** Watches are renewed after this long, which bounds how long a silent one goes unnoticed. */
  watchTimeoutMs: number;
}

/**
 * Lists and watches a collection until `signal` aborts, like client-go's Reflector, and retries
 * after any failure. It keeps no objects. client-node's informer keeps them whole, stops at the
 * first error and doesn't notice a dead connection.
 */
export async function reflect<T extends KubeObject>(
  { client, log, health, watchTimeoutMs }: ReflectorContext,
  { path, query, metadataOnly, isOptional }: WatchTarget,
  handler: WatchHandler<T>,
  signal: AbortSignal,
): Promise<void> {
  // Include the selectors, so that two watches of one collection get separate metrics.
  const label = [path, ...Object.values(query ?? {})].join(' ');
  let resourceVersion: string | undefined;
  let failures = 0;

  async function list() {
    let listed: string | undefined;
    async function* items() {
      for await (const page of client.pages<T>(path, { query, metadataOnly, signal })) {
        listed ??= page.metadata.resourceVersion;
        yield* page.items;
      }
    }
    await handler.replace(items());
    resourceVersion = listed;
    health.progressed(label);
  }

  async function watch() {
    const started = performance.now();
    const timeoutSeconds = Math.ceil(jitter(watchTimeoutMs) / 1000);
    for await (const { type, object } of client.watch<T>(path, {
      query: { ...query, resourceVersion, timeoutSeconds, allowWatchBookmarks: true },
      timeoutMs: timeoutSeconds * 1100 + 1000,
      metadataOnly,
      signal,
    })) {
      if (type === 'DELETED') handler.remove(object);
      else if (type !== 'BOOKMARK') handler.update(object);
      resourceVersion = object.metadata?.resourceVersion ?? resourceVersion;
      failures = 0;
      health.progressed(label);
    }
    if (performance.now() - started < MIN_WATCH_MS) throw new Error('the watch closed at once');
    failures = 0;
    health.progressed(label);
  }

  health.progressed(label);
  for (;;) {
    try {
      await (resourceVersion === undefined ? list() : watch());
    } catch (error) {
      if (signal.aborted) break;
      if (isOptional && hasStatus(error, 404)) {
        resourceVersion = undefined;
        await handler.replace(Readable.from([]));
        health.progressed(label);
        await sleep(ABSENT_MS, signal);
        continue;
      }
      handler.failed?.();
      // List again even after a lost connection. If etcd was restored meanwhile, our
      // resourceVersion is in its future: the API server would accept the watch and send nothing.
      if (!hasStatus(error, 429)) resourceVersion = undefined;
      const expired = hasStatus(error, 410);
      log[expired ? 'debug' : 'warn']({ path, error: messageOf(error) }, 'watch failed; retrying');
      if (!expired) health.failed(label);
      // Not p-retry: this loop must outlive any error, and each event resets its back-off.
      await sleep(jitter(Math.min(100 * 2 ** ++failures, MAX_BACKOFF_MS)), signal);
    }
  }
  health.stopped(label);
}

/**
 * A handler for callers who need no objects. It calls `changed` at each event, and with no
 * arguments after each list.
 */
export const changeHandler = (
  changed: (object?: KubeObject, isDeleted?: boolean) => void,
): WatchHandler<KubeObject> => ({
  async replace(items) {
    // The first page gives the version to watch from.
    await items[Symbol.asyncIterator]().next();
    changed();
  },
  update: (object) => changed(object, false),
  remove: (object) => changed(object, true),
});

/** Calls `changed` whenever the object of that name in a collection may have changed. */
export function watchObject(
  context: ReflectorContext,
  path: string,
  name: string,
  changed: () => void,
  signal: AbortSignal,
) {
  const query = { fieldSelector: `metadata.name=${name}` };
  return reflect(context, { path, query, metadataOnly: true }, changeHandler(changed), signal);
}
