// Tells one change from another. The log holds no digest, so it goes by resourceVersions and by the
// times in `managedFields`. Neither depends on the key, or on who leads.
import { createHash } from 'node:crypto';
import { unixTime } from '../base/duration.js';
import type { ConfigChange } from './spec.js';

/** What is known of a write to a source. Times are Unix seconds. */
export interface Write {
  /** A resourceVersion of the source, from that write or after it. */
  version: number;
  /** Empty if they are not known. */
  keys: readonly string[];
  /** When the field managers of those keys last wrote. */
  at?: number;
  /** When any manager last wrote, if `version` is the source's present one. */
  writtenAt?: number;
}

type Logged = Pick<ConfigChange, 'spec'> & { status: Pick<ConfigChange['status'], 'latest'> };

export const versionIn = ({ resourceVersion }: { resourceVersion?: string }) =>
  Number(resourceVersion ?? 0);

/** Such as `db-7f3a9c`. Two leaders give one change the same name. */
export function nameFor({ source, time, resourceVersion }: ConfigChange['spec'], length = 6) {
  const suffix = createHash('sha256').update([source, time, resourceVersion].join(' '));
  const name = source.slice(source.indexOf('/') + 1, 200).replace(/[-.]+$/, '');
  return `${name}-${suffix.digest('hex').slice(0, length)}`;
}

export const newestFirst = (a: Logged, b: Logged) =>
  unixTime(b.spec.time) - unixTime(a.spec.time) || versionIn(b.spec) - versionIn(a.spec);

/** When the last change that an entry stands for was made, in Unix seconds. */
export const lastTimeOf = ({ spec, status }: Pick<ConfigChange, 'spec' | 'status'>) =>
  unixTime(status.repeats ? status.latest.time : spec.time);

/** The entry for a write, among those of its source, which are sorted `newestFirst`. */
export function findChange<T extends Logged>(all: readonly T[], write: Write): T | undefined {
  const { version, keys, at, writtenAt } = write;
  const hasKeys = ({ spec }: T) =>
    keys.length === 0 ||
    !spec.keys ||
    spec.moreKeys ||
    keys.some((key) => spec.keys?.includes(key));
  const found =
    all.find(
      (each) =>
        versionIn(each.spec) === version || (versionIn(each.spec) < version && hasKeys(each)),
    ) ??
    // The source may have been labelled between the write and the version at which it was logged.
    all.find((each) => unixTime(each.spec.time) === at && hasKeys(each));
  if (!found || version <= versionIn(found.status.latest)) return found;
  // A revision brings all that had changed by then, so its version may be that of other keys' change.
  const spans = ({ spec, status }: T) =>
    versionIn(spec) <= version && version <= versionIn(status.latest);
  if (writtenAt === undefined && all.some(spans)) return found;
  // Somebody has written since. That is the same change if the keys' own managers have not.
  const knownAt = unixTime(found.status.latest.time);
  return at !== undefined && at <= knownAt && (at < knownAt || (writtenAt ?? Infinity) > at)
    ? found
    : undefined;
}
