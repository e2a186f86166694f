/** The fields of a `Status` object, which is the body of the API server's errors. */
export interface Status {
  code?: number;
  reason?: string;
  message?: string;
}

/** The API server responded with an error status. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string | undefined,
    message: string,
  ) {
    super(message);
  }
}

export const apiError = (status: number, { reason, message }: Status) =>
  new ApiError(status, reason, message ?? `the API server answered ${status}`);

/** No usable response came from the API server. */
export class ConnectionError extends Error {}

/** A response was longer than the request's `maxBytes`. */
export class ResponseTooLargeError extends Error {}

export const hasStatus = (error: unknown, status: number): error is ApiError =>
  error instanceof ApiError && error.status === status;

/** A 4xx other than 429: sending the same request again would fail in the same way. */
export const isPermanentError = (error: unknown) =>
  error instanceof ApiError && error.status < 500 && error.status !== 429;

/** For `.catch()`: turns a missing object into undefined. A 404 from a proxy still throws. */
export function unlessNotFound(error: unknown): undefined {
  if (!hasStatus(error, 404) || error.reason !== 'NotFound') throw error;
}

/** For `.catch()`: turns an error with one of these statuses into undefined. */
export const unlessStatus =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!statuses.some((status) => hasStatus(error, status))) throw error;
  };

/** For a CRD that may be missing. The 404 of an unknown group has no reason. */
export const unlessAbsent = unlessStatus(404);

/** For callers that can do without the result. */
export const unlessForbidden = unlessStatus(403);
