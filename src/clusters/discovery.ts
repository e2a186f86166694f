import type { ObjectMeta, SourceObject } from '../base/objects.js';

/** Users set this label to have any kubeconfig Secret listed. */
const CLUSTER_LABEL = 'confighash.dev/cluster';

/** The keys under which Flux, Cluster API and others store a kubeconfig, in order of precedence. */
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

/** Whether a Secret's metadata suggests a cluster, so that a list must read its data. */
export const mayBeListed = (metadata: ObjectMeta) =>
  [isArgoCd, isIstio, isMarked, hasClusterApiName].some((test) => test(metadata));

/** Detects the format of a cluster's Secret. Undefined for any other Secret. */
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
