import { unixTime } from '../base/duration.js';
import { writtenAt } from '../base/managers.js';
import { RECORD } from '../base/names.js';
import type { WorkloadObject } from '../base/objects.js';
import { TEMPLATE_HASH } from '../kinds/pod.js';
import { REVISIONS_API, WORKLOAD_TABLE } from '../kinds/table.js';
import { describeWorkload, templateOf } from '../kinds/workload.js';
import type { Retained } from '../reporting/history.js';
import { parseRecord } from '../stamping/record.js';
import type { Write } from '../stamping/write.js';
import type { KubeClient } from './client.js';
import { resourcePath } from './paths.js';

/** A ReplicaSet, or a ControllerRevision, whose `data` has the shape of its workload. */
interface RevisionObject extends WorkloadObject {
  revision?: number;
  data?: WorkloadObject;
}

/** The revisions that Kubernetes keeps of a workload, oldest first. */
export async function listRevisions(
  client: KubeClient,
  write: Write,
  labelSelector: string | undefined,
): Promise<Retained[]> {
  const { kind, namespace, uid } = write.incoming;
  const path = resourcePath(REVISIONS_API, WORKLOAD_TABLE[kind].revisions, namespace);
  const lists = await client.collect(
    path,
    { query: { labelSelector } },
    (object: RevisionObject) =>
      object.metadata?.ownerReferences?.some((owner) => owner.uid === uid)
        ? [describeRevision(write, object)]
        : [],
  );
  return lists.flat().sort((a, b) => a.revision - b.revision);
}

function describeRevision(write: Write, object: RevisionObject): Retained {
  const { kind } = write.incoming;
  const { annotations = {}, creationTimestamp } = object.metadata ?? {};
  // A ControllerRevision that is used again gets a new number, and keeps its annotations.
  const [createdAt, renumberedAt] = [
    unixTime(creationTimestamp),
    writtenAt(object.metadata, ['revision']),
  ];
  const body = object.data ?? object;
  const template = templateOf(kind, body);
  Reflect.deleteProperty(template?.metadata?.labels ?? {}, TEMPLATE_HASH);
  const workload = describeWorkload(kind, body);
  const { containers = [], initContainers = [] } = template?.spec ?? {};
  return {
    revision: object.revision ?? Number(annotations['deployment.kubernetes.io/revision'] ?? 0),
    at: Math.max(createdAt, renumberedAt),
    isOutdated: renumberedAt > createdAt,
    record: parseRecord(annotations[RECORD]),
    template: JSON.stringify(write.templateOf(workload)),
    stamp: Object.values(write.stampsOn(workload))[0],
    images: [...new Set([...initContainers, ...containers].flatMap(({ image }) => image ?? []))],
  };
}
