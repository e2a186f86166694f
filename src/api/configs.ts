import type { SourceObject } from '../base/objects.js';
import { hashObject } from '../clusters/hash.js';
import { objectPath } from '../kube/paths.js';
import { valueFields, type SourceKind } from '../sources/kinds.js';
import { digestSource, type Source, type SourceAddress } from '../sources/source.js';
import type { Address, Pass, Tools } from './collection.js';
import type { Config } from './schemas.js';

/** An object can have 100,000 keys, and digesting them in one go would hold up admission. */
const KEYS_A_TURN = 250;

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
  { key, signal }: Pass,
): Promise<Source | null> {
  const digest = async (object: SourceObject): Promise<Source> => {
    const values = new Map<string, string>();
    for (const [field] of valueFields(address.kind)) {
      const entries = await slicer.run(() => Object.entries(object[field] ?? {}), signal);
      for (let start = 0; start < entries.length; start += KEYS_A_TURN) {
        const part = { [field]: Object.fromEntries(entries.slice(start, start + KEYS_A_TURN)) };
        const digested = await slicer.run(() => digestSource(key, address, part), signal);
        for (const [name, value] of digested.values) values.set(name, value);
      }
    }
    const bare = digestSource(key, address, { metadata: object.metadata });
    return { ...bare, values, binary: Object.keys(object.binaryData ?? {}) };
  };
  const path = objectPath(address.kind, address.namespace, address.name);
  return (await reader.read(path, signal, digest)) ?? null;
}
