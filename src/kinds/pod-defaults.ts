// What the API server fills into a pod template, where its OpenAPI documents don't say so.
import { isDeepStrictEqual } from 'node:util';
import { at, isObject, type Json, type JsonObject } from '../base/json.js';

/** A fixed default, or a function of the stored object that contains the field. */
export type Default = Json | ((parent: JsonObject, field: string) => Json | undefined);

const FILE_MODE = { defaultMode: 0o644 };

function pullPolicy({ image }: JsonObject): string {
  const isPinned = typeof image === 'string' && /^[^@]*(?:@|:[^/]*$)/.test(image);
  return isPinned && !/:latest(?:@|$)/.test(image) ? 'IfNotPresent' : 'Always';
}

/** By the name of the Go type. */
export const POD_DEFAULTS = {
  PodSpec: {
    dnsPolicy: 'ClusterFirst',
    restartPolicy: 'Always',
    schedulerName: 'default-scheduler',
    securityContext: {},
    terminationGracePeriodSeconds: 30,
    serviceAccount: ({ serviceAccountName }) => serviceAccountName,
  },
  Container: {
    imagePullPolicy: pullPolicy,
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
  },
  ContainerPort: { protocol: 'TCP' },
  Probe: { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 },
  HTTPGetAction: { path: '/', scheme: 'HTTP' },
  ObjectFieldSelector: { apiVersion: 'v1' },
  ResourceFieldSelector: { divisor: '0' },
  Volume: { emptyDir: {} },
  HostPathVolumeSource: { type: '' },
  ConfigMapVolumeSource: FILE_MODE,
  SecretVolumeSource: FILE_MODE,
  DownwardAPIVolumeSource: FILE_MODE,
  ProjectedVolumeSource: FILE_MODE,
  ServiceAccountTokenProjection: { expirationSeconds: 3600 },
  PersistentVolumeClaimSpec: { volumeMode: 'Filesystem' },
} satisfies Record<string, Record<string, Default>>;

/** The type of each field of a pod spec that has defaults inside. */
const TYPES = new Map(
  Object.entries({
    containers: 'Container',
    initContainers: 'Container',
    ports: 'ContainerPort',
    livenessProbe: 'Probe',
    readinessProbe: 'Probe',
    startupProbe: 'Probe',
    httpGet: 'HTTPGetAction',
    fieldRef: 'ObjectFieldSelector',
    configMap: 'ConfigMapVolumeSource',
    secret: 'SecretVolumeSource',
    downwardAPI: 'DownwardAPIVolumeSource',
    projected: 'ProjectedVolumeSource',
    serviceAccountToken: 'ServiceAccountTokenProjection',
    spec: 'PersistentVolumeClaimSpec',
  } satisfies Record<string, keyof typeof POD_DEFAULTS>),
);

/** A pod spec without the fields that hold their default. */
export function withoutDefaults(value: unknown, type = 'PodSpec'): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutDefaults(item, type));
  if (!isObject(value)) return value;
  const isDefault = (field: string) => {
    const rule = at(POD_DEFAULTS, type, field) as Default | undefined;
    return isDeepStrictEqual(value[field], typeof rule === 'function' ? rule(value, field) : rule);
  };
  return Object.fromEntries(
    Object.entries(value)
      .filter(([field]) => !isDefault(field))
      .map(([field, member]) => [field, withoutDefaults(member, TYPES.get(field) ?? '')]),
  );
}
