import type { FastifyReply } from 'fastify';
import type { Metrics } from '../support/metrics.js';
import { sleep } from '../support/time.js';
import type { Collection, Filter } from './collection.js';
import { toRefusal } from './failures.js';
import { Feed, type FeedContext } from './feed.js';
import { MAX_FEEDS, REVIEW_MS, STREAMS } from './limits.js';
import { Outbox } from './outbox.js';
import { Slots } from './quotas.js';
import { Refusal } from './status.js';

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
  readonly #slots = new Slots('streams', STREAMS);

  constructor(
    private readonly context: FeedContext & { metrics: Metrics; draining: AbortSignal },
  ) {}

  /** Resolves once the stream has begun. Until then, a failure is an ordinary refusal. */
  open(request: StreamRequest, reply: FastifyReply): Promise<void> {
    const { metrics, draining, log } = this.context;
    const { closed } = request;
    const leaving = () => new Refusal(503, 'this replica is stopping; connect again');
    if (draining.aborted) throw leaving();
    this.#slots.hold(request.caller, closed);
    metrics.apiStreams.inc();
    closed.addEventListener('abort', () => metrics.apiStreams.dec());
    const feed = this.#feedFor(request);

    return new Promise((resolve, reject) => {
      const over = new AbortController();
      let outbox: Outbox | undefined;
      const end = (cause: Refusal) => {
        if (over.signal.aborted) return;
        over.abort();
        if (outbox) metrics.apiStreamsEnded.inc({ reason: cause.status.reason });
        outbox?.end('ERROR', JSON.stringify(cause.status));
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
        outbox = new Outbox(raw, items, () =>
          metrics.apiStreamsEnded.inc({ reason: 'SlowReader' }),
        );
        resolve();
      };
      feed.subscribe({ begin, end, change: (type, item) => outbox?.send(type, item) }, over.signal);
      draining.addEventListener('abort', () => end(leaving()), { signal: over.signal });
      closed.addEventListener('abort', () => {
        over.abort();
        resolve();
      });
      guard(request, over.signal).catch((error: unknown) => end(toRefusal(error, log)));
    });
  }

  #feedFor({ collection, filter }: StreamRequest): Feed {
    const id = `${collection.path(filter.namespace)} ${filter.labelSelector ?? ''}`;
    const running = this.#feeds.get(id);
    if (running) return running;
    if (this.#feeds.size >= MAX_FEEDS) {
      throw new Refusal(429, `a replica streams ${MAX_FEEDS} different lists at once`);
    }
    const feed = new Feed(this.context, collection, filter, () => this.#feeds.delete(id));
    this.#feeds.set(id, feed);
    return feed;
  }
}

async function guard({ recheck }: StreamRequest, over: AbortSignal): Promise<void> {
  for (;;) {
    await sleep(REVIEW_MS, over);
    if (over.aborted) return;
    await recheck();
  }
}
