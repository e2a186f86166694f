// The Secrets Store CSI driver mounts values from a vault without storing them in the cluster. The
// only sign of a change is each pod's SecretProviderClassPodStatus, which lists opaque versions.
import { unixTime } from '../base/duration.js';
import { writtenAt } from '../base/managers.js';
import { isObjectName } from '../base/names.js';
import type { KubeObject, PodSpec } from '../base/objects.js';
import { HashKey } from './key.js';
import { CSI } from './kinds.js';
import type { Mount, Source, SourceAddress } from './source.js';

const DRIVER = 'secrets-store.csi.k8s.io';

export interface PodStatusObject extends KubeObject {
  status?: {
    podName?: string;
    secretProviderClassName?: string;
    objects?: { id?: string; version?: string }[];
  };
}

/** The names of the SecretProviderClasses that a pod's containers mount. */
export function findProviderClasses(pod: PodSpec | undefined): string[] {
  const isMounted = (name: string) =>
    [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])].some(({ volumeMounts }) =>
      volumeMounts?.some((each) => each.name === name),
    );
  const names = (pod?.volumes ?? []).flatMap(({ name, csi }) =>
    csi?.driver === DRIVER && isMounted(name)
      ? (csi.volumeAttributes?.secretProviderClass ?? [])
      : [],
  );
  return [...new Set(names)].filter(isObjectName).sort();
}

/** Builds a SecretProviderClass's source from its namespace's pod statuses. Null if unmounted. */
export function digestMounts(
  key: HashKey,
  { namespace, name }: SourceAddress,
  all: readonly PodStatusObject[],
): Source | null {
  const mounts = all
    .filter(({ status }) => status?.secretProviderClassName === name && status.objects?.length)
    .sort((a, b) => Number(b.metadata?.resourceVersion) - Number(a.metadata?.resourceVersion))
    // A status at generation 1 has seen no rotation, so keep it only if it is the newest.
    .filter(({ metadata }, index) => index === 0 || (metadata?.generation ?? 1) > 1)
    .map(({ metadata = {}, status = {} }): Mount => {
      const versions = (status.objects ?? [])
        .map(({ id, version }) => JSON.stringify([id, version]))
        .sort();
      return {
        pod: status.podName ?? '',
        digest: key.digest('versions', [namespace, CSI, name, ...versions]).slice(0, 16),
        createdAt: unixTime(metadata.creationTimestamp),
        changedAt: writtenAt(metadata, []),
        // This kind has no status subresource, so every status change bumps the generation.
        changes: (metadata.generation ?? 1) - 1,
      };
    });
  if (mounts.length === 0) return null;
  const rotatedAt = mounts.find(({ changes }) => changes > 0)?.changedAt ?? 1;
  return {
    version: '',
    immutable: false,
    writtenAt: rotatedAt,
    annotations: {},
    values: new Map(),
    binary: [],
    mounts,
  };
}
