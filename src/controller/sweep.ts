// Removes the snapshots that nothing names any more, and gives an owner to those that lack one.
import { messageOf } from '../base/errors.js';
import { RECORD } from '../base/names.js';
import type { PodObject, WorkloadObject } from '../base/objects.js';
import { REVISIONS_API, workloadRow } from '../kinds/table.js';
import { describeWorkload, templateOf, type Workload } from '../kinds/workload.js';
import { Catalog } from '../kube/catalog.js';
import { unlessAbsent, unlessNotFound } from '../kube/client/errors.js';
import type { KubeClient } from '../kube/client/client.js';
import { objectPath, resourcePath } from '../kube/client/paths.js';
import { ownerReferenceTo, type Snapshot, type Snapshots } from '../kube/snapshots.js';
import { ownerName, snapshotId } from '../pinning/pins.js';
import { namedBy, withLook, type Unneeded } from '../pinning/prune.js';
import { parseRecord } from '../stamping/record.js';
import type { Logger } from '../support/log.js';
import { sleep } from '../support/time.js';

interface Context {
  client: KubeClient;
  log: Logger;
  snapshots: Snapshots;
  graceMs: number;
  catalog: Catalog;
}

/** Looks at each namespace that has snapshots twice in a grace period, until `term` aborts. */
export async function sweepSnapshots(context: Context, term: AbortSignal): Promise<void> {
  let before = new Map<string, Unneeded>();
  await sleep(Math.min(context.graceMs / 2, 10_000), term);
  while (!term.aborted) {
    const after = new Map<string, Unneeded>();
    for (const [namespace, known] of [...context.snapshots.known]) {
      try {
        after.set(
          namespace,
          await sweep(context, namespace, [...known.values()], before.get(namespace), term),
        );
      } catch (error) {
        context.log[(term.aborted as boolean) ? 'debug' : 'warn'](
          { namespace, error: messageOf(error) },
          'cannot prune snapshots; will retry',
        );
      }
    }
    before = after;
    await sleep(context.graceMs / 2, term);
  }
}

async function sweep(
  { client, log, graceMs, catalog }: Context,
  namespace: string,
  snapshots: Snapshot[],
  before: Unneeded = new Map(),
  signal: AbortSignal,
): Promise<Unneeded> {
  const unneeded = new Map(
    snapshots
      .filter(({ source, of }) => source && of)
      .map((each) => [snapshotId(each.name) as string, each]),
  );
  const keep = (ids: string[]) => ids.forEach((id) => unneeded.delete(id));
  const workloads = new Map<string, Workload>();
  for (const kind of catalog.kinds) {
    await client
      .collect(objectPath(kind, namespace), { signal }, (object: WorkloadObject) => {
        const workload = describeWorkload(kind, object);
        workloads.set(ownerName(workload), workload);
        keep(namedBy(templateOf(kind, object)));
        keep(
          Object.values(parseRecord(workload.annotations[RECORD])?.back?.sources ?? {}).map(
            snapshotId,
          ),
        );
      })
      .catch(unlessAbsent);
  }
  // Each list is made after that of the objects which its own are made from, so none is missed.
  for (const resource of new Set(catalog.kinds.map((kind) => workloadRow(kind).revisions))) {
    if (unneeded.size === 0) break;
    await client.collect(
      resourcePath(REVISIONS_API, resource, namespace),
      { signal },
      (revision: WorkloadObject & { data?: WorkloadObject }) =>
        keep(namedBy((revision.data ?? revision).spec?.template)),
    );
  }
  if (unneeded.size > 0)
    await client.collect(resourcePath('v1', 'pods', namespace), { signal }, (pod: PodObject) =>
      keep(namedBy(pod)),
    );

  const look = withLook(
    before,
    [...unneeded.values()].map(({ uid }) => uid),
    graceMs,
    Date.now(),
  );
  for (const { name, uid, of = '', isOwned } of snapshots) {
    const [path, owner] = [objectPath('configmap', namespace, name), workloads.get(of)];
    if (look.due.includes(uid)) {
      await client
        .request('DELETE', path, { body: { preconditions: { uid } }, signal })
        .catch(unlessNotFound);
      log.info({ namespace, name }, 'pruned a snapshot');
    } else if (!isOwned && owner && !owner.deleting) {
      const body = { metadata: { uid, ownerReferences: [ownerReferenceTo(owner)] } };
      await client
        .request('PATCH', path, {
          body,
          contentType: 'application/merge-patch+json',
          metadataOnly: true,
          signal,
        })
        .catch(unlessNotFound);
    }
  }
  return look.unneeded;
}
