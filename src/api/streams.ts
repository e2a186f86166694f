import type { FastifyReply } from 'fastify';
import type { Metrics } from '../support/metrics.js';
import { sleep } from '../support/time.js';
import type { Collection, Filter } from './collection.js';
import { StatusError, toStatusError } from './errors.js';
import { Feed, type FeedContext } from './feed.js';
import { MAX_FEEDS, REVIEW_TTL_MS, STREAMS } from './limits.js';
import { StreamWriter } from './stream-writer.js';
import { ConcurrencyLimit } from './quotas.js';

/** Detects a client that has vanished, and keeps a quiet stream alive through NAT. */
const TCP_KEEP_ALIVE_MS = 30_000;

export interface StreamRequest {
  caller: string;
  collection: Collection;
  filter: Filter;
  /** Throws if the caller has lost access. */
  recheck: () => Promise<void>;
  /** Aborts when the response is over, for whatever reason. */
  closed: AbortSignal;
}

/** The open `?watch=true` responses. Those for the same list share one feed. */
export class Streams {
  readonly #feeds = new Map<string, Feed>();
  readonly #slots = new ConcurrencyLimit('streams', STREAMS);

  constructor(
    private readonly context: FeedContext & { metrics: Metrics; draining: AbortSignal },
  ) {}

  /**
   * Resolves once the headers are sent. An earlier failure rejects, and a later one is an ERROR
   * event.
   */
  open(request: StreamRequest, reply: FastifyReply): Promise<void> {
    const { metrics, draining, log } = this.context;
    const { closed } = request;
    const shuttingDown = () => new StatusError(503, 'this replica is stopping; connect again');
    if (draining.aborted) throw shuttingDown();
    this.#slots.hold(request.caller, closed);
    metrics.apiStreams.inc();
    closed.addEventListener('abort', () => metrics.apiStreams.dec());
    const feed = this.#feedFor(request);

    return new Promise((resolve, reject) => {
      const ended = new AbortController();
      let writer: StreamWriter | undefined;
      const end = (cause: StatusError) => {
        if (ended.signal.aborted) return;
        ended.abort();
        if (writer) metrics.apiStreamsEnded.inc({ reason: cause.status.reason });
        writer?.end('ERROR', JSON.stringify(cause.status));
        reject(cause);
      };
      const begin = (items: string[]) => {
        const { raw } = reply.hijack();
        raw.socket?.setKeepAlive(true, TCP_KEEP_ALIVE_MS);
        raw.writeHead(200, {
          'content-type': 'application/x-ndjson',
          'cache-control': 'no-store',
          'x-content-type-options': 'nosniff',
          connection: 'close',
        });
        raw.flushHeaders();
        writer = new StreamWriter(raw, items, () =>
          metrics.apiStreamsEnded.inc({ reason: 'SlowReader' }),
        );
        resolve();
      };
      feed.subscribe(
        { begin, end, change: (type, item) => writer?.send(type, item) },
        ended.signal,
      );
      draining.addEventListener('abort', () => end(shuttingDown()), { signal: ended.signal });
      closed.addEventListener('abort', () => {
        ended.abort();
        resolve();
      });
      recheckAccess(request, ended.signal).catch((error: unknown) =>
        end(toStatusError(error, log)),
      );
    });
  }

  #feedFor({ collection, filter }: StreamRequest): Feed {
    const id = `${collection.path(filter.namespace)} ${filter.labelSelector ?? ''}`;
    const running = this.#feeds.get(id);
    if (running) return running;
    if (this.#feeds.size >= MAX_FEEDS) {
      throw new StatusError(429, `a replica streams ${MAX_FEEDS} different lists at once`);
    }
    const feed = new Feed(this.context, collection, filter, () => this.#feeds.delete(id));
    this.#feeds.set(id, feed);
    return feed;
  }
}

async function recheckAccess({ recheck }: StreamRequest, ended: AbortSignal): Promise<void> {
  for (;;) {
    await sleep(REVIEW_TTL_MS, ended);
    if (ended.aborted) return;
    await recheck();
  }
}
