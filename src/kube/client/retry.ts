import { backoff, sleep } from '../../support/time.js';
import { isPermanentError } from './errors.js';

/** Tries a request again, with back-off, until it is answered or `giveUp` says so. */
export async function retryRequest<T>(
  request: () => Promise<T>,
  giveUp: (failures: number) => boolean,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await request();
    } catch (error) {
      if (isPermanentError(error) || giveUp(failures)) throw error;
      await sleep(backoff(failures, 5000));
    }
  }
}
