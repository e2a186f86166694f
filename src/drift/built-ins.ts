/** The API server's defaulting of built-in types, where its OpenAPI documents omit it. */
import { at, type Json, type JsonObject } from '../base/json.js';
import { POD_DEFAULTS, type Default } from '../kinds/pod-defaults.js';
import type { Schema } from './schema.js';

/** The server allocates the value, and keeps it when an update leaves it out. */
const allocated: Default = (parent, field) => parent[field];

const ROLLING = {
  type: 'RollingUpdate',
  rollingUpdate: ({ type }: JsonObject) => (type === 'RollingUpdate' ? {} : undefined),
};
const WEBHOOK = {
  failurePolicy: 'Fail',
  matchPolicy: 'Equivalent',
  namespaceSelector: {},
  objectSelector: {},
  timeoutSeconds: 10,
};
const RBAC = 'rbac.authorization.k8s.io';

const DEFAULTS: Record<string, Record<string, Default>> = {
  ...POD_DEFAULTS,
  PodSpec: { ...POD_DEFAULTS.PodSpec, serviceAccountName: ({ serviceAccount }) => serviceAccount },
  PersistentVolumeClaim: { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
  PersistentVolumeClaimStatus: { phase: 'Pending' },
  PersistentVolumeSpec: { volumeMode: 'Filesystem', persistentVolumeReclaimPolicy: 'Retain' },
  LimitRangeItem: {
    default: (item) => (item.type === 'Container' ? item.max : undefined),
    defaultRequest: (item) =>
      item.type === 'Container'
        ? { ...(item.min as JsonObject), ...(item.default as JsonObject) }
        : undefined,
  },
  Secret: { type: 'Opaque' },
  ServiceSpec: {
    type: 'ClusterIP',
    sessionAffinity: 'None',
    sessionAffinityConfig: {},
    internalTrafficPolicy: 'Cluster',
    externalTrafficPolicy: 'Cluster',
    allocateLoadBalancerNodePorts: true,
    clusterIP: allocated,
    clusterIPs: allocated,
    ipFamilies: allocated,
    ipFamilyPolicy: allocated,
    healthCheckNodePort: allocated,
  },
  SessionAffinityConfig: { clientIP: {} },
  ClientIPConfig: { timeoutSeconds: 10_800 },
  ServicePort: { targetPort: ({ port }) => port, nodePort: allocated },
  EndpointPort: { protocol: 'TCP', name: '' },
  DeploymentSpec: { replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600 },
  DeploymentStrategy: ROLLING,
  RollingUpdateDeployment: { maxSurge: '25%', maxUnavailable: '25%' },
  ReplicaSetSpec: { replicas: 1 },
  StatefulSetSpec: {
    replicas: 1,
    revisionHistoryLimit: 10,
    podManagementPolicy: 'OrderedReady',
    persistentVolumeClaimRetentionPolicy: {},
  },
  StatefulSetPersistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
  StatefulSetUpdateStrategy: ROLLING,
  RollingUpdateStatefulSetStrategy: { partition: 0 },
  DaemonSetSpec: { revisionHistoryLimit: 10 },
  DaemonSetUpdateStrategy: ROLLING,
  RollingUpdateDaemonSet: { maxSurge: 0, maxUnavailable: 1 },
  CronJobSpec: {
    concurrencyPolicy: 'Allow',
    suspend: false,
    successfulJobsHistoryLimit: 3,
    failedJobsHistoryLimit: 1,
  },
  PodFailurePolicyOnPodConditionsPattern: { status: 'True' },
  HorizontalPodAutoscalerSpec: { minReplicas: 1 },
  NetworkPolicyPort: { protocol: 'TCP' },
  NetworkPolicySpec: { policyTypes: ({ egress }) => ['Ingress', ...(egress ? ['Egress'] : [])] },
  IngressClassParametersReference: { scope: 'Cluster' },
  RoleRef: { apiGroup: RBAC },
  Subject: { apiGroup: ({ kind }) => (kind === 'ServiceAccount' ? undefined : RBAC) },
  StorageClass: { reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' },
  PriorityClass: { preemptionPolicy: 'PreemptLowerPriority' },
  ValidatingWebhook: WEBHOOK,
  MutatingWebhook: { ...WEBHOOK, reinvocationPolicy: 'Never' },
  MatchResources: { matchPolicy: 'Equivalent', namespaceSelector: {}, objectSelector: {} },
  RuleWithOperations: { scope: '*' },
  NamedRuleWithOperations: { scope: '*' },
  ServiceReference: { port: 443 },
  CustomResourceDefinitionSpec: { conversion: { strategy: 'None' } },
  CustomResourceDefinitionNames: {
    singular: ({ kind }) => (kind as string).toLowerCase(),
    listKind: ({ kind }) => `${kind as string}List`,
  },
};

/** A field's default, if the API server has one that OpenAPI doesn't publish. */
export function unpublishedDefault({ type = '' }: Schema, parent: JsonObject, field: string) {
  const rule = at(DEFAULTS, type, field) as Default | undefined;
  return typeof rule === 'function' ? rule(parent, field) : rule;
}

/**
 * Go's `omitempty` drops a zero value unless the field is a pointer, which OpenAPI doesn't show.
 * Most strings are not pointers, and most booleans and numbers are. These are the exceptions.
 */
const POINTER_STRINGS = new Set(['storageClassName', 'volumeAttributesClassName']);
const NON_POINTER_SCALARS = new Set(
  `hostIPC hostNetwork hostPID hostPort stdin stdinOnce tty readOnly paused minReadySeconds
  initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold nodePort
  targetPort healthCheckNodePort publishNotReadyAddresses unschedulable globalDefault clusterScope
  insecureSkipTLSVerify preserveUnknownFields deprecated priority nullable uniqueItems
  exclusiveMinimum exclusiveMaximum x-kubernetes-embedded-resource
  x-kubernetes-int-or-string`.split(/\s+/),
);

/** Whether the server reads this value of a struct's field as if the field were left out. */
export function meansUnset(parent: Schema, field: string, value: Json): boolean {
  if (!parent.builtIn || !parent.names(field)) return false;
  if (value === '') return !POINTER_STRINGS.has(field) && parent.field(field).type !== 'JSON';
  if (parent.type === 'CSIVolumeSource') return false;
  return (value === 0 || value === false) && NON_POINTER_SCALARS.has(field);
}

/** Labels and annotations that the server adds, but attributes to the object's creator. */
export const ADDED_ENTRIES = [
  'kubernetes.io/metadata.name',
  'deprecated.daemonset.template.generation',
];

/** Kinds in which the server fills whole maps: requests from limits, labels from the template. */
export const KINDS_WITH_FILLED_MAPS: readonly unknown[] = ['Pod', 'Job', 'ReplicationController'];

/** Deprecated fields that the server sets to the value of their successor. */
const DEPRECATED_ALIASES = { PodSpec: { serviceAccount: 'serviceAccountName' } };

export const successorOf = ({ type = '' }: Schema, field: string) =>
  at(DEPRECATED_ALIASES, type, field) as string | undefined;
