/** Manifests with the spellings, defaults and list types that a comparison can get wrong. */
import { base64 } from '../support/objects.js';

const strings = (g) =>
  g.one(
    undefined,
    null,
    { a: g.maybe('1', '1000m', ''), 'x.dev/b': g.maybe('<1>', '2') },
    { c: 'c' },
  );

const resources = (g) =>
  g.often({
    requests: g.often({
      cpu: g.maybe('500m', 0.5, '0.5', '1', '1000m', '0.0001'),
      memory: g.maybe('1Gi', '1024Mi', '0.5Gi'),
    }),
    limits: g.maybe({ cpu: g.maybe(2, '2000m', '3'), memory: g.maybe('4096Mi', '4Gi', '5G') }),
  });

const container = (g, name) => ({
  name,
  image: g.one('app:1', 'app:2', 'app:latest', 'host:5000/app'),
  imagePullPolicy: g.maybe('Always', 'IfNotPresent', ''),
  args: g.maybe(g.some('a', 'b', 'c')),
  tty: g.maybe(false, true),
  env: g.often(
    g.some(
      { name: 'A', value: g.maybe('', '1', '1000m') },
      {
        name: 'B',
        valueFrom: { fieldRef: { apiVersion: g.maybe('v1'), fieldPath: 'metadata.name' } },
      },
      {
        name: 'C',
        valueFrom: { secretKeyRef: { name: 's', key: 'k', optional: g.maybe(false, true) } },
      },
      {
        name: 'D',
        valueFrom: {
          resourceFieldRef: { resource: 'limits.cpu', divisor: g.maybe('1m', '1000m', 1) },
        },
      },
    ),
  ),
  ports: g.maybe(
    g.some(
      { containerPort: 80, protocol: g.maybe('TCP'), name: g.maybe('http', '') },
      { containerPort: 80, protocol: 'UDP', hostPort: g.maybe(0, 80) },
    ),
  ),
  resources: resources(g),
  securityContext: g.maybe({ runAsUser: g.maybe(0, 1000), privileged: g.maybe(false) }),
});

const probe = (g) => ({
  httpGet: {
    port: g.one(80, 'http'),
    path: g.maybe('/', '/ready'),
    scheme: g.maybe('HTTP', 'HTTPS'),
  },
  initialDelaySeconds: g.maybe(0, 5),
  periodSeconds: g.maybe(0, 10, 20),
});

const pod = (g, spec = {}) => ({
  metadata: { labels: { app: 'app' }, annotations: strings(g), creationTimestamp: g.maybe(null) },
  spec: {
    containers: [
      { ...container(g, 'app'), readinessProbe: g.often(probe(g)) },
      ...g.some({ name: 'b', image: 'b:1' }, { name: 'c', image: g.one('c:1', 'c:2') }),
    ],
    initContainers: g.maybe(g.some({ name: 'i', image: 'i:1' }, { name: 'j', image: 'j:1' })),
    automountServiceAccountToken: g.maybe(false, true),
    serviceAccountName: g.maybe('a', 'b'),
    hostPID: g.maybe(false, true),
    dnsPolicy: g.maybe('ClusterFirst', 'Default'),
    terminationGracePeriodSeconds: g.maybe(0, 30, 60),
    securityContext: g.maybe({ fsGroup: g.maybe(0, 1) }),
    nodeSelector: g.maybe({ a: g.maybe('1', '2'), b: g.maybe('') }),
    tolerations: g.maybe(g.some({ operator: 'Exists' }, { key: 'k', value: g.maybe('', 'v') })),
    volumes: g.maybe(
      g.some(
        { name: 'e', emptyDir: g.often({ sizeLimit: g.maybe('1Gi', '1024Mi', '2Gi') }) },
        { name: 'c', configMap: { name: g.one('a', 'b'), defaultMode: g.maybe(420, 256) } },
        {
          name: 'p',
          projected: {
            sources: [
              { serviceAccountToken: { path: 't', expirationSeconds: g.maybe(3600, 7200) } },
            ],
          },
        },
      ),
    ),
    ...spec,
  },
});

const workload = (g) => ({
  selector: { matchLabels: { app: 'app' } },
  template: pod(g),
  minReadySeconds: g.maybe(0, 5),
  revisionHistoryLimit: g.maybe(0, 10),
});

const backend = (g) => ({
  service: { name: g.one('a', 'b'), port: g.one({ number: 80 }, { name: 'http' }) },
});
const policyPorts = (g) =>
  g.maybe(g.some({ port: 80, protocol: g.maybe('TCP', 'UDP') }, { port: 'dns' }));

/** Each kind: its API version, its resource, and its fields apart from metadata. */
export const TEMPLATES = {
  Deployment: [
    'apps/v1',
    'deployments',
    (g) => ({
      spec: {
        ...workload(g),
        replicas: g.maybe(0, 1, 2, null),
        paused: g.maybe(false, true),
        strategy: g.maybe({
          type: g.maybe('RollingUpdate'),
          rollingUpdate: g.maybe({ maxSurge: g.maybe(1, '25%') }),
        }),
      },
      status: g.maybe({}),
    }),
  ],
  StatefulSet: [
    'apps/v1',
    'statefulsets',
    (g) => ({
      spec: {
        ...workload(g),
        serviceName: 'app',
        replicas: g.maybe(0, 1, 2),
        persistentVolumeClaimRetentionPolicy: g.maybe({ whenScaled: g.maybe('Retain', 'Delete') }),
        volumeClaimTemplates: [
          {
            apiVersion: g.maybe('v1'),
            metadata: { name: 'data' },
            spec: {
              accessModes: ['ReadWriteOnce'],
              volumeMode: g.maybe('Filesystem', 'Block'),
              storageClassName: g.maybe(''),
              resources: { requests: { storage: g.one('1Gi', '1024Mi') } },
            },
            status: g.maybe({}),
          },
        ],
      },
    }),
  ],
  DaemonSet: [
    'apps/v1',
    'daemonsets',
    (g) => ({
      spec: {
        ...workload(g),
        updateStrategy: g.maybe({
          type: g.maybe('RollingUpdate', 'OnDelete'),
          rollingUpdate: g.maybe({ maxUnavailable: g.maybe(1, 2) }),
        }),
      },
    }),
  ],
  CronJob: [
    'batch/v1',
    'cronjobs',
    (g) => ({
      spec: {
        schedule: g.one('@daily', '0 * * * *'),
        suspend: g.maybe(false, true),
        concurrencyPolicy: g.maybe('Allow', 'Forbid'),
        failedJobsHistoryLimit: g.maybe(0, 1),
        jobTemplate: {
          spec: { backoffLimit: g.maybe(0, 6), template: pod(g, { restartPolicy: 'Never' }) },
        },
      },
    }),
  ],
  Service: [
    'v1',
    'services',
    (g) => ({
      spec: {
        type: g.maybe('ClusterIP', 'NodePort', 'LoadBalancer'),
        clusterIP: g.maybe(''),
        selector: strings(g) && { app: g.one('a', 'b'), tier: g.maybe('t') },
        sessionAffinity: g.maybe('None', 'ClientIP'),
        internalTrafficPolicy: g.maybe('Cluster', 'Local'),
        publishNotReadyAddresses: g.maybe(false, true),
        ports: [
          {
            name: 'http',
            port: 80,
            protocol: g.maybe('TCP'),
            targetPort: g.maybe(0, 80, 8080, 'http'),
          },
          ...g.some(
            { name: 'dns', port: 53, protocol: 'UDP' },
            { name: 'tls', port: 443, nodePort: g.maybe(0) },
          ),
        ],
      },
    }),
  ],
  Ingress: [
    'networking.k8s.io/v1',
    'ingresses',
    (g) => ({
      spec: {
        ingressClassName: g.maybe('a', 'b'),
        defaultBackend: backend(g),
        tls: g.maybe(
          g.some({ hosts: g.maybe(g.some('a.test', 'b.test')), secretName: g.maybe('', 's') }),
        ),
        rules: g.often(
          g.some(
            {
              host: g.maybe('', 'a.test'),
              http: {
                paths: [
                  {
                    path: g.maybe('', '/'),
                    pathType: 'ImplementationSpecific',
                    backend: backend(g),
                  },
                ],
              },
            },
            { host: 'b.test' },
          ),
        ),
      },
    }),
  ],
  NetworkPolicy: [
    'networking.k8s.io/v1',
    'networkpolicies',
    (g) => ({
      spec: {
        podSelector: { matchLabels: g.maybe({}, { app: 'a' }) },
        policyTypes: g.maybe(['Ingress'], ['Ingress', 'Egress']),
        ingress: g.often(
          g.some(
            {},
            {
              ports: policyPorts(g),
              from: g.maybe([{ podSelector: {}, namespaceSelector: g.maybe({}) }]),
            },
          ),
        ),
        egress: g.maybe(g.some({ ports: policyPorts(g) })),
      },
    }),
  ],
  RoleBinding: [
    'rbac.authorization.k8s.io/v1',
    'rolebindings',
    (g) => ({
      roleRef: { apiGroup: g.maybe('', 'rbac.authorization.k8s.io'), kind: 'Role', name: 'r' },
      subjects: g.often(
        g.some(
          { kind: 'User', name: g.one('a', 'b'), apiGroup: g.maybe('rbac.authorization.k8s.io') },
          { kind: 'ServiceAccount', name: 'a', apiGroup: g.maybe(''), namespace: g.maybe('n') },
        ),
      ),
    }),
  ],
  ConfigMap: [
    'v1',
    'configmaps',
    (g) => ({
      data: g.often({
        a: g.maybe('1', '1000m', '', null),
        'b.yaml': g.maybe('x\n', 'x'),
        constructor: g.maybe('c'),
      }),
      binaryData: g.maybe({ bin: g.maybe('AAEC', 'AA\nEC', 'AAED', '') }),
      immutable: g.maybe(false),
    }),
  ],
  Secret: [
    'v1',
    'secrets',
    (g) => ({
      type: g.maybe('Opaque', ''),
      data: g.often({ a: g.maybe(base64('one'), base64('twö'), ''), b: g.maybe(base64('one')) }),
      stringData: g.often({ a: g.maybe('one', 'twö'), c: g.maybe('', 'three') }),
    }),
  ],
  Widget: [
    'example.test/v1',
    'widgets',
    (g) => ({
      spec: {
        size: g.maybe(0, 1, 2),
        enabled: g.maybe(false, true),
        cpu: g.maybe('1', '1000m', 1, ''),
        tags: g.maybe(g.some('a', 'b', 'c')),
        steps: g.maybe(g.some({ run: 'a', retries: g.maybe(3, 4) }, { run: 'b' })),
        ports: g.often(
          g.some(
            { port: 1, protocol: g.maybe('TCP'), note: g.maybe('', 'n') },
            { port: 1, protocol: 'UDP' },
          ),
        ),
        tuning: g.maybe({ mode: g.maybe('fast', 'safe') }),
        target: g.maybe({ name: g.maybe('a', 'b'), kind: g.maybe('Pod', 'Node') }),
        limits: g.maybe({ a: g.maybe(0, 1), b: g.maybe(1) }),
        free: g.maybe({ a: g.maybe(0, '', [], [{ b: 1 }], { b: g.maybe(1, 2) }) }),
      },
    }),
  ],
};

export function manifestOf(kind, name, g) {
  const [apiVersion, , fields] = TEMPLATES[kind];
  const finalizers = g.maybe(g.some('example.test/a', 'example.test/b'));
  const metadata = {
    name,
    labels: g.maybe({ a: g.maybe('1', '2', '') }),
    annotations: strings(g),
    finalizers,
  };
  return JSON.parse(JSON.stringify({ apiVersion, kind, metadata, ...fields(g) }));
}

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const text = (fallback?) => ({ type: 'string', default: fallback });

const WIDGET_SPEC = object({
  size: { type: 'integer', default: 1 },
  enabled: { type: 'boolean' },
  cpu: { 'x-kubernetes-int-or-string': true },
  tags: { type: 'array', items: text(), 'x-kubernetes-list-type': 'set' },
  steps: {
    type: 'array',
    items: object({ run: text(), retries: { type: 'integer', default: 3 } }),
  },
  ports: {
    type: 'array',
    items: object(
      { port: { type: 'integer' }, protocol: text('TCP'), note: text() },
      { required: ['port'] },
    ),
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['port', 'protocol'],
  },
  tuning: object({ mode: text('safe') }, { default: {} }),
  target: object({ name: text(), kind: text('Pod') }, { 'x-kubernetes-map-type': 'atomic' }),
  limits: { type: 'object', additionalProperties: { type: 'integer' } },
  free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
});

export const WIDGET_CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.test' },
  spec: {
    group: 'example.test',
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: object({ spec: WIDGET_SPEC }) },
      },
    ],
  },
};
