import { UserError } from '../base/errors.js';
import type { KubeObject } from '../base/objects.js';
import { KubeClient } from '../kube/client/client.js';
import { Inspector } from '../operations/inspector.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { defaultNamespace, loadKubeconfig } from '../kube/auth/kubeconfig.js';
import { namespacePath } from '../kube/client/paths.js';
import type { ClusterOptions, InspectOptions } from './options.js';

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
  if (verified) return;
  process.stderr.write(
    `note: going by the workloads' records, since confighash's Lease and key in ${reach.own}, or a source, cannot be read\n`,
  );
}

/** True also if it may not be read. */
export async function hasNamespace(client: KubeClient, name: string): Promise<boolean> {
  const found = await client
    .get<KubeObject>(namespacePath(name), { metadataOnly: true })
    .catch((error: unknown) => (unlessForbidden(error), {}));
  return found !== undefined;
}

/** An empty answer about a misspelt namespace must not pass for good news. */
export async function requireNamespace(
  client: KubeClient,
  name: string | undefined,
): Promise<void> {
  if (name !== undefined && !(await hasNamespace(client, name)))
    throw new UserError(`there is no namespace ${name}`);
}
