import type { NamespacedName } from '../base/objects.js';
import { hashObject } from '../clusters/hash.js';
import { objectPath } from '../kube/client/paths.js';
import type { SourceKind } from '../sources/kinds.js';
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
