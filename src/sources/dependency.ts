import { compileGlob } from '../base/glob.js';
import type { HashKey } from './key.js';
import { isProviderClass } from './kinds.js';
import type { KeyUse, Reference } from './references.js';
import { addressOf, type Source, type SourceId } from './source.js';

/** How a workload's annotations add to, or remove from, the keys watched in one source. */
export interface Scope {
  /** Keys to watch although the pod template doesn't reference them. `*` means every key. */
  extra: readonly string[];
  /** Globs for keys whose changes are ignored. */
  ignored: readonly string[];
  /** Selected by a Reloader pattern. Creating or deleting such a source rolls nothing. */
  matched: boolean;
  /** Its files are reloaded in place, so the dependency's reference leaves them out. See reload.ts. */
  reloaded?: true;
}

/** One source that a workload depends on, and which of its keys are watched. */
export interface Dependency extends Scope {
  id: SourceId;
  reference: Reference | undefined;
}

const compiled = new WeakMap<readonly string[], ((key: string) => boolean)[]>();

function isIgnored({ ignored }: Dependency, key: string): boolean {
  if (ignored.length === 0) return false;
  const globs = compiled.get(ignored) ?? ignored.map(compileGlob);
  compiled.set(ignored, globs);
  return globs.some((matches) => matches(key));
}

/** A cache key: dependencies on one source with the same id have the same digest and keys. */
export const scopeId = ({ reference, extra, ignored }: Dependency) =>
  JSON.stringify([reference?.env, reference?.files, extra, ignored]);

const uses = (use: KeyUse | undefined, key: string) => use?.all || use?.keys.includes(key);

/** Whether the whole source is watched, as with `envFrom`, including keys that are added later. */
export function watchesEveryKey({ reference, extra }: Dependency): boolean {
  return extra.includes('*') || (reference?.env.all ?? false) || (reference?.files.all ?? false);
}

/** Whether a change to this key is watched. Pass `*` to ask about keys that are not named. */
export const watchesKey = (dependency: Dependency, key: string) =>
  watchesEveryKey(dependency) ? !isIgnored(dependency, key) : namedKeys(dependency).includes(key);

/** The watched keys that are named explicitly, as by `configMapKeyRef` or a volume's `items`. */
export function namedKeys(dependency: Dependency): string[] {
  const { env, files } = dependency.reference ?? {};
  const keys = new Set([...(env?.keys ?? []), ...(files?.keys ?? []), ...dependency.extra]);
  return [...keys].filter((key) => key !== '*' && !isIgnored(dependency, key)).sort();
}

/** What pods see of the source: a digest for each watched key that has a value. */
export function visibleValues(dependency: Dependency, source: Source | null): Map<string, string> {
  const visible = new Map<string, string>();
  if (!source) return visible;
  const { reference, extra } = dependency;
  const binary = new Set(source.binary);
  for (const key of watchesEveryKey(dependency)
    ? [...source.values.keys()].sort()
    : namedKeys(dependency)) {
    const digest = source.values.get(key);
    if (digest === undefined || isIgnored(dependency, key)) continue;
    if (!binary.has(key)) visible.set(key, digest);
    else if (uses(reference?.files, key) || extra.includes('*') || extra.includes(key)) {
      // Moving a key to binaryData keeps its file but unsets its variable, so the digest differs.
      visible.set(key, uses(reference?.env, key) ? `${digest}:file-only` : digest);
    }
  }
  return visible;
}

/** The watched keys that differ between two versions of a source. */
export function changedKeys(
  dependency: Dependency,
  before: Source | null,
  after: Source | null,
): string[] {
  const [old, current] = [visibleValues(dependency, before), visibleValues(dependency, after)];
  const keys = new Set([...old.keys(), ...current.keys()]);
  return [...keys].filter((key) => old.get(key) !== current.get(key)).sort();
}

/** The keys that a pod needs in order to start, and that the source lacks. */
export function missingKeys(dependency: Dependency, source: Source | null): string[] {
  const { env, files } = dependency.reference ?? {};
  const absent = (key: string) => !source?.values.has(key);
  const keys = [
    ...(files?.required.filter(absent) ?? []),
    ...(env?.required.filter((key) => absent(key) || source?.binary.includes(key)) ?? []),
  ];
  return [...new Set(keys)].filter((key) => !isIgnored(dependency, key)).sort();
}

/** Whether the source, or a key of it, is absent so that new pods could not start. */
export const isMissing = (dependency: Dependency, source: Source | null) =>
  dependency.reference?.required === true &&
  (!source || missingKeys(dependency, source).length > 0);

/** The digest of a source's watched keys. Undefined if there is nothing to compare yet. */
export function digestDependency(
  key: HashKey,
  workloadNamespace: string,
  dependency: Dependency,
  source: Source | null,
): string | undefined {
  if (isMissing(dependency, source) || (dependency.matched && !source)) return undefined;
  // A SecretProviderClass's digest depends on the workload's own pods: see stamping/rotation.ts.
  if (isProviderClass(dependency.id)) return undefined;
  const precomputed = source?.narrowed?.digests.get(scopeId(dependency));
  if (precomputed !== undefined) return precomputed;
  const { kind, namespace, name } = addressOf(dependency.id, workloadNamespace);
  // A pod that reads named keys can't tell an absent object from absent keys, so both hash alike.
  const presence = !watchesEveryKey(dependency) ? 'keys' : source ? 'present' : 'absent';
  const fields = [namespace, kind, name, presence];
  for (const [dataKey, value] of visibleValues(dependency, source)) fields.push(dataKey, value);
  return key.digest('source', fields).slice(0, 16);
}
