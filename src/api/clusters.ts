import { LRUCache } from 'lru-cache';
import { versionOf } from '../base/managers.js';
import type { KubeObject, ObjectMeta } from '../base/objects.js';
import { discover, mayBeListed } from '../clusters/discovery.js';
import { hashCluster } from '../clusters/hash.js';
import { objectPath } from '../kube/client/paths.js';
import {
  idOf,
  type Address,
  type Candidate,
  type Collection,
  type Pass,
  type Tools,
} from './collection.js';
import type { Cluster } from './schemas.js';

const CACHED = 5000;

interface Hashed {
  version: string;
  /** Undefined if the Secret describes no cluster. */
  item: Cluster | undefined;
  listed: boolean;
}

/** Cluster Secrets. A result is used again only if the API server has just confirmed its version. */
export class Clusters implements Collection {
  readonly #cache = new LRUCache<string, Hashed>({ max: CACHED });

  constructor(private readonly tools: Tools) {}

  path(namespace: string | undefined): string {
    return objectPath('secret', namespace);
  }

  related(): [] {
    return [];
  }

  candidate(metadata: ObjectMeta): Candidate | undefined {
    const { namespace = '', name = '' } = metadata;
    return mayBeListed(metadata) ? { namespace, name, version: versionOf(metadata) } : undefined;
  }

  open(pass: Pass) {
    return async (candidate: Candidate) => {
      const hashed =
        this.#cached(candidate, candidate.version, pass) ?? (await this.#read(candidate, pass));
      return hashed?.item && hashed.listed ? { item: hashed.item, uses: [] } : undefined;
    };
  }

  async get(address: Address, pass: Pass): Promise<Cluster | undefined> {
    return (await this.#read(address, pass))?.item;
  }

  #cached(address: Address, version: string | undefined, { key }: Pass): Hashed | undefined {
    const hashed = this.#cache.get(`${key.id}/${idOf(address)}`);
    return hashed?.version === version ? hashed : undefined;
  }

  #read(address: Address, pass: Pass): Promise<Hashed | undefined> {
    const { reader, slicer } = this.tools;
    const { key, signal } = pass;
    const hash = (secret: KubeObject, version: string) => {
      // Another request may have hashed it while this one waited for its turn.
      const known = this.#cached(address, version, pass);
      if (known) return known;
      const found = discover(secret);
      const item = found && hashCluster(key, secret, found);
      const hashed = { version, item, listed: found?.listed ?? false };
      this.#cache.set(`${key.id}/${idOf(address)}`, hashed);
      return hashed;
    };
    return reader.read(objectPath('secret', address.namespace, address.name), signal, (secret) => {
      const version = versionOf(secret.metadata ?? {});
      return (
        this.#cached(address, version, pass) ?? slicer.run(() => hash(secret, version), signal)
      );
    });
  }
}
