import pLimit from 'p-limit';

/** Runs at most `concurrency` tasks at once, and skips one whose signal aborted while it waited. */
export function limited(concurrency: number) {
  const limit = pLimit(concurrency);
  return <T>(task: () => T | Promise<T>, signal?: AbortSignal): Promise<T> =>
    limit(() => {
      signal?.throwIfAborted();
      return task();
    });
}
