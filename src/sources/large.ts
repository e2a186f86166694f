// A ConfigMap can have 100,000 keys. Digesting them at once would block every admission, and
// caching the digests would take 15 MB. So it is digested in batches, keeping only what its
// workloads need.
import type { SourceObject } from '../base/objects.js';
import {
  digestDependency,
  namedKeys,
  scopeId,
  watchesEveryKey,
  watchesKey,
  type Dependency,
} from './dependency.js';
import type { HashKey } from './key.js';
import { valueFields } from './kinds.js';
import { digestSource, originOf, type Source, type SourceAddress } from './source.js';

const MAX_KEYS = 1000;
/** The most glob matches (keys times `ignored` globs) to run without yielding. */
const MAX_MATCHES = 10_000;
const KEYS_PER_BATCH = 250;

const keysNeededBy = (dependency: Dependency) => {
  const { env, files } = dependency.reference ?? {};
  return [...namedKeys(dependency), ...(env?.required ?? []), ...(files?.required ?? [])];
};

const isCostly = (keys: number, dependency: Dependency) =>
  watchesEveryKey(dependency) && keys * dependency.ignored.length > MAX_MATCHES;

/** Whether a cached source has all that a dependency needs. If not, read it again with `digestFor`. */
export function covers(source: Source | null, dependency: Dependency): boolean {
  if (!source?.narrowed) return !isCostly(source?.values.size ?? 0, dependency);
  const { keys, digests } = source.narrowed;
  const hasDigest = !watchesEveryKey(dependency) || digests.has(scopeId(dependency));
  return hasDigest && keysNeededBy(dependency).every((key) => keys.has(key));
}

/** Digests a source for these dependencies, yielding between batches so that other work can run. */
export function* digestFor(
  key: HashKey,
  storedAt: SourceAddress,
  object: SourceObject,
  dependencies: readonly Dependency[],
  withContent = false,
): Generator<void, Source> {
  const address = originOf(storedAt, object);
  const fields = valueFields(address.kind).map(
    ([field]) => [field, Object.keys(object[field] ?? {})] as const,
  );
  const size = fields.reduce((sum, [, keys]) => sum + keys.length, 0);
  if (size <= MAX_KEYS && !dependencies.some((each) => isCostly(size, each))) {
    return digestSource(key, address, object, withContent);
  }

  const keys = new Set(dependencies.flatMap(keysNeededBy));
  const allKeyWatchers = dependencies
    .filter(watchesEveryKey)
    .map((dependency) => ({ dependency, values: new Map<string, string>() }));
  const values = new Map<string, string>();
  const keep = (digest: string, name: string) => {
    if (keys.has(name)) values.set(name, digest);
    for (const watcher of allKeyWatchers)
      if (watchesKey(watcher.dependency, name)) watcher.values.set(name, digest);
  };
  for (const [field, all] of fields) {
    const wanted = allKeyWatchers.length > 0 ? all : all.filter((name) => keys.has(name));
    for (let start = 0; start < wanted.length; start += KEYS_PER_BATCH) {
      yield;
      const slice = wanted
        .slice(start, start + KEYS_PER_BATCH)
        .map((name) => [name, object[field]?.[name]] as const);
      digestSource(key, address, { [field]: Object.fromEntries(slice) }).values.forEach(keep);
    }
  }
  const { metadata, immutable } = object;
  const withoutValues = digestSource(key, address, { metadata, immutable });
  const binary = Object.keys(object.binaryData ?? {});
  const digests = new Map<string, string>();
  for (const { dependency, values: watched } of allKeyWatchers) {
    yield;
    // `watched` already omits ignored keys, and missing keys are detected later from `values`.
    const reference = dependency.reference && { ...dependency.reference, required: false };
    const unfiltered = { ...dependency, ignored: [], reference };
    const source = { ...withoutValues, values: watched, binary };
    const digest = digestDependency(key, address.namespace, unfiltered, source);
    digests.set(scopeId(dependency), digest ?? '');
  }
  return {
    ...withoutValues,
    values,
    binary: binary.filter((name) => keys.has(name)),
    narrowed: { keys, digests },
  };
}
