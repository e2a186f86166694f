import { LRUCache } from 'lru-cache';
import { versionOf } from '../base/managers.js';
import {
  namespacedId,
  type KubeObject,
  type NamespacedName,
  type ObjectMeta,
} from '../base/objects.js';
import { discover, mayBeListed } from '../clusters/discovery.js';
import { hashCluster } from '../clusters/hash.js';
import { objectPath } from '../kube/client/paths.js';
import type { Collection, ListedObject, ReadContext, ReadScope } from './collection.js';
import type { Cluster } from './schemas.js';

const MAX_CACHED = 5000;

interface Hashed {
  version: string;
  /** Undefined if the Secret describes no cluster. */
  item: Cluster | undefined;
  listed: boolean;
}

/**
 * The `clusters` resource: Secrets that describe a cluster. Hashes are cached by the Secret's
 * version, which each request reads afresh.
 */
export class Clusters implements Collection {
  readonly #cache = new LRUCache<string, Hashed>({ max: MAX_CACHED });

  constructor(private readonly context: ReadContext) {}

  path(namespace: string | undefined): string {
    return objectPath('secret', namespace);
  }

  related(): [] {
    return [];
  }

  select(metadata: ObjectMeta): ListedObject | undefined {
    const { namespace = '', name = '' } = metadata;
    return mayBeListed(metadata) ? { namespace, name, version: versionOf(metadata) } : undefined;
  }

  open(scope: ReadScope) {
    return async (object: ListedObject) => {
      const hashed =
        this.#cached(object, object.version, scope) ?? (await this.#read(object, scope));
      return hashed?.item && hashed.listed ? { item: hashed.item, uses: [] } : undefined;
    };
  }

  async get(address: NamespacedName, scope: ReadScope): Promise<Cluster | undefined> {
    return (await this.#read(address, scope))?.item;
  }

  #cached(
    address: NamespacedName,
    version: string | undefined,
    { key }: ReadScope,
  ): Hashed | undefined {
    const hashed = this.#cache.get(`${key.id}/${namespacedId(address)}`);
    return hashed?.version === version ? hashed : undefined;
  }

  #read(address: NamespacedName, scope: ReadScope): Promise<Hashed | undefined> {
    const { reader, slicer } = this.context;
    const { key, signal } = scope;
    const hash = (secret: KubeObject, version: string) => {
      // Another request may have hashed this Secret while this one was queued.
      const known = this.#cached(address, version, scope);
      if (known) return known;
      const found = discover(secret);
      const item = found && hashCluster(key, secret, found);
      const hashed = { version, item, listed: found?.listed ?? false };
      this.#cache.set(`${key.id}/${namespacedId(address)}`, hashed);
      return hashed;
    };
    return reader.read(objectPath('secret', address.namespace, address.name), signal, (secret) => {
      const version = versionOf(secret.metadata ?? {});
      return (
        this.#cached(address, version, scope) ?? slicer.run(() => hash(secret, version), signal)
      );
    });
  }
}
