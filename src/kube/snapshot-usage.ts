// The requests of a sweep: finding out which snapshots are still needed, and tidying up the others.
import { RECORD } from '../base/names.js';
import type { PodObject, WorkloadObject } from '../base/objects.js';
import { REVISIONS_API, workloadRow, type WorkloadKind } from '../kinds/table.js';
import { describeWorkload, templateOf } from '../kinds/workload.js';
import { ownerName } from '../pinning/pins.js';
import { configMapsNamedBy, type Snapshot, type SnapshotUsage } from '../pinning/prune.js';
import type { OwnerReference } from '../pinning/snapshot.js';
import { parseRecord } from '../stamping/record/record.js';
import type { KubeClient } from './client/client.js';
import { unlessAbsent, unlessNotFound } from './client/errors.js';
import { objectPath, podPath, resourcePath } from './client/paths.js';
import { referenceTo } from './workloads.js';

/** Lists workloads, then revisions, then pods, so that a child created meanwhile is seen. */
export async function readSnapshotUsage(
  client: KubeClient,
  kinds: WorkloadKind[],
  namespace: string,
  snapshots: Snapshot[],
  signal: AbortSignal,
): Promise<SnapshotUsage> {
  const usage: SnapshotUsage = { namespace, snapshots, named: new Set(), owners: new Map() };
  const keep = (names: string[]) => names.forEach((name) => usage.named.add(name));
  const isAllNamed = () => snapshots.every(({ name }) => usage.named.has(name));
  for (const kind of kinds) {
    const take = (object: WorkloadObject) => {
      const workload = describeWorkload(kind, object);
      if (!workload.deleting) usage.owners.set(ownerName(workload), referenceTo(workload));
      keep(configMapsNamedBy(templateOf(kind, object)));
      const { back, baseline } = parseRecord(workload.annotations[RECORD]) ?? {};
      keep([back, baseline].flatMap((pins) => Object.values(pins?.sources ?? {})));
    };
    await client.collect(objectPath(kind, namespace), { signal }, take).catch(unlessAbsent);
  }
  for (const resource of new Set(kinds.map((kind) => workloadRow(kind).revisions))) {
    if (isAllNamed()) return usage;
    await client.collect(
      resourcePath(REVISIONS_API, resource, namespace),
      { signal },
      (revision: WorkloadObject & { data?: WorkloadObject }) =>
        keep(configMapsNamedBy((revision.data ?? revision).spec?.template)),
    );
  }
  if (isAllNamed()) return usage;
  await client.collect(podPath(namespace), { signal }, (pod: PodObject) =>
    keep(configMapsNamedBy(pod)),
  );
  return usage;
}

export async function deleteSnapshot(
  client: KubeClient,
  namespace: string,
  { name, uid }: Snapshot,
  signal: AbortSignal,
): Promise<void> {
  const options = { body: { preconditions: { uid } }, signal };
  await client
    .request('DELETE', objectPath('configmap', namespace, name), options)
    .catch(unlessNotFound);
}

/** A snapshot that was restored from a backup has no owner, and would outlive its workload. */
export async function adoptSnapshot(
  client: KubeClient,
  namespace: string,
  { name, uid }: Snapshot,
  owner: OwnerReference,
  signal: AbortSignal,
): Promise<void> {
  const patch = { metadata: { uid, ownerReferences: [owner] } };
  await client
    .patch(objectPath('configmap', namespace, name), patch, { metadataOnly: true, signal })
    .catch(unlessNotFound);
}
