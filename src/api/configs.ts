import type { SourceObject } from '../base/objects.js';
import { hashObject } from '../clusters/hash.js';
import { readMounts } from '../kube/mounts.js';
import { objectPath } from '../kube/client/paths.js';
import type { Dependency } from '../sources/dependency.js';
import { CSI, type SourceKind } from '../sources/kinds.js';
import { digestFor } from '../sources/large.js';
import type { Source, SourceAddress } from '../sources/source.js';
import type { Address, Pass, Tools } from './collection.js';
import type { Config } from './schemas.js';

/** The hash of a whole ConfigMap or Secret. */
export function readConfig(
  { reader, slicer }: Tools,
  kind: SourceKind,
  { namespace, name }: Address,
  { key, signal }: Pass,
): Promise<Config | undefined> {
  return reader.read(objectPath(kind, namespace, name), signal, async (object) => {
    const configHash = await slicer.run(() => hashObject(key, kind, object), signal);
    return { namespace, name, configHash, keyId: key.id };
  });
}

/** A source as the stamping rule takes it. Null if it is absent. */
export async function readSource(
  { reader, slicer }: Tools,
  address: SourceAddress,
  dependencies: readonly Dependency[],
  { key, signal }: Pass,
): Promise<Source | null> {
  if (address.kind === CSI)
    return reader.with(signal, (client, options) => readMounts(client, key, address, options));
  const digest = async (object: SourceObject): Promise<Source> => {
    const slices = digestFor(key, address, object, dependencies);
    for (;;) {
      const next = await slicer.run(() => slices.next(), signal);
      if (next.done) return next.value;
    }
  };
  const path = objectPath(address.kind, address.namespace, address.name);
  return (await reader.read(path, signal, digest)) ?? null;
}
