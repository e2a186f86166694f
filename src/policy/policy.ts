import type { Settings } from '../base/settings.js';
import type { ExtraSource, SourcePattern } from '../sources/lists.js';
import type { SourceId } from '../sources/source.js';
import type { NotifyFormat } from './spec.js';
import type { RollWindow } from './window.js';

/** One value in force for a workload, such as `{ value: 1800000, text: '30m', from: 'Namespace/shop' }`. */
export interface Setting<T> {
  value: T;
  /** The value as it was written, if it was written as text. */
  text?: string;
  /** An object such as `Deployment/web` or `ConfigPolicy/api`, a flag such as `--evict`, or `default`. */
  from: string;
  /** The workload itself sets it, and does not inherit it. */
  isOwn?: boolean;
}

/** What to watch for a workload. This part is known before its namespace or any source is read. */
export interface WatchValues {
  enabled: boolean | undefined;
  ignore: boolean;
  ignoreSources: SourcePattern[];
  extraSources: ExtraSource[];
  reloadSources: SourcePattern[];
  onChange: 'run' | undefined;
  strategy: 'rollout' | 'restart';
}

/** When and how a workload rolls. Durations are in milliseconds. */
export interface RollValues extends Pick<
  Settings,
  'flapLimit' | 'maxConcurrentRollouts' | 'rolloutTimeout'
> {
  hold: boolean;
  minInterval: number;
  /** Reloader's `pause-period`: the first change begins a wait of this length. */
  pausePeriod: number;
  window: RollWindow | undefined;
  order: number;
  soak: number;
  fleetSources: FleetSources | undefined;
  pin: boolean;
  onFailure: 'rollback' | 'none';
  evict: boolean;
  notify: Channel | undefined;
}

/** The ConfigMaps whose copies in many namespaces are one change. */
export interface FleetSources {
  patterns: SourcePattern[];
  /** How many rollouts for them may be under way in all those namespaces. 0 is no limit. */
  limit: number;
}

/** A workload's place in a fleet. */
export interface Fleet {
  /** Such as `ClusterConfigPolicy/ca`. */
  from: string;
  limit: number;
  /** Those of its ConfigMaps that are copies. */
  sources: SourceId[];
}

/** Where a team wants its notices: at the URL in a Secret of the workload's namespace. */
export interface Channel {
  secretName: string;
  format: NotifyFormat;
}

export type Resolved<Values> = { [Name in keyof Values]: Setting<Values[Name]> };

export type WatchPolicy = Resolved<WatchValues>;

/** All that is set for one workload, with a warning for each annotation that had to be passed over. */
export interface Policy extends WatchPolicy, Resolved<RollValues> {
  /** Undefined unless it reads one of `fleetSources`. */
  fleet: Fleet | undefined;
  warnings: string[];
  /** The policies could not be listed, so one that sets something else may be missing here. */
  isUncertain: boolean;
}

/** Whether its rolls for config wait for the wave scheduler, even without a limit. */
export const isStaged = ({ order, soak, fleet }: Policy) =>
  order.value > 0 || soak.value > 0 || fleet !== undefined;

export const takesTurns = (policy: Policy) =>
  policy.maxConcurrentRollouts.value > 0 || isStaged(policy);

/** A halt ends with the waves, but not because the policy that asks for them can't be read. */
export const keepsHalts = (policy: Policy) => takesTurns(policy) || policy.isUncertain;
