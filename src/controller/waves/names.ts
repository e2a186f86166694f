// What one workload's record calls another that it waits for, or is halted by.
import { nameOf } from '../../kinds/names.js';
import { ELSEWHERE } from '../../pacing/waves.js';
import type { HashKey } from '../../sources/key.js';
import type { Observed } from '../observed/workload.js';

/** The name travels in a field manager, which has 128 characters. This fits `statefulset/` and 63 more. */
const MAX_LENGTH = 75;

/** Such as `deployment/web`, for workloads of the same namespace. */
export const shortNameOf = ({ workload }: Observed) => nameOf(workload).slice(0, MAX_LENGTH);

/** A name that tells nothing to a team in another namespace. */
export const aliasOf = ({ id }: Observed, key: HashKey) =>
  ELSEWHERE + key.digest('workload', [id]).slice(0, 12);

/** Whether a name from a record means this workload. A record may have more of a long name. */
export const isKnownAs = (observed: Observed, name: string, key: HashKey) =>
  name.startsWith(ELSEWHERE)
    ? name === aliasOf(observed, key)
    : name.slice(0, MAX_LENGTH) === shortNameOf(observed);
