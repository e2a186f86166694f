import type { Warn } from '../base/annotations.js';
import { messageOf } from '../base/errors.js';
import { isPermanentError } from '../kube/client/errors.js';
import { sleep } from '../support/time.js';
import type { Inspector } from './inspector.js';

const MIN_PAUSE_MS = 500;
/** An API server or a webhook that restarts is back within a few polls. */
const MAX_FAILURES = 5;

/**
 * Yields the result of `read` again and again until `deadline`, each time from a fresh Inspector. It
 * pauses for as long as the read took, so a large cluster is asked less often.
 */
export async function* poll<T>(
  first: Inspector,
  read: (inspector: Inspector) => Promise<T>,
  { deadline = Infinity, onRetry }: { deadline?: number; onRetry: Warn },
): AsyncGenerator<T> {
  let inspector = first;
  let [failures, hasWorked] = [0, false];
  for (;;) {
    const started = performance.now();
    try {
      if (hasWorked) inspector = await inspector.reopen();
      const result = await read(inspector);
      [failures, hasWorked] = [0, true];
      yield result;
    } catch (error) {
      const isFinal = !hasWorked || isPermanentError(error) || performance.now() >= deadline;
      if (isFinal || ++failures >= MAX_FAILURES) throw error;
      onRetry(`${messageOf(error)}; trying again`);
    }
    const now = performance.now();
    if (now >= deadline) return;
    await sleep(Math.min(Math.max(now - started, MIN_PAUSE_MS * 2 ** failures), deadline - now));
  }
}
