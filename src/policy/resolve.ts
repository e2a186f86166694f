// The one place that reads a workload's and a namespace's settings. For each setting the first of
// these wins: the workload's annotation, that of the Argo Rollout that refers to it, the namespace's
// annotation, and the flag or default.
import type { Warn } from '../base/annotations.js';
import { ENABLED, IGNORE, ON_FAILURE, PIN } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import type { Policy, Resolved, Setting, WatchPolicy } from './policy.js';
import { ROLL_TABLE, WATCH_TABLE, type Row, type Table } from './table.js';

/** An object whose annotations can set values. */
interface Origin {
  annotations: Strings;
  from: string;
  isOwn: boolean;
}

interface Inputs {
  workload: Workload;
  origins: Origin[];
  settings: Settings;
  warn: Warn;
}

/** All that is set for a workload, given the annotations of its namespace. */
export function resolvePolicy(workload: Workload, namespace: Strings, settings: Settings): Policy {
  const warnings: string[] = [];
  const warn = (message: string) => warnings.push(message);
  const inputs = { workload, origins: originsOf(workload, namespace), settings, warn };
  const policy = {
    ...resolveAll(WATCH_TABLE, inputs),
    ...resolveAll(ROLL_TABLE, inputs),
    warnings,
  };
  const { pin, onFailure } = policy;
  if (onFailure.isOwn && onFailure.value === 'rollback' && !pin.value)
    warn(`${ON_FAILURE} has no effect without ${PIN}`);
  return policy;
}

/** The part of the policy that says what to watch, which no namespace can set. */
export const resolveWatchPolicy = (workload: Workload, settings: Settings, warn: Warn) =>
  resolveAll(WATCH_TABLE, { workload, origins: originsOf(workload, {}), settings, warn });

function originsOf(workload: Workload, namespace: Strings): Origin[] {
  const { kind, name, annotations, referencedBy } = workload;
  const own = { annotations, from: `${kind}/${name}`, isOwn: true };
  const inherited = {
    annotations: namespace,
    from: `Namespace/${workload.namespace}`,
    isOwn: false,
  };
  if (!referencedBy) return [own, inherited];
  // `annotations` then has the Rollout's too.
  return [
    { ...own, annotations: referencedBy.own.annotations },
    { ...own, from: `${referencedBy.kind}/${referencedBy.name}` },
    inherited,
  ];
}

function resolveAll<Values>(table: Table<Values>, inputs: Inputs): Resolved<Values> {
  const resolved = {} as Resolved<Values>;
  for (const name in table) resolved[name] = resolve(table[name], inputs);
  return resolved;
}

function resolve<T>(row: Row<T>, { workload, origins, settings, warn }: Inputs): Setting<T> {
  const { annotations: parsers, isInherited, needs } = row;
  const fallback = row.fallback(settings);
  for (const { annotations, from, isOwn } of origins) {
    if (!isOwn && !isInherited) continue;
    for (const annotation in parsers) {
      const text = annotations[annotation];
      if (text === undefined) continue;
      const value = parsers[annotation]?.(text, { annotation, workload, settings, warn });
      if (value === undefined) continue;
      if (!needs || needs.isOn(settings) || value === fallback.value)
        return { value, text, from, isOwn };
      warn(`${annotation} has no effect, since the server runs without ${needs.flag}`);
      return { ...fallback, from: needs.flag };
    }
  }
  return fallback;
}

/** Why confighash watches nothing for a workload. `isPeerOn`: Reloader's or Wave's annotations opt it in. */
export function whyLeftOut(
  { runsJobs, owner }: Workload,
  { enabled, ignore, onChange }: WatchPolicy,
  { optIn }: Settings,
  isPeerOn: boolean,
): string | undefined {
  if (ignore.value) return `marked ${IGNORE}`;
  if (enabled.value === false) return `${ENABLED} is "false"`;
  if (runsJobs)
    return onChange.value || isPeerOn
      ? undefined
      : 'each of its Jobs reads the config as it starts';
  if (enabled.value ?? isPeerOn) return undefined;
  if (owner !== undefined) return `owned by a ${owner}, and not ${ENABLED}`;
  return optIn === 'annotated' ? 'not annotated, and --opt-in is annotated' : undefined;
}
