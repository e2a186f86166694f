/** The parts of Kubernetes objects that confighash reads, as raw JSON. */

import type { JsonObject } from './json.js';

export type Strings = Readonly<Record<string, string>>;

/** What one field manager has written to an object, and when it last did. */
export interface ManagedFields {
  manager?: string;
  operation?: string;
  subresource?: string;
  time?: string;
  fieldsV1?: JsonObject;
}

export interface ObjectMeta {
  name?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Strings;
  annotations?: Strings;
  finalizers?: string[];
  managedFields?: ManagedFields[];
  ownerReferences?: {
    apiVersion?: string;
    kind: string;
    name: string;
    uid?: string;
    controller?: boolean;
  }[];
}

export interface NamespacedName {
  namespace: string;
  name: string;
}

/** `namespace/name`, as a map key. */
export const namespacedId = ({ namespace = '', name = '' }: Partial<NamespacedName>) =>
  `${namespace}/${name}`;

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata?: ObjectMeta;
}

/** A ConfigMap or a Secret. `stringData` occurs in manifests only. */
export interface SourceObject extends KubeObject {
  data?: Strings;
  binaryData?: Strings;
  stringData?: Strings;
  immutable?: boolean;
}

export interface ObjectRef {
  name?: string;
  optional?: boolean;
}

export interface KeyRef extends ObjectRef {
  key: string;
}

export interface Projection extends ObjectRef {
  /** A `secret` volume has this in place of `name`. */
  secretName?: string;
  items?: { key: string; path: string }[];
}

export interface ContainerSpec {
  name?: string;
  image?: string;
  command?: string[];
  env?: { name?: string; valueFrom?: { configMapKeyRef?: KeyRef; secretKeyRef?: KeyRef } }[];
  envFrom?: { configMapRef?: ObjectRef; secretRef?: ObjectRef }[];
  volumeMounts?: { name: string; subPath?: string }[];
}

export interface Volume {
  name: string;
  configMap?: Projection;
  secret?: Projection;
  csi?: { driver?: string; volumeAttributes?: Strings };
  projected?: { sources?: { configMap?: Projection; secret?: Projection }[] };
}

export interface PodSpec {
  containers?: ContainerSpec[];
  initContainers?: ContainerSpec[];
  volumes?: Volume[];
  ephemeralContainers?: ContainerSpec[];
  schedulerName?: string;
  nodeName?: string;
}

export interface PodTemplate {
  metadata?: ObjectMeta;
  spec?: PodSpec;
}

type ContainerState = Partial<
  Record<'running' | 'terminated' | 'waiting', { startedAt?: string; reason?: string }>
>;

export interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface PodObject extends KubeObject {
  spec?: PodSpec;
  status?: {
    phase?: string;
    conditions?: { type: string; status: string; lastTransitionTime?: string }[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
    ephemeralContainerStatuses?: ContainerStatus[];
  };
}

/** The union of the fields that confighash reads from any kind of workload. */
export interface WorkloadObject extends KubeObject {
  spec?: {
    template?: PodTemplate;
    selector?: { matchLabels?: Strings };
    replicas?: number;
    progressDeadlineSeconds?: number;
    paused?: boolean;
    suspend?: boolean;
    restartAt?: string;
    /** An Argo Rollout's. */
    strategy?: {
      canary?: { steps?: { pause?: { duration?: unknown } }[]; minPodsPerReplicaSet?: number };
      blueGreen?: { autoPromotionEnabled?: boolean };
    };
    workloadRef?: { apiVersion?: string; kind?: string; name?: string };
    podManagementPolicy?: string;
    ordinals?: { start?: number };
    updateStrategy?: {
      type?: string;
      paused?: boolean;
      /** A CloneSet's: a number, or a share such as `40%`. */
      partition?: number | string;
      rollingUpdate?: { partition?: number; paused?: boolean; podUpdatePolicy?: string };
    };
  };
  status?: {
    /** An Argo Rollout reports these two generations as strings. */
    observedGeneration?: number | string;
    workloadObservedGeneration?: string;
    phase?: string;
    abort?: boolean;
    abortedAt?: string;
    currentStepIndex?: number;
    restartedAt?: string;
    expectedUpdatedReplicas?: number;
    updatedAvailableReplicas?: number;
    updatedReadyReplicas?: number;
    replicas?: number;
    updatedReplicas?: number;
    readyReplicas?: number;
    availableReplicas?: number;
    desiredNumberScheduled?: number;
    currentNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberAvailable?: number;
    currentRevision?: string;
    updateRevision?: string;
    currentPodHash?: string;
    stableRS?: string;
    conditions?: { type: string; reason?: string; lastUpdateTime?: string }[];
  };
}
