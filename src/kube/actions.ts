// Starts the Job or the restart that a workload's `confighash.dev/due` asks for. Each step can be
// repeated, so a leader that dies halfway leaves the rest to the next.
import { formatTime } from '../base/duration.js';
import { DUE } from '../base/names.js';
import type { KubeObject, ObjectMeta } from '../base/objects.js';
import { podOwnerOf } from '../kinds/workload-ref.js';
import { workloadRow } from '../kinds/table.js';
import type { Workload } from '../kinds/workload.js';
import { fieldManagerFor } from '../pacing/intent.js';
import { parseDue } from '../stamping/action.js';
import { KubeClient } from './client/client.js';
import { hasStatus, unlessNotFound } from './client/errors.js';
import { objectPath, pathTo, resourcePath } from './client/paths.js';

/** A Job's name is a label's value, and so has at most 63 characters. */
const KEPT_OF_NAME = 52;

interface CronJob extends KubeObject {
  spec: {
    suspend?: boolean;
    concurrencyPolicy?: string;
    jobTemplate: {
      metadata?: ObjectMeta;
      spec?: { completionMode?: string; completions?: number };
    };
  };
  status?: { active?: { name: string; uid: string }[] };
}

/** Returns the name of the Job, if it has just started one. */
export async function performDue(
  client: KubeClient,
  workload: Workload,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { annotations } = workload;
  const path = pathTo(workload);
  const object = await client.request<KubeObject>('GET', path, { signal });
  const text = annotations[DUE];
  if (object.metadata?.annotations?.[DUE] !== text) return undefined;

  const due = parseDue(annotations);
  const { action } = workloadRow(podOwnerOf(workload).kind);
  const job =
    due && action === 'run' ? await startJob(client, object as CronJob, due.id, signal) : undefined;
  if (job === 'later') return undefined;
  if (due && action === 'restart') await restart(client, workload, due.at, signal);

  const pointer = `/metadata/annotations/${DUE.replace('/', '~1')}`;
  const patch = [
    { op: 'test', path: pointer, value: text },
    { op: 'remove', path: pointer },
  ];
  const query = { fieldManager: fieldManagerFor({ type: 'done' }) };
  await client.patch(path, patch, { type: 'json', query, signal }).catch(async (error: unknown) => {
    // The test fails with a 422 if newer config has fallen due meanwhile, but so does a policy's denial.
    const now = hasStatus(error, 422) ? await client.get<KubeObject>(path, { signal }) : object;
    if (now?.metadata?.annotations?.[DUE] === text) throw error;
  });
  return job?.name;
}

/** Argo restarts each pod that is older than `restartAt`, in the stable and the canary ReplicaSet alike. */
async function restart(
  client: KubeClient,
  workload: Workload,
  at: number,
  signal: AbortSignal,
): Promise<void> {
  const { kind, name } = podOwnerOf(workload);
  const patch = { spec: { restartAt: formatTime(at * 1000) } };
  const query = { fieldManager: fieldManagerFor({ type: 'done' }) };
  await client.patch(objectPath(kind, workload.namespace, name), patch, { query, signal });
}

/** `later`: the CronJob is suspended, or forbids a second Job. Undefined if the Job was there already. */
async function startJob(
  client: KubeClient,
  { metadata = {}, spec, status }: CronJob,
  id: string,
  signal: AbortSignal,
) {
  const { namespace = '', name: owner = '', uid, resourceVersion } = metadata;
  const { completionMode, completions = 1 } = spec.jobTemplate.spec ?? {};
  // An Indexed Job's pods have the host names JOB-INDEX, which have the same limit.
  const index = completionMode === 'Indexed' ? `-${completions - 1}` : '';
  const name = `${owner.slice(0, KEPT_OF_NAME - index.length).replace(/[-.]+$/, '')}-${id}`;
  const jobs = (job?: string) => resourcePath('batch/v1', 'jobs', namespace, job);
  const active = status?.active ?? [];
  if (active.some((each) => each.name === name)) return undefined;
  const found = await client.get<KubeObject>(jobs(name), { signal, metadataOnly: true });
  if (!found && (spec.suspend || (spec.concurrencyPolicy === 'Forbid' && active.length > 0)))
    return 'later';

  for (const job of !found && spec.concurrencyPolicy === 'Replace' ? active : []) {
    await client
      .request('DELETE', jobs(job.name), { body: { propagationPolicy: 'Background' }, signal })
      .catch(unlessNotFound);
  }
  const { labels, annotations } = spec.jobTemplate.metadata ?? {};
  const ownerReferences = [
    { apiVersion: 'batch/v1', kind: 'CronJob', name: owner, uid, controller: true },
  ];
  const body = {
    metadata: {
      name,
      labels,
      annotations: { ...annotations, 'cronjob.kubernetes.io/instantiate': 'manual' },
      ownerReferences,
    },
    spec: spec.jobTemplate.spec,
  };
  const job = found ?? (await client.request<KubeObject>('POST', jobs(), { body, signal }));

  // The CronJob's controller applies `concurrencyPolicy` to the Jobs in `status.active`, so add this
  // one. The controller removes it when it ends.
  const entry = { apiVersion: 'batch/v1', kind: 'Job', namespace, name, uid: job.metadata?.uid };
  await client.patch(
    `${resourcePath('batch/v1', 'cronjobs', namespace, owner)}/status`,
    { metadata: { resourceVersion }, status: { active: [...active, entry] } },
    { signal },
  );
  return { name };
}
