import { KubeClient } from '../kube/client/client.js';
import { Inspector } from '../operations/inspector.js';
import { defaultNamespace, loadKubeconfig } from '../kube/auth/kubeconfig.js';
import type { ClusterOptions, InspectOptions } from './options.js';
import { note } from './output.js';

/** A client and a namespace, chosen as kubectl would. */
export function connect(options: ClusterOptions): { client: KubeClient; namespace: string } {
  const config = loadKubeconfig(options);
  return {
    client: new KubeClient(config),
    namespace: options.namespace ?? defaultNamespace(config),
  };
}

/** Runs `work` on a cluster's workloads, and then says so if any answer rests on records alone. */
export async function inspecting<T>(
  options: InspectOptions,
  work: (inspector: Inspector, namespace: string) => Promise<T>,
): Promise<T> {
  const { client, namespace } = connect(options);
  const inspector = await Inspector.open(client, options.confighashNamespace);
  const result = await work(inspector, namespace);
  client.close();
  noteUnverified(inspector);
  return result;
}

export function noteUnverified({ verified, reach }: Inspector): void {
  if (!verified)
    note(
      `going by the workloads' records, since confighash's Lease and key in ${reach.own}, or a source, cannot be read`,
    );
}

export const noteNoPods = () =>
  note("going by the workloads' status, since pods may not be listed");
