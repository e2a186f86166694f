import { KubeClient } from '../kube/client.js';
import { defaultNamespace, loadKubeconfig } from '../kube/kubeconfig.js';
import type { ClusterOptions } from './options.js';

/** A client and a namespace, chosen as kubectl would. */
export function connect(options: ClusterOptions): { client: KubeClient; namespace: string } {
  const config = loadKubeconfig(options);
  return {
    client: new KubeClient(config),
    namespace: options.namespace ?? defaultNamespace(config),
  };
}
