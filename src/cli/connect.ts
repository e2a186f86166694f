import { KubeClient } from '../kube/client/client.js';
import { Inspector } from '../operations/inspector.js';
import { defaultNamespace, loadKubeconfig } from '../kube/auth/kubeconfig.js';
import type { ClusterOptions } from './options.js';
import { note } from './output.js';

/** A client and a namespace, chosen as kubectl would. Its idle connections don't delay the exit. */
export function connect(options: ClusterOptions): { client: KubeClient; namespace: string } {
  const config = loadKubeconfig(options);
  return {
    client: new KubeClient(config),
    namespace: options.namespace ?? defaultNamespace(config),
  };
}

/** An Inspector of the chosen cluster, and the chosen namespace. */
export async function openInspector(options: ClusterOptions & { confighashNamespace?: string }) {
  const { client, namespace } = connect(options);
  const own = options.confighashNamespace;
  return { inspector: await Inspector.open(client, { own, namespace }), namespace };
}

/** Says so if any answer so far rests on records alone. */
export function noteUnverified({ verified, installation }: Inspector): void {
  if (!verified)
    note(
      `going by the workloads' records, since confighash's Lease and key in ${installation.own}, or a source, cannot be read, and its webhook gave no answer to a dry run`,
    );
}

export const noteNoPods = () =>
  note("going by the workloads' status, since pods may not be listed");
