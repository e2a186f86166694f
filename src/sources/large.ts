// A ConfigMap can have 100,000 keys. Digesting them in one go would hold up every admission, and
// keeping their digests would take 15 MB. So such a source is digested in slices, for its readers.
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
/** The most that a source's keys times a dependency's `ignored` globs may be. */
const MAX_MATCHES = 10_000;
const KEYS_A_SLICE = 250;

const keysNeededBy = (dependency: Dependency) => {
  const { env, files } = dependency.reference ?? {};
  return [...namedKeys(dependency), ...(env?.required ?? []), ...(files?.required ?? [])];
};

const isCostly = (keys: number, dependency: Dependency) =>
  watchesEveryKey(dependency) && keys * dependency.ignored.length > MAX_MATCHES;

/** Whether the rule can judge this dependency by this source. If not, it must be read for it. */
export function covers(source: Source | null, dependency: Dependency): boolean {
  if (!source?.narrowed) return !isCostly(source?.values.size ?? 0, dependency);
  const { keys, digests } = source.narrowed;
  const hasWhole = !watchesEveryKey(dependency) || digests.has(scopeId(dependency));
  return hasWhole && keysNeededBy(dependency).every((key) => keys.has(key));
}

/** Digests a source so that it covers these dependencies. It yields wherever other work may run. */
export function* digestFor(
  key: HashKey,
  storedAt: SourceAddress,
  object: SourceObject,
  dependencies: readonly Dependency[],
): Generator<void, Source> {
  const address = originOf(storedAt, object);
  const fields = valueFields(address.kind).map(
    ([field]) => [field, Object.keys(object[field] ?? {})] as const,
  );
  const size = fields.reduce((sum, [, keys]) => sum + keys.length, 0);
  if (size <= MAX_KEYS && !dependencies.some((each) => isCostly(size, each))) {
    return digestSource(key, address, object);
  }

  const keys = new Set(dependencies.flatMap(keysNeededBy));
  const wholes = dependencies
    .filter(watchesEveryKey)
    .map((dependency) => ({ dependency, values: new Map<string, string>() }));
  const values = new Map<string, string>();
  const keep = (digest: string, name: string) => {
    if (keys.has(name)) values.set(name, digest);
    for (const whole of wholes)
      if (watchesKey(whole.dependency, name)) whole.values.set(name, digest);
  };
  for (const [field, all] of fields) {
    const wanted = wholes.length > 0 ? all : all.filter((name) => keys.has(name));
    for (let start = 0; start < wanted.length; start += KEYS_A_SLICE) {
      yield;
      const slice = wanted
        .slice(start, start + KEYS_A_SLICE)
        .map((name) => [name, object[field]?.[name]] as const);
      digestSource(key, address, { [field]: Object.fromEntries(slice) }).values.forEach(keep);
    }
  }
  const bare = digestSource(key, address, {
    metadata: object.metadata,
    immutable: object.immutable,
  });
  const binary = Object.keys(object.binaryData ?? {});
  const digests = new Map<string, string>();
  for (const { dependency, values: watched } of wholes) {
    yield;
    // The ignored keys are left out already, and whether one is missing is judged by `values`.
    const reference = dependency.reference && { ...dependency.reference, required: false };
    const plain = { ...dependency, ignored: [], reference };
    digests.set(
      scopeId(dependency),
      digestDependency(key, address.namespace, plain, { ...bare, values: watched, binary }) ?? '',
    );
  }
  return {
    ...bare,
    values,
    binary: binary.filter((name) => keys.has(name)),
    narrowed: { keys, digests },
  };
}
