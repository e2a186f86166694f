import { STAMP } from './names.js';

export const PEERS = ['reloader', 'wave'] as const;
export type Peer = (typeof PEERS)[number];

/** An entry of `--workload-kinds`, such as `apps.kruise.io/v1alpha1/clonesets=spec.template`. */
export interface CustomKind {
  apiVersion: string;
  resource: string;
  templatePath: readonly string[];
}

/** The flags of `confighash serve` that affect how workloads are stamped and rolled. */
export interface Settings {
  /** The pod template annotation that holds the stamp. */
  annotation: string;
  adopt: 'record' | 'restart';
  optIn: 'all' | 'annotated';
  compat: readonly Peer[];
  /** Other namespaces whose objects Wave's `extra-*` annotations may name. */
  sharedNamespaces: readonly string[];
  /** The field managers whose writes the webhook leaves exactly as they are. */
  exactManagers: readonly string[];
  /** The most rolls that one workload may have in a period. 0 rolls means no limit. */
  flapLimit: { rolls: number; periodMs: number };
  /** 0 means no limit. */
  maxConcurrentRollouts: number;
  /** How long a rollout may take before it counts as failed, in milliseconds. */
  rolloutTimeout: number;
  /** The kinds of source that workloads may pin. */
  pinning: readonly 'configmaps'[];
  evict: boolean;
  argoRollouts: boolean;
  cronjobs: boolean;
  workloadKinds: readonly CustomKind[];
  csi: boolean;
  /** ConfigPolicies and ClusterConfigPolicies count. */
  policies: boolean;
  /** The leader keeps a ConfigChange for each change. */
  changes: boolean;
  /** It only logs what it would do. */
  observe: boolean;
}

export const DEFAULT_SETTINGS: Settings = {
  annotation: STAMP,
  adopt: 'record',
  optIn: 'all',
  compat: [],
  sharedNamespaces: [],
  exactManagers: ['Terraform'],
  flapLimit: { rolls: 5, periodMs: 600_000 },
  maxConcurrentRollouts: 0,
  rolloutTimeout: 600_000,
  pinning: [],
  evict: false,
  argoRollouts: false,
  cronjobs: false,
  workloadKinds: [],
  csi: false,
  policies: false,
  changes: false,
  observe: false,
};

/** Extracts the settings from the parsed flags, with defaults for any that are missing. */
export function settingsFrom(options: Partial<Settings>): Settings {
  const given = Object.entries(options).filter(([name]) => Object.hasOwn(DEFAULT_SETTINGS, name));
  return { ...DEFAULT_SETTINGS, ...Object.fromEntries(given) };
}

export const allowsPinning = ({ pinning }: Pick<Settings, 'pinning'>) => pinning.length > 0;
