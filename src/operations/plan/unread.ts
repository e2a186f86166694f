import type { Consumer } from '../../drift/declared-workload.js';
import { nameOf } from '../../kinds/names.js';
import { listSome } from '../../reporting/lists.js';
import { idAt, type SourceAddress } from '../../sources/source.js';
import type { WorkloadRecord } from '../../stamping/record/record.js';

/** The keys that a change adds to a source. */
export interface AddedKeys {
  address: SourceAddress;
  keys: string[];
  isNewSource: boolean;
}

/** A workload as the change would leave it. Its record has the keys of `extra-sources`. */
export type Reader = Pick<Consumer, 'namespace' | 'references'> & { record?: WorkloadRecord };

/** The note on new keys that no workload would read, which are often misspelt. */
export function describeUnread(
  { address, keys, isNewSource }: AddedKeys,
  readers: readonly Reader[],
): string[] {
  const read = readers.flatMap(({ namespace, references, record }) => {
    const id = idAt(address, namespace);
    const uses = references
      .filter((each) => each.id === id)
      .flatMap(({ env, files }) => [env, files]);
    const named = uses.flatMap(({ all, keys, required }) => (all ? '*' : [...keys, ...required]));
    return [...named, ...(record?.entries.get(id)?.extra ?? [])];
  });
  const known = new Set(read);
  const unread = keys.filter((key) => !known.has(key));
  // A new source without any reader is for something else, such as an Ingress.
  if (unread.length === 0 || known.has('*') || (isNewSource && known.size === 0)) return [];
  const what = `${unread.length > 1 ? 'keys' : 'key'} ${listSome(unread, 10)}`;
  return [
    `no workload reads the new ${what} of ${nameOf(address)} in ${address.namespace}; check the spelling`,
  ];
}
