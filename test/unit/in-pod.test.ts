import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test } from '@jest/globals';
import { defaultNamespace, loadKubeconfig } from '../../src/kube/auth/kubeconfig.js';

const root = mkdtempSync(join(tmpdir(), 'pod-'));
const account = join(root, 'var/run/secrets/kubernetes.io/serviceaccount');
mkdirSync(account, { recursive: true });
for (const [name, text] of Object.entries({ token: 'pod', namespace: 'ci\n', 'ca.crt': '' }))
  writeFileSync(join(account, name), text);
const before = { ...process.env };
afterEach(() => void (process.env = { ...before }));
afterAll(() => rmSync(root, { recursive: true }));

/** The token and the namespace that a command would use in the pod. */
async function inPod(kubeconfig, { env = {}, context = undefined } = {}) {
  const file = join(root, kubeconfig === undefined ? 'absent' : 'kubeconfig');
  if (kubeconfig !== undefined) writeFileSync(file, kubeconfig);
  const pod = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '6443' };
  Object.assign(process.env, { KUBECONFIG: file, POD_NAMESPACE: '', ...pod, ...env });
  const config = loadKubeconfig({ context }, root);
  const options = {};
  await config.applyToHTTPSOptions(options);
  return `${options.headers.Authorization.replace('Bearer ', '')} in ${defaultNamespace(config)}`;
}

const withContext = (context, current = 'c') =>
  JSON.stringify({
    'current-context': current,
    contexts: [{ name: 'c', context }],
    clusters: [{ name: 'k', cluster: { server: 'https://127.0.0.1:7443' } }],
    users: [{ name: 'u', user: { token: 'file' } }],
  });
const OWN = { cluster: 'k', user: 'u' };

test.each([
  ['no kubeconfig', undefined, 'pod in ci'],
  ['an empty one', '', 'pod in ci'],
  ['one without a current context', withContext(OWN, ''), 'pod in ci'],
  ['a context with only a namespace', withContext({ namespace: 'shop' }), 'pod in shop'],
  ['a context without a namespace', withContext(OWN), 'file in ci'],
  ['a context with an empty namespace', withContext({ ...OWN, namespace: '' }), 'file in ci'],
  ['a context that says default', withContext({ ...OWN, namespace: 'default' }), 'file in default'],
])('in a pod, with %s', async (_title, kubeconfig, expected) => {
  expect(await inPod(kubeconfig)).toBe(expected);
});

test("POD_NAMESPACE comes before the ServiceAccount's namespace", async () => {
  expect(await inPod('', { env: { POD_NAMESPACE: 'shop' } })).toBe('pod in shop');
});

test("a context that does not exist never selects the pod's cluster", async () => {
  await expect(inPod(undefined, { context: 'prod' })).rejects.toThrow('has no context "prod"');
  await expect(inPod(withContext(OWN, 'prod'))).rejects.toThrow('has no context "prod"');
});

test('outside a pod, none of that applies', async () => {
  const env = { KUBERNETES_SERVICE_HOST: '', POD_NAMESPACE: 'shop' };
  expect(await inPod(withContext(OWN), { env })).toBe('file in default');
  await expect(inPod('', { env })).rejects.toThrow('has no current context');
});
