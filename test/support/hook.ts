/** The PostSync hook of docs/guides/argo-cd.md. Its control plane needs the `job` controller. */
import { outcomeByValues } from '../../dev/cluster/kubelet/runtime.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { emptyScene } from './proven.js';
import { yamlIn } from './snippets.js';

/** The Role, the ServiceAccount, the RoleBinding and last the Job. */
export const HOOK = [
  ...yamlIn('reference/wait', 'name: confighash-wait'),
  ...yamlIn('guides/argo-cd', 'PostSync'),
];

/** A scene in which a container of confighash's image really runs the command, as its ServiceAccount. */
export async function sceneWithHooks(cluster) {
  const { plane } = cluster;
  const scene = await emptyScene(cluster, {
    async start(started) {
      const { pod, container } = started;
      if (!container.image.includes('confighash')) return outcomeByValues(started);
      const token = await plane.tokenFor(scene.namespace, pod.spec.serviceAccountName);
      const env = { KUBECONFIG: plane.writeKubeconfig(pod.metadata.uid, token) };
      const args = [CONFIGHASH, ...container.args, '-n', scene.namespace];
      const { code } = await plane.run(process.execPath, args, { env });
      if (code !== 0) return 'crash';
      // Argo CD may have deleted the Job meanwhile.
      if ((await scene.uids()).includes(pod.metadata.uid)) scene.kubelet.complete(pod);
      return 'hang';
    },
  });
  return scene;
}
