import { messageOf } from '../base/errors.js';
import { isPermanentError } from '../kube/client/errors.js';
import { sleep } from '../support/time.js';
import { printable } from './output.js';

const MIN_PAUSE_MS = 500;
/** An API server or a webhook that restarts is back within a few looks. */
const MAX_FAILURES = 5;

/**
 * Yields the result of `look` again and again, until `deadline` has passed. It pauses for as long as
 * a look took, so a large cluster is asked less often.
 */
export async function* poll<T>(look: () => Promise<T>, deadline = Infinity): AsyncGenerator<T> {
  let [failures, hasWorked] = [0, false];
  for (;;) {
    const started = performance.now();
    try {
      const result = await look();
      [failures, hasWorked] = [0, true];
      yield result;
    } catch (error) {
      const isFinal = !hasWorked || isPermanentError(error) || performance.now() >= deadline;
      if (isFinal || ++failures >= MAX_FAILURES) throw error;
      process.stderr.write(`note: ${printable(messageOf(error))}; trying again\n`);
    }
    const now = performance.now();
    if (now >= deadline) return;
    await sleep(Math.min(Math.max(now - started, MIN_PAUSE_MS * 2 ** failures), deadline - now));
  }
}
