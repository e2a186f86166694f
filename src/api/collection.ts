import type { ObjectMeta } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import type { BoundedReader } from '../kube/bounded-reader.js';
import type { HashKey } from '../sources/key.js';
import type { Item } from './schemas.js';
import type { TimeSlicer } from './time-slicer.js';

/** What the API's collections share for reading and hashing objects. */
export interface Tools {
  reader: BoundedReader;
  slicer: TimeSlicer;
  settings: Settings;
  /** The namespace of confighash itself, and `--namespaces`. */
  reach: { own: string; only: readonly string[] };
}

/** One request, or one round of a stream. All its hashes are under one key. */
export interface Pass {
  key: HashKey;
  signal: AbortSignal;
}

export interface Address {
  namespace: string;
  name: string;
}

/** An object that a list may hold. */
export interface Candidate extends Address {
  /** While this stays the same the item can't have changed, so the object need not be read again. */
  version?: string;
}

export interface Member {
  item: Item;
  /** The ids of other objects that the item depends on: `path name`, or `path *` for them all. */
  uses: readonly string[];
}

/** A kind of item that can be listed and streamed. */
export interface Collection {
  /** Where its objects are in the Kubernetes API. */
  path(namespace: string | undefined): string;
  /** The other collections that items in a namespace can depend on. */
  related(namespace: string | undefined): string[];
  /** Undefined if the metadata rules the object out. */
  candidate(metadata: ObjectMeta): Candidate | undefined;
  /** Returns a function that reads one item: undefined if it is gone or doesn't belong in a list. */
  open(pass: Pass): (candidate: Candidate) => Promise<Member | undefined>;
}

export const idOf = ({ namespace = '', name = '' }: Partial<Address>) => `${namespace}/${name}`;

/** What to read for a list: its namespace, else each of `--namespaces`, else the whole cluster. */
export function scopesOf({ reach }: Tools, namespace: string | undefined) {
  return namespace === undefined && reach.only.length > 0 ? reach.only : [namespace];
}

/** The candidates of a list, by id. */
export async function findCandidates(
  tools: Tools,
  collection: Collection,
  namespace: string | undefined,
  signal: AbortSignal,
): Promise<Map<string, Candidate>> {
  const found = new Map<string, Candidate>();
  for (const scope of scopesOf(tools, namespace)) {
    await tools.reader.scan(collection.path(scope), signal, (metadata) => {
      const candidate = collection.candidate(metadata);
      if (candidate) found.set(idOf(candidate), candidate);
    });
  }
  return found;
}
