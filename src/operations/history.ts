import { unixTime } from '../base/duration.js';
import { UserError } from '../base/errors.js';
import { writtenAt } from '../base/managers.js';
import { RECORD, SNAPSHOT_OF } from '../base/names.js';
import type { SourceObject, WorkloadObject } from '../base/objects.js';
import { withoutAdditions } from '../kinds/replica-set.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import { REVISIONS_API, workloadRow } from '../kinds/table.js';
import { digestTemplate } from '../kinds/template.js';
import { describeWorkload, templateOf, type WorkloadAddress } from '../kinds/workload.js';
import { validPins } from '../pinning/pins.js';
import { historyOf, type HistoryEntry, type KeptRevision } from '../status/history.js';
import { workloadStatus, type WorkloadStatus } from '../status/workload.js';
import type { Inspector } from './inspector.js';
import { listPodsOf } from './status.js';
import { diffSnapshots, type KeyDifference } from './snapshot-diff.js';
import { parseRecord } from '../stamping/record/record.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import type { KubeClient } from '../kube/client/client.js';
import { objectPath, resourcePath } from '../kube/client/paths.js';

/** A ReplicaSet, or a ControllerRevision, whose `data` has the shape of its workload. */
interface RevisionObject extends WorkloadObject {
  revision?: number;
  data?: WorkloadObject;
}

/** A workload's revisions, oldest first: what changed in each, and how its rollout went. */
export async function readHistory(
  inspector: Inspector,
  address: WorkloadAddress,
): Promise<HistoryEntry[]> {
  const { update, selector } = await inspector.workload(address);
  const revisions = await listRevisions(inspector.client, update, selector);
  const newest = revisions.at(-1);
  if (!newest || !isCurrentRevision(newest, update))
    return historyOf(revisions, address.namespace, undefined);

  let status: WorkloadStatus = workloadStatus({ update }, Date.now());
  if (!update.incoming.progress.isAvailable)
    status = await (await listPodsOf(inspector, [status], selector))(status);
  // The workload's own record is newer than the copy in its revision.
  const current = { ...newest, record: update.record, isOutdated: false };
  return historyOf(revisions.with(-1, current), address.namespace, status.rollout?.phase);
}

/** False if the pod template has no revision yet, as in a paused Deployment. */
function isCurrentRevision({ template, stamp }: KeptRevision, update: WorkloadUpdate): boolean {
  const { incoming } = update;
  // The API server adds defaults to a ReplicaSet's template that a custom resource's lacks.
  const hasTemplate =
    workloadRow(podOwnerOf(incoming).kind).setting !== undefined
      ? incoming.progress.updated !== undefined && !incoming.progress.frozen
      : template === JSON.stringify(update.templateIdentity(incoming));
  return hasTemplate && stamp === Object.values(update.stampsOn(incoming))[0];
}

/** How the pinned ConfigMaps differ: between two revisions, up to one, or else between the last two. */
export async function diffHistory(
  inspector: Inspector,
  address: WorkloadAddress,
  numbers: number[],
) {
  const { update, selector } = await inspector.workload(address);
  const revisions = await listRevisions(inspector.client, update, selector);
  const named = numbers.map((number) => {
    const found = revisions.find(({ revision }) => revision === number);
    if (found) return found;
    throw new UserError(
      `Kubernetes keeps no revision ${number}; it has ${revisions.map(({ revision }) => revision).join(', ')}`,
    );
  });
  const to = named.at(-1) ?? revisions.at(-1);
  const from = named.length === 2 ? named[0] : to && revisions[revisions.indexOf(to) - 1];
  if (!from || !to) throw new UserError('there is no earlier revision to compare with');
  const items = await diffRevisions(inspector.client, address.namespace, from, to);
  return { from: from.revision, to: to.revision, items };
}

/** The revisions that Kubernetes keeps of a workload, oldest first. */
async function listRevisions(
  client: KubeClient,
  update: WorkloadUpdate,
  labelSelector: string | undefined,
): Promise<KeptRevision[]> {
  const [{ kind, uid }, { namespace }] = [podOwnerOf(update.incoming), update.incoming];
  const path = resourcePath(REVISIONS_API, workloadRow(kind).revisions, namespace);
  const isOwn = ({ metadata }: RevisionObject) =>
    metadata?.ownerReferences?.some((owner) => owner.uid === uid);
  const revisions = await client.collect(
    path,
    { query: { labelSelector } },
    (object: RevisionObject) => (isOwn(object) ? describeRevision(update, object) : undefined),
  );
  return revisions.sort((a, b) => a.revision - b.revision);
}

function describeRevision(update: WorkloadUpdate, object: RevisionObject): KeptRevision {
  const { kind } = update.incoming;
  const { replicaSets, equality } = workloadRow(podOwnerOf(update.incoming).kind);
  const { label = '', annotation = '' } = replicaSets ?? {};
  const { annotations = {}, creationTimestamp } = object.metadata ?? {};
  // A ControllerRevision that is used again gets a new number, and keeps its annotations.
  const [createdAt, renumberedAt] = [
    unixTime(creationTimestamp),
    writtenAt(object.metadata, ['revision']),
  ];
  const body = object.data ?? withoutAdditions(object, label);
  const template = templateOf(kind, body) ?? {};
  const templateDigest = digestTemplate(template, equality);
  const workload = { ...describeWorkload(kind, body), templateDigest };
  const { containers = [], initContainers = [] } = template.spec ?? {};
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

/** Reads the snapshots of both revisions with the caller's rights. */
async function diffRevisions(
  client: KubeClient,
  namespace: string,
  from: KeptRevision,
  to: KeptRevision,
): Promise<KeyDifference[]> {
  const ids = Object.keys(from.pins ?? {}).filter((id) => to.pins?.[id] !== undefined);
  if (ids.length === 0)
    throw new UserError(
      `revisions ${from.revision} and ${to.revision} pin no ConfigMap in common, so their content is not kept`,
    );
  const read = async ({ pins, revision }: KeptRevision, id: string) => {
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
