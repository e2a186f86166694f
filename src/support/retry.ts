import pRetry, { type Options } from 'p-retry';

/**
 * Calls `attempt` until it succeeds, by default with no limit. The pause doubles from 200 ms, with
 * jitter so that replicas don't retry in step. A TypeError is taken for a bug, and is not retried.
 */
export const retry = <T>(attempt: () => Promise<T>, options: Options) =>
  pRetry(attempt, { retries: Infinity, minTimeout: 200, randomize: true, ...options });
