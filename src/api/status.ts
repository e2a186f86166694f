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
