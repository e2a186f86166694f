// Reloading in place: `confighash.dev/reload-sources: configmap/rules` says that the program reads those
// files again by itself. A kubelet refreshes a mounted volume, but never a variable or a `subPath`
// mount. So such a source is still watched, but only for the keys that are read in those two ways.
import { namedKeys, watchesEveryKey, type Dependency } from './dependency.js';
import type { Reference } from './references.js';

/** What is left to watch of a reference whose files are reloaded. Pods still need the same keys to start. */
export function withoutReloaded(reference: Reference): Reference {
  const { files, subPathKeys: keys = [] } = reference;
  return keys.includes('*') ? reference : { ...reference, files: { ...files, all: false, keys } };
}

/** Whether pods have a file of this source that a kubelet keeps up to date. */
export const hasRefreshedFiles = ({ files, subPathKeys = [] }: Reference) =>
  !subPathKeys.includes('*') && (files.all || files.keys.some((key) => !subPathKeys.includes(key)));

/** Whether no change to this source's values rolls the workload. */
export const isOnlyReloaded = (dependency: Dependency | { reason: string }) =>
  'reloaded' in dependency && !watchesEveryKey(dependency) && namedKeys(dependency).length === 0;
