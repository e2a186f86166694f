import type { NamespacedName } from '../base/objects.js';
import { hashObject } from '../clusters/hash.js';
import { objectPath } from '../kube/client/paths.js';
import type { Dependency } from '../sources/dependency.js';
import { CSI, type SourceKind } from '../sources/kinds.js';
import type { Source, SourceAddress } from '../sources/source.js';
import type { ReadContext, ReadScope } from './collection.js';
import type { Config } from './schemas.js';

/** The hash of a whole ConfigMap or Secret. */
export function readConfig(
  { reader, slicer }: ReadContext,
  kind: SourceKind,
  { namespace, name }: NamespacedName,
  { key, signal }: ReadScope,
): Promise<Config | undefined> {
  return reader.read(objectPath(kind, namespace, name), signal, async (object) => {
    const configHash = await slicer.run(() => hashObject(key, kind, object), signal);
    return { namespace, name, configHash, keyId: key.id };
  });
}

/** Reads a source within the API's limits on parallel reads. Null if it is absent. */
export function readSource(
  { reader, sources }: ReadContext,
  address: SourceAddress,
  dependencies: readonly Dependency[],
  { key, signal }: ReadScope,
): Promise<Source | null> {
  // A SecretProviderClass is read by listing its pods' statuses.
  const slots = address.kind === CSI ? reader.pageSlots : reader.objectSlots;
  return slots(() => sources.read({ key, address, dependencies }), signal);
}
