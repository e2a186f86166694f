/** The limits of the hash API on one replica. docs/reference/hash-api.md states each of these. */

export interface Rate {
  perSecond: number;
  burst: number;
}

export const CALLER_RATE: Rate = { perSecond: 20, burst: 100 };
/** Requests from one address that have no valid token. */
export const ANONYMOUS_RATE: Rate = { perSecond: 5, burst: 50 };
export const CONNECTION_RATE: Rate = { perSecond: 100, burst: 300 };

export const MAX_CONNECTIONS = 300;
export const MAX_PIPELINED = 4;
export const MAX_NEW_TOKENS = 64;
export const REQUESTS = { each: 16, all: 64 };
export const STREAMS = { each: 10, all: 100 };
/** Different lists that are streamed at once. */
export const MAX_FEEDS = 32;

export const MAX_PAGE_ITEMS = 500;
export const MAX_PAGE_BYTES = 512 * 1024;
export const MAX_BACKLOG_BYTES = 1024 * 1024;

/** A page ends early after this long, so that a slow list still gets to its end. */
export const PAGE_MS = 10_000;
export const REQUEST_MS = 30_000;
/** How long a client may leave its socket full. */
export const WRITE_TIMEOUT_MS = 10_000;
export const IDLE_CONNECTION_MS = 30_000;
/** How long a review's answer is used, and how often a stream's access is checked. */
export const REVIEW_TTL_MS = 5000;
/** Each refusal waits this long, which caps what a client that retries at once can cost. */
export const ERROR_DELAY_MS = 100;

export const MAX_SELECTOR_LENGTH = 1024;
