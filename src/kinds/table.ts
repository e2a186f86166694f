import type { WorkloadObject } from '../base/objects.js';
import type { CustomKind, Settings } from '../base/settings.js';
import {
  countByConvention,
  countDaemonSet,
  countDeployment,
  countRollout,
  countStatefulSet,
  NO_PODS,
  type Counts,
} from './counts.js';

/** The name of a row, such as `Deployment`. A custom kind whose name is taken has its group added. */
export type WorkloadKind = Capitalize<string>;

export interface WorkloadRow extends CustomKind {
  /** As its objects spell it. */
  kind: string;
  shortNames: readonly string[];
  /** The setting that turns it on. The others are always on. */
  setting?: 'argoRollouts' | 'cronjobs' | 'workloadKinds';
  /**
   * Which pod templates its controller takes for the same: equal `text`, equal `amounts` such as `1Gi`
   * and `1073741824`, all that Go reads as equal `types`, as with `resources: {}`, or those that are
   * equal so once their `defaults` are filled in.
   */
  equality: 'text' | 'amounts' | 'types' | 'defaults';
  /** The objects that keep its earlier pod templates. */
  revisions: 'replicasets' | 'controllerrevisions';
  /** Set if ReplicaSets own the pods. Each is named by this label, and numbered by this annotation. */
  replicaSets?: { label: string; annotation: string };
  /** The kind has a `progressDeadlineSeconds`. The others have `--rollout-timeout`. */
  hasDeadline: boolean;
  /** A rollout may pause at a step for any length of time, so `--rollout-timeout` never applies. */
  hasSteps?: boolean;
  /** What a change can do in place of a new revision: always `run` a Job, or `restart` if asked. */
  action?: 'run' | 'restart';
  /** The kubectl commands that restart it, end a pause, go back a revision, skip its steps or abort it. */
  commands?: { restart: string; resume: string; undo: string; skip?: string; abort?: string };
  counts(object: WorkloadObject): Counts;
}

/** Where ReplicaSets and ControllerRevisions are. */
export const REVISIONS_API = 'apps/v1';

const USUAL = {
  apiVersion: 'apps/v1',
  templatePath: ['spec', 'template'],
  equality: 'text',
  revisions: 'controllerrevisions',
  hasDeadline: false,
  commands: {
    restart: 'rollout restart KIND/NAME',
    resume: 'rollout resume KIND/NAME',
    undo: 'rollout undo KIND/NAME',
  },
} as const;

const ROWS: WorkloadRow[] = [
  {
    ...USUAL,
    kind: 'Deployment',
    resource: 'deployments',
    shortNames: ['deploy'],
    equality: 'amounts',
    revisions: 'replicasets',
    replicaSets: { label: 'pod-template-hash', annotation: 'deployment.kubernetes.io/revision' },
    hasDeadline: true,
    counts: countDeployment,
  },
  {
    ...USUAL,
    kind: 'StatefulSet',
    resource: 'statefulsets',
    shortNames: ['sts'],
    counts: countStatefulSet,
  },
  {
    ...USUAL,
    kind: 'DaemonSet',
    resource: 'daemonsets',
    shortNames: ['ds'],
    counts: countDaemonSet,
  },
  {
    ...USUAL,
    kind: 'Rollout',
    apiVersion: 'argoproj.io/v1alpha1',
    resource: 'rollouts',
    shortNames: ['ro'],
    setting: 'argoRollouts',
    equality: 'defaults',
    revisions: 'replicasets',
    replicaSets: {
      label: 'rollouts-pod-template-hash',
      annotation: 'rollout.argoproj.io/revision',
    },
    hasDeadline: true,
    hasSteps: true,
    action: 'restart',
    commands: {
      restart: 'argo rollouts restart NAME',
      resume: 'argo rollouts promote NAME',
      undo: 'argo rollouts undo NAME',
      skip: 'argo rollouts promote NAME --full',
      abort: 'argo rollouts abort NAME',
    },
    counts: countRollout,
  },
  {
    ...USUAL,
    kind: 'CronJob',
    apiVersion: 'batch/v1',
    resource: 'cronjobs',
    shortNames: ['cj'],
    setting: 'cronjobs',
    templatePath: ['spec', 'jobTemplate', 'spec', 'template'],
    action: 'run',
    commands: undefined,
    counts: () => NO_PODS,
  },
];

/** The kind that can run the pod template of another, and that other. */
export const ARGO_ROLLOUT: WorkloadKind = 'Rollout';
export const WORKLOAD_REF_KIND: WorkloadKind = 'Deployment';

/** A row for each kind of workload. It grows only by `addCustomKind`. */
const TABLE = new Map(ROWS.map((row) => [row.kind as WorkloadKind, row]));

/** Adds the row for an entry of `--workload-kinds`, once the API server has told its names. */
export function addCustomKind(
  custom: CustomKind,
  kind: string,
  shortNames: readonly string[],
): void {
  if (kindFor(custom)) return;
  const name = (
    TABLE.has(kind as WorkloadKind) ? `${kind}.${groupOf(custom)}` : kind
  ) as WorkloadKind;
  TABLE.set(name, {
    ...USUAL,
    ...custom,
    kind,
    shortNames,
    setting: 'workloadKinds',
    equality: 'types',
    commands: undefined,
    counts: countByConvention,
  });
}

export function workloadRow(kind: WorkloadKind): WorkloadRow {
  const row = TABLE.get(kind);
  if (!row) throw new Error(`${kind} is no workload kind`);
  return row;
}

/** Whether it is one of `--workload-kinds`. */
export const isCustomKind = (kind: WorkloadKind) => workloadRow(kind).setting === 'workloadKinds';

export const knownKinds = () => [...TABLE.keys()];

export const isWorkloadKind = (kind: string): kind is WorkloadKind =>
  TABLE.has(kind as WorkloadKind);

export function isServed(kind: WorkloadKind, settings: Settings): boolean {
  const { setting } = workloadRow(kind);
  if (setting !== 'workloadKinds') return setting === undefined || settings[setting];
  return settings.workloadKinds.some((each) => kindFor(each) === kind);
}

/** The kinds that a server with these settings acts on, as far as they are known. */
export const servedKinds = (settings: Settings) =>
  knownKinds().filter((kind) => isServed(kind, settings));

/** The same as resources, which includes custom ones whose CRD has not been seen. */
export const servedResources = (settings: Settings): CustomKind[] => [
  ...ROWS.filter(({ kind }) => isServed(kind as WorkloadKind, settings)),
  ...settings.workloadKinds,
];

/** The kind of a resource, in whatever version. */
export const kindFor = (wanted: Pick<CustomKind, 'apiVersion' | 'resource'>) =>
  knownKinds().find(
    (kind) =>
      workloadRow(kind).resource === wanted.resource &&
      groupOf(workloadRow(kind)) === groupOf(wanted),
  );

/** The kind of an object or of an owner reference, if it is a workload. */
export function workloadKindOf({ apiVersion, kind }: { apiVersion?: unknown; kind?: unknown }) {
  if (typeof apiVersion !== 'string') return undefined;
  return knownKinds().find(
    (each) =>
      workloadRow(each).kind === kind && groupOf(workloadRow(each)) === groupOf({ apiVersion }),
  );
}

/** The API group of a table row: `apps` for `apps/v1`, and empty for `v1`. */
export const groupOf = ({ apiVersion }: { apiVersion: string }) =>
  apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
