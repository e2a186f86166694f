import { expect, test } from '@jest/globals';
import { WIDGET_CRD } from '../drift/templates.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eachKind, secret } from '../support/objects.js';

const object = (apiVersion, kind, fields) => ({
  apiVersion,
  kind,
  metadata: { name: 'a' },
  ...fields,
});
const [RBAC, NETWORKING, ADMISSION] = [
  'rbac.authorization',
  'networking',
  'admissionregistration',
].map((group) => `${group}.k8s.io/v1`);

const pod = {
  containers: [
    {
      name: 'a',
      image: 'a',
      livenessProbe: { httpGet: { port: 80 } },
      resources: { limits: { cpu: 1 } },
    },
  ],
  volumes: [
    { name: 'a' },
    { name: 'b', hostPath: { path: '/a' } },
    { name: 'c', secret: { secretName: 'a' } },
    {
      name: 'd',
      downwardAPI: { items: [{ path: 'a', fieldRef: { fieldPath: 'metadata.name' } }] },
    },
  ],
  restartPolicy: 'Never',
};
const job = {
  template: { spec: pod },
  podFailurePolicy: {
    rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }],
  },
};
const rules = [
  { apiGroups: ['none.test'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['nones'] },
];
const clientConfig = { service: { namespace: 'a', name: 'a' } };
const webhooks = [
  { name: 'a.b.test', admissionReviewVersions: ['v1'], sideEffects: 'None', clientConfig, rules },
];
const storage = { storage: '1024Mi' };
const accessModes = ['ReadWriteOnce'];

/** As little as the server accepts, so that it fills in the most. */
const SPARSE = [
  ...eachKind('a'),
  secret('a', { a: 'a' }),
  WIDGET_CRD,
  object('v1', 'Namespace'),
  object('v1', 'Service', {
    spec: { type: 'LoadBalancer', sessionAffinity: 'ClientIP', ports: [{ port: 80 }] },
  }),
  object('v1', 'Endpoints', {
    subsets: [{ addresses: [{ ip: '192.0.2.1' }], ports: [{ port: 80 }] }],
  }),
  object('v1', 'LimitRange', {
    spec: { limits: [{ type: 'Container', max: { cpu: '2000m' }, min: { memory: '1Ki' } }] },
  }),
  object('v1', 'ResourceQuota', { spec: { hard: { 'requests.storage': '1024Gi' } } }),
  object('v1', 'PersistentVolume', {
    spec: { accessModes, capacity: storage, hostPath: { path: '/a' } },
  }),
  object('v1', 'PersistentVolumeClaim', {
    spec: { accessModes, resources: { requests: storage } },
  }),
  object('batch/v1', 'CronJob', { spec: { schedule: '@daily', jobTemplate: { spec: job } } }),
  object('autoscaling/v2', 'HorizontalPodAutoscaler', {
    spec: {
      scaleTargetRef: { kind: 'Deployment', name: 'a', apiVersion: 'apps/v1' },
      maxReplicas: 2,
      metrics: [
        {
          type: 'Resource',
          resource: { name: 'cpu', target: { type: 'AverageValue', averageValue: 0.5 } },
        },
      ],
    },
  }),
  object('policy/v1', 'PodDisruptionBudget', { spec: { minAvailable: 0, selector: {} } }),
  object('discovery.k8s.io/v1', 'EndpointSlice', {
    addressType: 'IPv4',
    endpoints: [],
    ports: [{ port: 80 }],
  }),
  object(NETWORKING, 'NetworkPolicy', {
    spec: { podSelector: {}, egress: [{ ports: [{ port: 53 }] }] },
  }),
  object(NETWORKING, 'IngressClass', {
    spec: { controller: 'a.test/a', parameters: { kind: 'A', name: 'a' } },
  }),
  object(RBAC, 'ClusterRoleBinding', {
    roleRef: { kind: 'ClusterRole', name: 'a' },
    subjects: [{ kind: 'Group', name: 'a' }],
  }),
  object('storage.k8s.io/v1', 'StorageClass', { provisioner: 'a.test/a' }),
  object('scheduling.k8s.io/v1', 'PriorityClass', { value: 0, globalDefault: false }),
  object(ADMISSION, 'ValidatingWebhookConfiguration', { webhooks }),
  object(ADMISSION, 'MutatingWebhookConfiguration', { webhooks }),
];

needs('control-plane')('defaults that OpenAPI leaves out', () => {
  const cluster = useCluster({ controllers: false });
  const list = (items) => ({ input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });

  async function unsynced(objects) {
    const { stdout, stderr } = await cluster.confighash(
      ['diff', '-f', '-', '-o', 'json'],
      list(objects),
    );
    expect(stderr).toBe('');
    return JSON.parse(stdout).items.filter(({ state }) => state !== 'synced');
  }

  test('leaving them out is no difference, even after a manifest spelt them all out', async () => {
    const apply = (items) =>
      cluster.plane.kubectl(
        ['apply', '--server-side', '--validate=false', '-f', '-', '-o', 'json'],
        list(items),
      );
    const { items } = JSON.parse((await apply(SPARSE)).stdout);
    expect(await unsynced(SPARSE)).toEqual([]);

    await apply(
      items.map((item) => ({ ...item, metadata: { name: item.metadata.name }, status: undefined })),
    );
    expect(await unsynced(SPARSE.filter(({ kind }) => kind !== 'Namespace'))).toEqual([]);
  });

  test('a Pod and a Job are synced after create', async () => {
    await cluster.plane.kubectl(['create', 'serviceaccount', 'default']);
    const template = { metadata: { labels: { a: 'b' } }, spec: pod };
    const objects = [
      object('v1', 'Pod', { spec: pod }),
      object('batch/v1', 'Job', { spec: { template } }),
    ];
    await cluster.plane.kubectl(['create', '-f', '-'], list(objects));
    expect(await unsynced(objects)).toEqual([]);
  });
});
