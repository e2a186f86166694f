import type { ObjectMeta } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import type { BoundedReader } from '../kube/client/bounded-reader.js';
import { Catalog } from '../kube/catalog.js';
import type { SourceReader } from '../kube/sources.js';
import type { HashKey } from '../sources/key.js';
import type { SourceKind } from '../sources/kinds.js';
import type { Item } from './schemas.js';
import { StatusError } from './status.js';
import type { TimeSlicer } from './time-slicer.js';

/** What the API's collections share for reading and hashing objects. */
export interface ReadContext {
  reader: BoundedReader;
  sources: SourceReader;
  slicer: TimeSlicer;
  settings: Settings;
  catalog: Catalog;
  /** The namespace of confighash itself, and `--namespaces`. */
  installation: { own: string; only: readonly string[] };
}

/** One request, or one round of a stream. All its hashes are under one key. */
export interface ReadScope {
  key: HashKey;
  signal: AbortSignal;
}

export interface NamespacedName {
  namespace: string;
  name: string;
}

/** Which objects a list is of. Without a namespace it spans the cluster. */
export interface Filter {
  namespace?: string;
  labelSelector?: string;
}

/** An object that a list may hold. */
export interface ListedObject extends NamespacedName {
  /** While this stays the same the item can't have changed, so the object need not be read again. */
  version?: string;
}

export interface ComputedItem {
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
  select(metadata: ObjectMeta): ListedObject | undefined;
  /** Returns a function that reads one item: undefined if it is gone or doesn't belong in a list. */
  open(scope: ReadScope): (object: ListedObject) => Promise<ComputedItem | undefined>;
}

export const idOf = ({ namespace = '', name = '' }: Partial<NamespacedName>) =>
  `${namespace}/${name}`;

/** What to read for a list: its namespace, else each of `--namespaces`, else the whole cluster. */
export function namespacesToList({ installation }: ReadContext, namespace: string | undefined) {
  return namespace === undefined && installation.only.length > 0 ? installation.only : [namespace];
}

/** The candidates of a list, by id. */
export async function listObjects(
  context: ReadContext,
  collection: Collection,
  { namespace, labelSelector }: Filter,
  signal: AbortSignal,
): Promise<Map<string, ListedObject>> {
  const found = new Map<string, ListedObject>();
  for (const each of namespacesToList(context, namespace)) {
    const visit = (metadata: ObjectMeta) => {
      const object = collection.select(metadata);
      if (object) found.set(idOf(object), object);
    };
    await context.reader.scan(collection.path(each), signal, visit, labelSelector);
  }
  return found;
}

/** Has the API server check a selector, before a watch is opened with it. */
export async function checkSelector(
  context: ReadContext,
  collection: Collection,
  filter: Filter,
  signal: AbortSignal,
) {
  if (filter.labelSelector === undefined) return;
  const [first] = namespacesToList(context, filter.namespace);
  if (await context.reader.accepts(collection.path(first), signal, filter.labelSelector)) return;
  throw new StatusError(
    400,
    'labelSelector is not a Kubernetes label selector, such as app=web,tier!=db',
  );
}
