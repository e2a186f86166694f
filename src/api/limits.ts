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
/** How many different lists may be streamed at once. */
export const MAX_FEEDS = 32;

export const MAX_PAGE_ITEMS = 500;
export const MAX_PAGE_BYTES = 512 * 1024;
export const MAX_BACKLOG_BYTES = 1024 * 1024;

/** A page is cut short after this long, so that a slow list makes progress before it times out. */
export const PAGE_MS = 10_000;
export const REQUEST_MS = 30_000;
/** A client that reads nothing for this long is disconnected. */
export const WRITE_TIMEOUT_MS = 10_000;
export const IDLE_CONNECTION_MS = 30_000;
/**
 * How long a TokenReview or SubjectAccessReview is cached, and how often an open stream's access is
 * checked again.
 */
export const REVIEW_TTL_MS = 5000;
/** Each error response is delayed by this long, to slow down a client that retries at once. */
export const ERROR_DELAY_MS = 100;

export const MAX_SELECTOR_LENGTH = 1024;
