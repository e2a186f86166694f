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

/**
 * Runs at most `each` tasks for one name, such as a namespace, and `all` in total. So one name's
 * backlog can't hold up the others.
 */
export function limitedByName(each: number, all: number) {
  const shared = pLimit(all);
  const limits = new Map<string, { limit: ReturnType<typeof pLimit>; tasks: number }>();
  return async <T>(name: string, task: () => Promise<T>): Promise<T> => {
    const own = limits.get(name) ?? { limit: pLimit(each), tasks: 0 };
    limits.set(name, own);
    own.tasks++;
    try {
      return await own.limit(() => shared(task));
    } finally {
      if (--own.tasks === 0) limits.delete(name);
    }
  };
}
