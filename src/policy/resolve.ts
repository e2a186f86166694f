// The one place that works out a workload's settings. For each setting the first of these wins:
//
// 1. A ClusterConfigPolicy that enforces.
// 2. The workload's annotation, and then that of the Argo Rollout that refers to it.
// 3. A ConfigPolicy.
// 4. The namespace's annotation.
// 5. Any other ClusterConfigPolicy.
// 6. The flag, or the default.
import type { Warn } from '../base/annotations.js';
import { ENABLED, IGNORE, ON_FAILURE, PIN } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import { selects } from '../base/selector.js';
import type { Settings } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import { matchesAny } from '../sources/lists.js';
import type { ConfigPolicy, Inherited } from './config-policy.js';
import { warnOfMisplaced } from './misplaced.js';
import type { Fleet, Policy, Resolved, Setting, WatchPolicy } from './policy.js';
import { ROLL_TABLE, WATCH_TABLE, type Row, type Table } from './table.js';

/** An object whose annotations can set values. */
interface Annotated {
  annotations: Strings;
  from: string;
  isOwn: boolean;
}

type Origin = Annotated | ConfigPolicy;

interface Inputs {
  workload: Workload;
  origins: Origin[];
  settings: Settings;
  warn: Warn;
}

/** All that is set for a workload, given what its namespace passes on. */
export function resolvePolicy(
  workload: Workload,
  inherited: Inherited,
  settings: Settings,
): Policy {
  const warnings: string[] = [];
  const warn = (message: string) => warnings.push(message);
  const inputs = { workload, origins: originsOf(workload, inherited), settings, warn };
  const values = { ...resolveAll(WATCH_TABLE, inputs), ...resolveAll(ROLL_TABLE, inputs) };
  const policy = {
    ...values,
    fleet: fleetOf(workload, values),
    warnings,
    isUncertain: inherited.isUnreadable === true,
  };
  const { pin, onFailure } = policy;
  if (onFailure.isOwn && onFailure.value === 'rollback' && !pin.value)
    warn(`${ON_FAILURE} has no effect without ${PIN}`);
  if (policy.isUncertain) warn('the policies cannot be listed, so one may not be in force');
  warnOfMisplaced(workload, inherited.annotations, settings, warn);
  return policy;
}

function fleetOf(
  { references }: Workload,
  { fleetSources: { value, from }, extraSources }: Pick<Policy, 'fleetSources' | 'extraSources'>,
): Fleet | undefined {
  if (!value) return undefined;
  const ids = new Set([...references, ...extraSources.value].map(({ id }) => id));
  const sources = [...ids].filter((id) => matchesAny(value.patterns, id));
  return sources.length > 0 ? { from, limit: value.limit, sources } : undefined;
}

/** The warnings that hold whatever the server's flags and the namespace may set. */
export const certainWarnings = (workload: Workload, settings: Settings) =>
  resolvePolicy(
    workload,
    { annotations: { [PIN]: 'true' } },
    { ...settings, pinning: ['configmaps'], evict: true },
  ).warnings;

/** The part of the policy that says what to watch. */
export const resolveWatchPolicy = (
  workload: Workload,
  inherited: Inherited,
  settings: Settings,
  warn: Warn,
) => resolveAll(WATCH_TABLE, { workload, origins: originsOf(workload, inherited), settings, warn });

function originsOf(workload: Workload, inherited: Inherited): Origin[] {
  const { kind, name, annotations, labels, referencedBy } = workload;
  const own = { annotations, from: `${kind}/${name}`, isOwn: true };
  const policies = inherited.policies?.filter(({ spec }) => selects(spec.selector, labels)) ?? [];
  return [
    ...policies.filter(({ spec }) => spec.enforce),
    // With a Rollout, `annotations` has the Rollout's too.
    ...(referencedBy
      ? [
          { ...own, annotations: referencedBy.own.annotations },
          { ...own, from: `${referencedBy.kind}/${referencedBy.name}` },
        ]
      : [own]),
    ...policies.filter(({ kind }) => kind === 'ConfigPolicy'),
    { annotations: inherited.annotations, from: `Namespace/${workload.namespace}`, isOwn: false },
    ...policies.filter(({ kind, spec }) => kind === 'ClusterConfigPolicy' && !spec.enforce),
  ];
}

function resolveAll<Values>(table: Table<Values>, inputs: Inputs): Resolved<Values> {
  const resolved = {} as Resolved<Values>;
  for (const name in table) resolved[name] = resolve(name, table[name], inputs);
  return resolved;
}

function resolve<T>(name: string, row: Row<T>, inputs: Inputs): Setting<T> {
  const { origins, settings, warn } = inputs;
  const { needs, ceiling } = row;
  const fallback = row.fallback(settings);
  for (const origin of origins) {
    const [setting, written] =
      'values' in origin ? setBy<T>(origin, name) : annotatedOn(origin, row, inputs);
    if (!setting) continue;
    if (ceiling?.(setting.value, fallback.value)) return fallback;
    if (!needs || needs.isOn(settings) || setting.value === fallback.value) return setting;
    warn(`${written} has no effect, since the server runs without ${needs.flag}`);
    return { ...fallback, from: needs.flag };
  }
  return fallback;
}

/** A setting, and what a warning calls the place where it is written. Empty if it isn't set. */
type Found<T> = [setting: Setting<T>, written: string] | [];

function setBy<T>({ values }: ConfigPolicy, name: string): Found<T> {
  const setting = (values as Record<string, Setting<T> | undefined>)[name];
  return setting ? [setting, `spec.${name} of ${setting.from}`] : [];
}

function annotatedOn<T>(
  { annotations, from, isOwn }: Annotated,
  { annotations: parsers, isInherited }: Row<T>,
  { workload, settings, warn }: Inputs,
): Found<T> {
  if (!isOwn && !isInherited) return [];
  for (const annotation in parsers) {
    const text = annotations[annotation];
    if (text === undefined) continue;
    const value = parsers[annotation]?.(text, { annotation, workload, settings, warn });
    if (value !== undefined) return [{ value, text, from, isOwn }, annotation];
  }
  return [];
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
