import type { WorkloadObject } from '../base/objects.js';

/** How many pods a workload wants, how many of them a rollout replaces, and whether it has. */
export interface Counts {
  wanted: number;
  due: number;
  done: boolean;
  /** How many pods it has, and how many of them are from its pod template. */
  total: number;
  updated: number;
  /** An unready pod that the controller won't replace, even for a newer template. */
  stuckPod?: string;
  /** It has pods to replace, and replaces none until all that it has are ready. */
  isBlocked?: boolean;
}

/** Where ReplicaSets and ControllerRevisions are. */
export const REVISIONS_API = 'apps/v1';

const BUILT_IN = {
  apiVersion: 'apps/v1',
  /** Where the pod template is. */
  templatePath: ['spec', 'template'],
  /** Its controller takes `1Gi` and `1073741824` for the same template. Others compare the text. */
  comparesAmounts: false,
  /** The objects that keep its earlier pod templates. A ReplicaSet also owns the pods. */
  revisions: 'controllerrevisions',
  /** Its controller says when a rollout has failed. Otherwise `--rollout-timeout` does. */
  hasDeadline: false,
} as const;

/** A row for each kind of workload that confighash stamps. A new kind is a row here, and its RBAC. */
export const WORKLOAD_TABLE = {
  Deployment: {
    ...BUILT_IN,
    resource: 'deployments',
    shortNames: ['deploy'],
    comparesAmounts: true,
    revisions: 'replicasets',
    hasDeadline: true,
    counts({ spec: { replicas: due = 1 } = {}, status = {} }: WorkloadObject): Counts {
      const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status;
      const done = replicas === updatedReplicas && Math.min(replicas, availableReplicas) >= due;
      return { wanted: due, due, done, total: replicas, updated: updatedReplicas };
    },
  },
  StatefulSet: {
    ...BUILT_IN,
    resource: 'statefulsets',
    shortNames: ['sts'],
    counts({ metadata, spec = {}, status = {} }: WorkloadObject): Counts {
      const { replicas: wanted = 1, updateStrategy, podManagementPolicy, ordinals } = spec;
      const {
        updatedReplicas = 0,
        availableReplicas = 0,
        readyReplicas = availableReplicas,
      } = status;
      const due = wanted - (updateStrategy?.rollingUpdate?.partition ?? 0);
      // It updates from the last pod down, and `OrderedReady` waits for each to be ready.
      const total = status.replicas ?? 0;
      const isUnready = podManagementPolicy !== 'Parallel' && readyReplicas < wanted;
      const isWaiting = isUnready && updatedReplicas > 0;
      const ordinal = (ordinals?.start ?? 0) + Math.max(wanted - updatedReplicas, 0);
      const stuckPod = isWaiting ? `${metadata?.name ?? ''}-${ordinal}` : undefined;
      const done = updatedReplicas >= due && availableReplicas >= wanted;
      const isBlocked = isUnready && updatedReplicas < total && updateStrategy?.type !== 'OnDelete';
      return { wanted, due, done, total, updated: updatedReplicas, stuckPod, isBlocked };
    },
  },
  DaemonSet: {
    ...BUILT_IN,
    resource: 'daemonsets',
    shortNames: ['ds'],
    counts({ status = {} }: WorkloadObject): Counts {
      const { updatedNumberScheduled: updated = 0, numberAvailable = 0 } = status;
      const { desiredNumberScheduled: due = 0, currentNumberScheduled: total = 0 } = status;
      return { wanted: due, due, done: Math.min(updated, numberAvailable) >= due, total, updated };
    },
  },
} as const;

export type WorkloadKind = keyof typeof WORKLOAD_TABLE;
export const WORKLOAD_KINDS = Object.keys(WORKLOAD_TABLE) as WorkloadKind[];

export const isWorkloadKind = (kind: string): kind is WorkloadKind =>
  Object.hasOwn(WORKLOAD_TABLE, kind);

/** The kind of an object, if it is a workload. */
export const workloadKindOf = ({ apiVersion, kind }: { apiVersion?: unknown; kind?: unknown }) =>
  WORKLOAD_KINDS.find((each) => each === kind && WORKLOAD_TABLE[each].apiVersion === apiVersion);

/** The API group of a table row: `apps` for `apps/v1`, and empty for `v1`. */
export const groupOf = ({ apiVersion }: { apiVersion: string }) =>
  apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
