// A row for each setting: the annotation that sets it, how that is parsed, and what holds without it.
// A policy's field has the name of its row.
import { quote, type Warn } from '../base/annotations.js';
import { parseDuration } from '../base/duration.js';
import * as names from '../base/names.js';
import { allowsPinning, type Settings } from '../base/settings.js';
import { PAUSE_PERIOD, ROLLOUT_STRATEGY } from '../compat/reloader.js';
import { workloadRow } from '../kinds/table.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import type { Workload } from '../kinds/workload.js';
import { parseExtraSources, parseSourcePatterns, parseWholeSources } from '../sources/lists.js';
import type { RollValues, Setting, WatchValues } from './policy.js';
import { MAX_ORDER } from './spec.js';
import { parseWindow } from './window.js';

interface ParseContext {
  annotation: string;
  workload: Workload;
  settings: Settings;
  warn: Warn;
}

/** Returns undefined for a value that does not count, which lets the next origin decide. */
type Parse<T> = (text: string, context: ParseContext) => T | undefined;

export interface Row<T> {
  /** The annotations that set it, each with its parser. The first one wins. */
  annotations?: Record<string, Parse<T>>;
  /** A namespace's annotation sets it for all workloads there. */
  isInherited?: true;
  /** The flag that must be on for an annotation to have any effect. */
  needs?: { flag: string; isOn: (settings: Settings) => boolean };
  /** Whether the flag holds in place of a policy's value. */
  ceiling?: (value: T, flag: T) => boolean;
  fallback: (settings: Settings) => Setting<T>;
}

export type Table<Values> = { [Name in keyof Values]: Row<Values[Name]> };

const byDefault = <T>(value: T) => {
  const setting = { value, from: 'default' };
  return () => setting;
};

const fromFlag = <Name extends keyof Settings>(name: Name, flag: string) => ({
  fallback: (settings: Settings) => ({ value: settings[name], from: flag }),
});

const orWarn =
  <T>(parse: (text: string) => T | undefined, problem: string): Parse<T> =>
  (text, { annotation, warn }) => {
    const value = parse(text);
    if (value === undefined) warn(`${annotation}: ${quote(text)} ${problem}`);
    return value;
  };

const either = <const T extends string | boolean>(one: T, other: T) =>
  orWarn(
    (text) => [one, other].find((value) => String(value) === text),
    `is neither "${String(one)}" nor "${String(other)}"`,
  );

const boolean = either(true, false);
const duration = orWarn(parseDuration, 'is not a duration');
const order = orWarn(
  (text) => (/^\d{1,4}$/.test(text) && Number(text) <= MAX_ORDER ? Number(text) : undefined),
  `is not a whole number from 0 to ${MAX_ORDER}`,
);

/** Whoever writes `hold: yes` wants no roll, so only a value that plainly means no lets one go. */
const hold: Parse<boolean> = (text, context) => {
  if (text === 'true' || /^(?:false|no|off|0)$/i.test(text)) return boolean(text, context);
  context.warn(`${context.annotation}: ${quote(text)} is neither "true" nor "false", so it holds`);
  return true;
};

const canRestart = (workload: Workload) =>
  workloadRow(podOwnerOf(workload).kind).action === 'restart';

const strategy: Parse<WatchValues['strategy']> = (text, { annotation, workload, warn }) => {
  if (text === 'restart' && canRestart(workload)) return text;
  if (text !== 'rollout')
    warn(`${annotation}: ${quote(text)} counts only as "restart" or "rollout", on an Argo Rollout`);
  return 'rollout';
};

const onChange: Parse<'run'> = (text, { annotation, workload, warn }) => {
  if (text === 'run' && workload.runsJobs) return text;
  warn(`${annotation}: only "run" counts, and only on a CronJob`);
  return undefined;
};

const reloaderStrategy: Parse<'restart'> = (text, { workload, settings }) =>
  settings.compat.includes('reloader') && text === 'restart' && canRestart(workload)
    ? text
    : undefined;

/** Reloader honours its `pause-period` only on the kind that the annotation is named after. */
const reloaderPause: Parse<number> = (text, context) =>
  context.settings.compat.includes('reloader') &&
  PAUSE_PERIOD.startsWith(`${context.workload.kind.toLowerCase()}.`)
    ? duration(text, context)
    : undefined;

const PINNING = { flag: '--pinning', isOn: allowsPinning };

export const WATCH_TABLE: Table<WatchValues> = {
  enabled: { annotations: { [names.ENABLED]: boolean }, fallback: byDefault(undefined) },
  ignore: { annotations: { [names.IGNORE]: boolean }, fallback: byDefault(false) },
  ignoreSources: {
    annotations: { [names.IGNORE_SOURCES]: parseSourcePatterns },
    fallback: byDefault([]),
  },
  extraSources: {
    annotations: { [names.EXTRA_SOURCES]: parseExtraSources },
    fallback: byDefault([]),
  },
  reloadSources: {
    annotations: { [names.RELOAD_SOURCES]: parseWholeSources },
    fallback: byDefault([]),
  },
  onChange: { annotations: { [names.ON_CHANGE]: onChange }, fallback: byDefault(undefined) },
  strategy: {
    annotations: { [names.STRATEGY]: strategy, [ROLLOUT_STRATEGY]: reloaderStrategy },
    fallback: byDefault('rollout'),
  },
};

export const ROLL_TABLE: Table<RollValues> = {
  hold: { annotations: { [names.HOLD]: hold }, isInherited: true, fallback: byDefault(false) },
  minInterval: {
    annotations: { [names.MIN_INTERVAL]: duration },
    isInherited: true,
    fallback: byDefault(0),
  },
  pausePeriod: { annotations: { [PAUSE_PERIOD]: reloaderPause }, fallback: byDefault(0) },
  window: {
    annotations: { [names.WINDOW]: orWarn(parseWindow, 'is not CRON [ZONE] DURATION') },
    isInherited: true,
    fallback: byDefault(undefined),
  },
  order: { annotations: { [names.ORDER]: order }, isInherited: true, fallback: byDefault(0) },
  soak: { annotations: { [names.SOAK]: duration }, isInherited: true, fallback: byDefault(0) },
  fleetSources: { fallback: byDefault(undefined) },
  pin: {
    annotations: { [names.PIN]: boolean },
    isInherited: true,
    needs: PINNING,
    fallback: byDefault(false),
  },
  onFailure: {
    annotations: { [names.ON_FAILURE]: either('rollback', 'none') },
    isInherited: true,
    needs: PINNING,
    fallback: byDefault('none'),
  },
  evict: {
    annotations: { [names.EVICT]: boolean },
    isInherited: true,
    needs: { flag: '--evict', isOn: ({ evict }) => evict },
    fallback: byDefault(false),
  },
  notify: { fallback: byDefault(undefined) },
  flapLimit: fromFlag('flapLimit', '--flap-limit'),
  maxConcurrentRollouts: {
    ...fromFlag('maxConcurrentRollouts', '--max-concurrent-rollouts'),
    ceiling: (value, flag) => flag > 0 && (value === 0 || value > flag),
  },
  rolloutTimeout: fromFlag('rolloutTimeout', '--rollout-timeout'),
};
