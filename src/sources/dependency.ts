import { compileGlob } from '../base/glob.js';
import type { HashKey } from './key.js';
import { isProviderClass } from './kinds.js';
import type { KeyUse, Reference } from './references.js';
import { addressOf, type Source, type SourceId } from './source.js';

/** How annotations widen or narrow what the pod template reads of one source. */
export interface Scope {
  /** Keys watched though not referenced; `*` is every key. */
  extra: readonly string[];
  /** Globs over keys that don't count. */
  ignored: readonly string[];
  /** Selected by a Reloader pattern. Creating or deleting such a source rolls nothing. */
  matched: boolean;
}

/** One source that a workload depends on, and which of its keys count. */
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

/** Equal for dependencies on one source that give the same digest, and need the same keys. */
export const scopeId = ({ reference, extra, ignored }: Dependency) =>
  JSON.stringify([reference?.env, reference?.files, extra, ignored]);

const uses = (use: KeyUse | undefined, key: string) => use?.all || use?.keys.includes(key);

/** Whether keys that the source may gain would count. */
export function watchesEveryKey({ reference, extra }: Dependency): boolean {
  return extra.includes('*') || (reference?.env.all ?? false) || (reference?.files.all ?? false);
}

/** Whether a change to this key would count. `*` stands for keys that nobody names. */
export const watchesKey = (dependency: Dependency, key: string) =>
  watchesEveryKey(dependency) ? !isIgnored(dependency, key) : namedKeys(dependency).includes(key);

/** The keys that the dependency names one by one. */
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
      // Moving a value to binaryData leaves its file as it was, and unsets its variable.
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

/** The digest of what is watched of a source, or undefined while there is nothing to compare. */
export function digestDependency(
  key: HashKey,
  workloadNamespace: string,
  dependency: Dependency,
  source: Source | null,
): string | undefined {
  if (isMissing(dependency, source) || (dependency.matched && !source)) return undefined;
  // Which of its pods' reports counts depends on the workload: see stamping/rotation.ts.
  if (isProviderClass(dependency.id)) return undefined;
  const kept = source?.narrowed?.digests.get(scopeId(dependency));
  if (kept !== undefined) return kept;
  const { kind, namespace, name } = addressOf(dependency.id, workloadNamespace);
  // To a pod that reads named keys, an absent object equals one that lacks them, so both hash alike.
  const presence = !watchesEveryKey(dependency) ? 'keys' : source ? 'present' : 'absent';
  const fields = [namespace, kind, name, presence];
  for (const [dataKey, value] of visibleValues(dependency, source)) fields.push(dataKey, value);
  return key.digest('source', fields).slice(0, 16);
}
