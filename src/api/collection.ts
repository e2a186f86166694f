import { namespacedId, type NamespacedName, type ObjectMeta } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import type { BoundedReader } from '../kube/client/bounded-reader.js';
import { Catalog } from '../kube/catalog.js';
import { watchScopes, type InstallationScope, type Namespaces } from '../kube/namespaces.js';
import type { SourceReader } from '../kube/sources.js';
import type { HashKey } from '../sources/key.js';
import type { SourceKind } from '../sources/kinds.js';
import { StatusError } from './errors.js';
import type { Item } from './schemas.js';
import type { TimeSlicer } from './time-slicer.js';

/** What the API's collections share for reading and hashing objects. */
export interface ReadContext {
  reader: BoundedReader;
  sources: SourceReader;
  slicer: TimeSlicer;
  settings: Settings;
  catalog: Catalog;
  installation: InstallationScope;
  namespaces: Pick<Namespaces, 'onChange' | 'withFreshPolicies'>;
}

/**
 * The key and the cancellation of one request, or of one update of a stream. Fixing the key keeps a
 * response's hashes comparable if the key is replaced meanwhile.
 */
export interface ReadScope {
  key: HashKey;
  signal: AbortSignal;
}

/** Selects the objects of a list. Without a namespace it spans the cluster. */
export interface Filter {
  namespace?: string;
  labelSelector?: string;
}

/** A Kubernetes object as a metadata-only list shows it. Its item is not yet computed. */
export interface ListedObject extends NamespacedName {
  /** The object's version. A watch event with the same version needs no new read. */
  version?: string;
}

export interface ComputedItem {
  item: Item;
  /** The sources that the item depends on, such as `secret/shop/db`, or `secret/shop/*` for them all. */
  uses: readonly string[];
  /** When the item changes even if no object does, as at a rollout's deadline. In milliseconds. */
  expiresAt?: number;
}

/** A resource of the hash API that can be listed and streamed, such as `clusters`. */
export interface Collection {
  /** The Kubernetes API path of the objects that its items are computed from. */
  path(namespace: string | undefined): string;
  /** The collections of sources that items in a namespace can depend on. */
  related(namespace: string | undefined): { kind: SourceKind; namespace: string | undefined }[];
  /** Undefined if the metadata already shows that the object is no item of this collection. */
  select(metadata: ObjectMeta): ListedObject | undefined;
  /** Returns a function that reads one item: undefined if it is gone or doesn't belong in a list. */
  open(scope: ReadScope): (object: ListedObject) => Promise<ComputedItem | undefined>;
}

/**
 * The namespaces that a list must read: the one asked for, else each of `--namespaces`, else
 * `undefined` for the whole cluster.
 */
export function namespacesToList({ installation }: ReadContext, namespace: string | undefined) {
  return namespace === undefined ? watchScopes(installation.only) : [namespace];
}

/** Lists the objects that may be items of a collection, by `namespace/name`. */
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
      if (object) found.set(namespacedId(object), object);
    };
    await context.reader.scan(collection.path(each), signal, visit, labelSelector);
  }
  return found;
}

/** Has the API server parse a label selector, so that a bad one gets a 400, not a failed watch. */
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
