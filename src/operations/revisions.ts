import { unixTime } from '../base/duration.js';
import { UserError } from '../base/errors.js';
import { writtenAt } from '../base/managers.js';
import { RECORD, SNAPSHOT_OF } from '../base/names.js';
import type { SourceObject, WorkloadObject } from '../base/objects.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import { REVISIONS_API, workloadRow } from '../kinds/table.js';
import { describeWorkload, templateOf } from '../kinds/workload.js';
import { validPins } from '../pinning/pins.js';
import type { Retained } from '../reporting/history.js';
import { diffSnapshots, type KeyDifference } from '../reporting/revision-diff.js';
import { parseRecord } from '../stamping/record/record.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { KubeClient } from '../kube/client/client.js';
import { objectPath, resourcePath } from '../kube/client/paths.js';

/** A ReplicaSet, or a ControllerRevision, whose `data` has the shape of its workload. */
interface RevisionObject extends WorkloadObject {
  revision?: number;
  data?: WorkloadObject;
}

/** The revisions that Kubernetes keeps of a workload, oldest first. */
export async function listRevisions(
  client: KubeClient,
  update: WorkloadUpdate,
  labelSelector: string | undefined,
): Promise<Retained[]> {
  const [{ kind, uid }, { namespace }] = [podOwnerOf(update.incoming), update.incoming];
  const path = resourcePath(REVISIONS_API, workloadRow(kind).revisions, namespace);
  const lists = await client.collect(
    path,
    { query: { labelSelector } },
    (object: RevisionObject) =>
      object.metadata?.ownerReferences?.some((owner) => owner.uid === uid)
        ? [describeRevision(update, object)]
        : [],
  );
  return lists.flat().sort((a, b) => a.revision - b.revision);
}

function describeRevision(update: WorkloadUpdate, object: RevisionObject): Retained {
  const { kind } = update.incoming;
  const { label = '', annotation = '' } =
    workloadRow(podOwnerOf(update.incoming).kind).replicaSets ?? {};
  const { annotations = {}, creationTimestamp } = object.metadata ?? {};
  // A ControllerRevision that is used again gets a new number, and keeps its annotations.
  const [createdAt, renumberedAt] = [
    unixTime(creationTimestamp),
    writtenAt(object.metadata, ['revision']),
  ];
  const body = object.data ?? object;
  const template = templateOf(kind, body);
  Reflect.deleteProperty(template?.metadata?.labels ?? {}, label);
  const workload = describeWorkload(kind, body);
  const { containers = [], initContainers = [] } = template?.spec ?? {};
  return {
    revision: object.revision ?? Number(annotations[annotation] ?? 0),
    at: Math.max(createdAt, renumberedAt),
    isOutdated: renumberedAt > createdAt,
    record: parseRecord(annotations[RECORD]),
    template: JSON.stringify(update.templateIdentity(workload)),
    stamp: Object.values(update.stampsOn(workload))[0],
    pins: validPins(workload.templateAnnotations, workload.references)?.sources,
    images: [...new Set([...initContainers, ...containers].flatMap(({ image }) => image ?? []))],
  };
}

/** How the pinned ConfigMaps differ between two revisions. It reads their snapshots with the caller's rights. */
export async function diffRevisions(
  client: KubeClient,
  namespace: string,
  from: Retained,
  to: Retained,
): Promise<KeyDifference[]> {
  const ids = Object.keys(from.pins ?? {}).filter((id) => to.pins?.[id] !== undefined);
  if (ids.length === 0)
    throw new UserError(
      `revisions ${from.revision} and ${to.revision} pin no ConfigMap in common, so their content is not kept`,
    );
  const read = async ({ pins, revision }: Retained, id: string) => {
    const snapshot = await client.get<SourceObject>(
      objectPath('configmap', namespace, pins?.[id] ?? ''),
    );
    if (snapshot?.metadata?.annotations?.[SNAPSHOT_OF] === id) return snapshot;
    throw new UserError(`the snapshot of ${id} in revision ${revision} is gone`);
  };
  const differences: KeyDifference[] = [];
  for (const id of ids.filter((each) => from.pins?.[each] !== to.pins?.[each])) {
    const [before, after] = await Promise.all([read(from, id), read(to, id)]);
    differences.push(
      ...diffSnapshots(id, before, after, [`revision ${from.revision}`, `revision ${to.revision}`]),
    );
  }
  return differences;
}
