import type { Options } from 'p-retry';
import { retry } from '../../support/retry.js';
import { isPermanentError } from './errors.js';

/** Retries a request to the API server after a lost connection, a 429 or a 5xx. */
export const retryRequest = <T>(request: () => Promise<T>, options: Options) =>
  retry(request, {
    maxTimeout: 5000,
    shouldRetry: ({ error }) => !isPermanentError(error),
    ...options,
  });
