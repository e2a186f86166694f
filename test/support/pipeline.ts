import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { waitFor } from '../../dev/cluster/process.js';

/** A kubeconfig with just the Role that docs/reference/wait.md gives to a pipeline. */
export async function pipelineKubeconfig(scene) {
  const { plane, namespace } = scene;
  const role = parse(/```yaml\n(.*?)```/s.exec(readFileSync('docs/reference/wait.md', 'utf8'))[1]);
  const { name } = role.metadata;
  await scene.kubectl(['apply', '-f-'], role);
  await scene.kubectl(['create', 'serviceaccount', name]);
  await scene.kubectl([
    'create',
    'rolebinding',
    name,
    `--role=${name}`,
    `--serviceaccount=${namespace}:${name}`,
  ]);
  const kubeconfig = plane.writeKubeconfig(
    `pipeline-${namespace}`,
    await plane.tokenFor(namespace, name),
  );
  await waitFor('the Role to count', () =>
    scene.kubectl(['auth', 'can-i', 'list', 'pods', `--kubeconfig=${kubeconfig}`]),
  );
  return kubeconfig;
}
