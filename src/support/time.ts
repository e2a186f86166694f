import { setTimeout as delay } from 'node:timers/promises';

/** Resolves after `ms`, or as soon as `signal` aborts. Never rejects. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => undefined);
}

/** Between one and one and a half times `ms`, so that replicas don't act in step. */
export const jitter = (ms: number) => ms * (1 + Math.random() / 2);

/** How many milliseconds a caller will still wait. It drops to 0 as soon as the caller has gone. */
export type TimeLeft = () => number;

export const NO_LIMIT: TimeLeft = () => Infinity;

/** Counts down from `ms`, starting now. */
export function countdown(ms: number): TimeLeft {
  const end = performance.now() + ms;
  return () => Math.max(end - performance.now(), 0);
}

export class TimeoutError extends Error {
  constructor(ms: number) {
    super(`no answer within ${Math.round(ms)} ms`);
  }
}

/** Stops waiting for `work` after `ms`. The work itself goes on. */
export function withDeadline<T>(work: Promise<T>, ms: number): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new TimeoutError(ms)), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
