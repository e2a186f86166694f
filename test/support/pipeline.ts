import { waitFor } from '../../dev/cluster/process.js';
import { yamlIn } from './snippets.js';

/** A kubeconfig for a new ServiceAccount that has just this Role in the scene's namespace. */
export async function kubeconfigWith(scene, name, rules) {
  const { plane, namespace } = scene;
  const type = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' };
  await scene.kubectl(['apply', '-f-'], { ...type, metadata: { name }, rules });
  await scene.kubectl(['create', 'serviceaccount', name]);
  await scene.kubectl([
    'create',
    'rolebinding',
    name,
    `--role=${name}`,
    `--serviceaccount=${namespace}:${name}`,
  ]);
  const token = await plane.tokenFor(namespace, name);
  const kubeconfig = plane.writeKubeconfig(`${name}-${namespace}`, token);
  await waitFor('the Role to count', () =>
    scene.kubectl(['auth', 'can-i', 'list', 'deployments', `--kubeconfig=${kubeconfig}`]),
  );
  return kubeconfig;
}

/** The Role that docs/reference/wait.md gives to a pipeline, as it is written. */
export const [WAIT_ROLE] = yamlIn('reference/wait', 'name: confighash-wait');

/** What that Role's rules name in the example, with what a test may put in its place. */
const WIDER = {
  deployments: {
    apiGroups: ['apps', 'argoproj.io'],
    resources: ['deployments', 'statefulsets', 'daemonsets', 'rollouts'],
  },
  secrets: { resources: ['configmaps', 'secrets'] },
};

/** The same verbs, for workloads and sources of any name. */
const WAIT_RULES = WAIT_ROLE.rules.map(({ resourceNames, ...rule }) => ({
  ...rule,
  ...(resourceNames && WIDER[rule.resources[0]]),
}));

export const pipelineKubeconfig = (scene) => kubeconfigWith(scene, 'confighash-wait', WAIT_RULES);

/** Every right on workloads, pods and config in the scene's namespace, and none outside it. */
export const teamKubeconfig = (scene) =>
  kubeconfigWith(scene, 'team', [
    { apiGroups: ['apps', 'batch', 'confighash.dev'], resources: ['*'], verbs: ['*'] },
    { apiGroups: [''], resources: ['pods', 'configmaps', 'secrets', 'events'], verbs: ['*'] },
  ]);
