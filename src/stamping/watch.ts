import { matchesGlob } from './glob.js';
import type { HashKey } from './key.js';
import type { KeyUse, Reference } from './references.js';
import { addressOf, type Source, type SourceId } from './source.js';

/** How annotations widen or narrow what the pod template reads of one source. */
export interface Scope {
  /** Keys watched though not referenced; `*` is every key. */
  extra: readonly string[];
  /** Globs over keys that don't count. */
  ignored: readonly string[];
  /** Watched because its name matched: coming and going is then no change. */
  matched: boolean;
}

/** One watched source. */
export interface Watch extends Scope {
  id: SourceId;
  reference: Reference | undefined;
}

const isIgnored = (watch: Watch, key: string) => watch.ignored.some((g) => matchesGlob(g, key));
const uses = (use: KeyUse | undefined, key: string) => use?.all || use?.keys.includes(key);

/** Whether keys that the source may gain would count. */
export function watchesEveryKey({ reference, extra }: Watch): boolean {
  return extra.includes('*') || (reference?.env.all ?? false) || (reference?.files.all ?? false);
}

/** The keys that the watch names one by one. */
export function namedKeys(watch: Watch): string[] {
  const { env, files } = watch.reference ?? {};
  const keys = new Set([...(env?.keys ?? []), ...(files?.keys ?? []), ...watch.extra]);
  return [...keys].filter((key) => key !== '*' && !isIgnored(watch, key)).sort();
}

/** What pods see of the source: a digest for each watched key that has a value. */
function visibleValues(watch: Watch, source: Source | null): Map<string, string> {
  const visible = new Map<string, string>();
  if (!source) return visible;
  const { reference, extra } = watch;
  const binary = new Set(source.binary);
  for (const key of watchesEveryKey(watch) ? [...source.values.keys()].sort() : namedKeys(watch)) {
    const digest = source.values.get(key);
    if (digest === undefined || isIgnored(watch, key)) continue;
    if (!binary.has(key)) visible.set(key, digest);
    else if (uses(reference?.files, key) || extra.includes('*') || extra.includes(key)) {
      // Moving a value to binaryData leaves its file as it was, and unsets its variable.
      visible.set(key, uses(reference?.env, key) ? `${digest}:file-only` : digest);
    }
  }
  return visible;
}

/** The watched keys that differ between two versions of a source. */
export function changedKeys(watch: Watch, before: Source | null, after: Source | null): string[] {
  const [old, current] = [visibleValues(watch, before), visibleValues(watch, after)];
  const keys = new Set([...old.keys(), ...current.keys()]);
  return [...keys].filter((key) => old.get(key) !== current.get(key)).sort();
}

/** Whether the source, or a key of it, is absent so that new pods could not start. */
export function isMissing(watch: Watch, source: Source | null): boolean {
  const { reference } = watch;
  if (!reference?.required) return false;
  if (!source) return true;
  const absent = (key: string) => !source.values.has(key) && !isIgnored(watch, key);
  const hidden = (key: string) => source.binary.includes(key) && !isIgnored(watch, key);
  return (
    reference.files.required.some(absent) ||
    reference.env.required.some((key) => absent(key) || hidden(key))
  );
}

/** The digest of what is watched of a source, or undefined while there is nothing to compare. */
export function digestWatch(
  key: HashKey,
  workloadNamespace: string,
  watch: Watch,
  source: Source | null,
): string | undefined {
  if (isMissing(watch, source) || (watch.matched && !source)) return undefined;
  const { kind, namespace, name } = addressOf(watch.id, workloadNamespace);
  // Who reads named keys cannot tell an absent object from one without those keys.
  const presence = !watchesEveryKey(watch) ? 'keys' : source ? 'present' : 'absent';
  const fields = [namespace, kind, name, presence];
  for (const [dataKey, value] of visibleValues(watch, source)) fields.push(dataKey, value);
  return key.digest('source', fields).slice(0, 16);
}
