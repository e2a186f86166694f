import type { ObjectMeta } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import type { BoundedReader } from '../kube/client/bounded-reader.js';
import { Catalog } from '../kube/catalog.js';
import type { SourceReader } from '../kube/sources.js';
import type { HashKey } from '../sources/key.js';
import type { SourceKind } from '../sources/kinds.js';
import type { Item } from './schemas.js';
import { Refusal } from './status.js';
import type { TimeSlicer } from './time-slicer.js';

/** What the API's collections share for reading and hashing objects. */
export interface Tools {
  reader: BoundedReader;
  sources: SourceReader;
  slicer: TimeSlicer;
  settings: Settings;
  catalog: Catalog;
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

/** Which objects a list is of. Without a namespace it spans the cluster. */
export interface Filter {
  namespace?: string;
  labelSelector?: string;
}

/** An object that a list may hold. */
export interface Candidate extends Address {
  /** While this stays the same the item can't have changed, so the object need not be read again. */
  version?: string;
}

export interface Member {
  item: Item;
  /** The sources that the item depends on, such as `secret/shop/db`, or `secret/shop/*` for them all. */
  uses: readonly string[];
}

/** A kind of item that can be listed and streamed. */
export interface Collection {
  /** Where its objects are in the Kubernetes API. */
  path(namespace: string | undefined): string;
  /** The collections of sources that items in a namespace can depend on. */
  related(namespace: string | undefined): { kind: SourceKind; namespace: string | undefined }[];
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
  { namespace, labelSelector }: Filter,
  signal: AbortSignal,
): Promise<Map<string, Candidate>> {
  const found = new Map<string, Candidate>();
  for (const scope of scopesOf(tools, namespace)) {
    const visit = (metadata: ObjectMeta) => {
      const candidate = collection.candidate(metadata);
      if (candidate) found.set(idOf(candidate), candidate);
    };
    await tools.reader.scan(collection.path(scope), signal, visit, labelSelector);
  }
  return found;
}

/** Has the API server check a selector, before a watch is opened with it. */
export async function checkSelector(
  tools: Tools,
  collection: Collection,
  filter: Filter,
  signal: AbortSignal,
) {
  if (filter.labelSelector === undefined) return;
  const [scope] = scopesOf(tools, filter.namespace);
  if (await tools.reader.accepts(collection.path(scope), signal, filter.labelSelector)) return;
  throw new Refusal(
    400,
    'labelSelector is not a Kubernetes label selector, such as app=web,tier!=db',
  );
}
