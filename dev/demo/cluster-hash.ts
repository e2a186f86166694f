import { HashClient } from '../../src/api/client.js';
import type { Cluster } from '../../src/api/schemas.js';
import type { ControlPlane } from '../cluster/control-plane.js';
import { waitFor } from '../cluster/process.js';
import type { Replica } from '../cluster/replica.js';

const NAMESPACE = 'argocd';
const ACCOUNT = 'observer';
const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: ACCOUNT } };

const OBSERVER = [
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } },
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: ACCOUNT } },
  {
    ...rbac,
    kind: 'Role',
    rules: [{ apiGroups: ['confighash.dev'], resources: ['clusters'], verbs: ['get'] }],
  },
  {
    ...rbac,
    kind: 'RoleBinding',
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: ACCOUNT },
    subjects: [{ kind: 'ServiceAccount', name: ACCOUNT, namespace: NAMESPACE }],
  },
];

const clusterSecret = (bearerToken: string) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'prod', labels: { 'argocd.argoproj.io/secret-type': 'cluster' } },
  stringData: {
    name: 'prod',
    server: 'https://prod.example.com:6443',
    config: JSON.stringify({ bearerToken }),
  },
});

/** Asks for an Argo CD cluster's hash before and after its token is rotated. */
export async function showClusterHash(
  plane: ControlPlane,
  replica: Replica,
  say: (line: string) => void,
): Promise<void> {
  const apply = (...items: object[]) =>
    plane.kubectl(['-n', NAMESPACE, 'apply', '-f', '-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
  await apply(...OBSERVER, clusterSecret('first-token'));
  const client = await HashClient.open({
    server: replica.apiUrl,
    tokenFile: plane.write('observer.token', await plane.tokenFor(NAMESPACE, ACCOUNT)),
    caFile: plane.write('observer-ca.crt', plane.authority.cert),
  });
  const path = `/v1/namespaces/${NAMESPACE}/clusters/prod`;
  const ask = async () => (await client.item(path)) as Cluster;

  // A new RoleBinding takes a moment to count.
  const before = await waitFor('the hash API', ask);
  await apply(clusterSecret('second-token'));
  const after = await ask();

  say(`A ServiceAccount with no right to read Secrets asks for ${path},`);
  say("before and after that Argo CD cluster's token is rotated:");
  for (const [field, old = '', now = ''] of [
    ['configHash', before.configHash, after.configHash],
    ['parts.credentials', before.parts?.credentials, after.parts?.credentials],
    ['parts.connection', before.parts?.connection, after.parts?.connection],
  ] as const) {
    say(`  ${field.padEnd(17)}  ${old} -> ${now}  ${old === now ? 'same' : 'changed'}`);
  }
}
