import type { ObjectMeta, SourceObject } from '../base/objects.js';

/** Marks any Secret that holds a kubeconfig. */
const CLUSTER_LABEL = 'confighash.dev/cluster';

/** Where Flux, Cluster API and others keep a kubeconfig. The first that is present counts. */
const KUBECONFIG_KEYS = ['value', 'value.yaml', 'kubeconfig', 'config'];

export type ClusterFormat = 'argocd' | 'kubeconfig';

export interface Discovery {
  format: ClusterFormat;
  /** The keys that each hold a kubeconfig. */
  keys: string[];
  /** False if the Secret is served when asked for by name, but is left out of lists. */
  listed: boolean;
}

const isArgoCd = ({ labels }: ObjectMeta) =>
  labels?.['argocd.argoproj.io/secret-type'] === 'cluster';
const isIstio = ({ labels }: ObjectMeta) => labels?.['istio/multiCluster'] === 'true';
const isMarked = ({ labels }: ObjectMeta) => labels?.[CLUSTER_LABEL] === 'true';
const hasClusterApiName = ({ name = '' }: ObjectMeta) => name.endsWith('-kubeconfig');

/** Whether a Secret is worth reading for a list, going by its metadata. */
export const mayBeListed = (metadata: ObjectMeta) =>
  [isArgoCd, isIstio, isMarked, hasClusterApiName].some((test) => test(metadata));

/** How a Secret describes a cluster, or undefined if it doesn't. */
export function discover({ metadata = {}, data = {} }: SourceObject): Discovery | undefined {
  if (isArgoCd(metadata)) return { format: 'argocd', keys: [], listed: true };
  const format = 'kubeconfig';
  const all = Object.keys(data).sort();
  // Istio names each key after a cluster.
  if (isIstio(metadata)) return { format, keys: all, listed: true };
  const known = KUBECONFIG_KEYS.find((key) => all.includes(key));
  if (isMarked(metadata)) return { format, keys: known ? [known] : all, listed: true };
  if (!known) return undefined;
  return { format, keys: [known], listed: known === 'value' && hasClusterApiName(metadata) };
}
