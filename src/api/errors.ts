import { ApiError, ConnectionError } from '../kube/client/errors.js';
import type { Logger } from '../support/log.js';
import type { Status } from './schemas.js';

const REASONS = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  405: 'MethodNotAllowed',
  429: 'TooManyRequests',
  500: 'InternalError',
  503: 'ServiceUnavailable',
  504: 'Timeout',
} as const;

/** A failure whose message is meant for the caller. No other error's message is ever sent. */
export class StatusError extends Error {
  constructor(
    readonly code: keyof typeof REASONS,
    message: string,
  ) {
    super(message);
  }

  get status(): Status {
    const { code, message } = this;
    const reason = REASONS[code];
    return { kind: 'Status', apiVersion: 'v1', status: 'Failure', message, reason, code };
  }
}

export const unavailable = () =>
  new StatusError(
    503,
    "the Kubernetes API server did not answer confighash; confighash's log says why",
  );

/**
 * Turns any error into one that is safe to send. Only causes that can't quote a Secret are logged.
 */
export function toStatusError(error: unknown, log: Logger): StatusError {
  if (error instanceof StatusError) return error;
  if (error instanceof ApiError || error instanceof ConnectionError) {
    // A 403 names the right that is missing. Other messages can quote an object or a token.
    const isOpaque = error instanceof ApiError && error.status !== 403;
    const cause = isOpaque ? `the API server answered ${error.status}` : error.message;
    log.warn({ error: cause }, 'the hash API cannot answer');
    return unavailable();
  }
  if (error instanceof DOMException) {
    log.warn({ error: error.name }, 'the hash API cannot answer');
    return unavailable();
  }
  // Cut the message off the stack trace, since it may quote a Secret.
  const at = error instanceof Error ? error.stack?.slice(String(error).length).trim() : undefined;
  log.error({ error: error instanceof Error ? error.name : typeof error, at }, 'hash API failure');
  return new StatusError(500, 'internal error');
}
