import pMap from 'p-map';
import { groupBy } from '../base/group.js';
import { ownerKey, ownerKeys } from '../kinds/pod.js';
import type { WorkloadAddress } from '../kinds/workload.js';
import { addressOf } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { needsWholePod, withPods, type ListedPod } from '../status/pods.js';
import { isNewerThan, type Ages } from '../status/staleness.js';
import type { WorkloadStatus } from '../status/workload.js';
import { PARALLEL, PARALLEL_LISTS } from './concurrency.js';
import type { Inspector } from './inspector.js';

/** Above this many workloads, one list of their namespace's pods costs less than a list for each. */
const MAX_SELECTORS = 8;

/** Workloads by name, or else those with some labels in a namespace, or in all. */
export type WorkloadQuery = WorkloadAddress[] | { namespace?: string; selector?: string };

/** The status of some workloads, with their pods if those may be listed. */
export async function readStatuses(
  inspector: Inspector,
  query: WorkloadQuery,
  statusOf = (update: WorkloadUpdate) => inspector.status(update),
): Promise<WorkloadStatus[]> {
  const found = Array.isArray(query)
    ? await pMap(query, (address) => inspector.workload(address), PARALLEL)
    : (await inspector.workloads(query.namespace, query.selector)).map((update) => ({
        update,
        selector: undefined,
      }));
  // Pods are listed after the sources are read. A pod that the list misses is then newer than that
  // read, so it can't be stale.
  const workloads = await pMap(
    found,
    async ({ update, selector }, index) => ({
      index,
      status: await statusOf(update),
      selector: found.length > MAX_SELECTORS ? undefined : selector,
    }),
    PARALLEL,
  );
  const scopes = groupBy(
    workloads,
    ({ status, selector }) => `${status.namespace} ${selector ?? ''}`,
  );
  const results: WorkloadStatus[] = [];
  await pMap(
    scopes.values(),
    async (group) => {
      const statuses = group.map(({ status }) => status);
      const withItsPods = await listPodsOf(inspector, statuses, group[0].selector);
      for (const { index, status } of group) results[index] = await withItsPods(status);
    },
    PARALLEL_LISTS,
  );
  return results;
}

/** Lists the pods of some workloads of one namespace. Returns a function that adds them to a status. */
export async function listPodsOf(
  inspector: Inspector,
  statuses: WorkloadStatus[],
  labelSelector: string | undefined,
): Promise<(status: WorkloadStatus) => Promise<WorkloadStatus>> {
  const owners = byOwnerKey(statuses);
  const scope = { namespace: statuses[0]?.namespace ?? '', labelSelector };
  const listed = await inspector.podsByOwner(scope, async (pod) => {
    const owner = owners.get(ownerKey(pod.owner));
    if (!owner) return false;
    if (needsWholePod(owner, pod)) return true;
    const ages = await agesFor(inspector, owner);
    return [...(ages?.values() ?? [])].some((age) => !isNewerThan(pod, age));
  });
  return async (status) => {
    if (!listed) return status;
    const pods = podsOf(status, listed);
    const ages = pods.length > 0 ? await agesFor(inspector, status) : undefined;
    const check = { byStamp: status.watched !== undefined, ages };
    return withPods(status, pods, () => check, Date.now());
  };
}

/** The ages of the sources in a workload's template. Undefined if its stamp tells which pods are stale. */
async function agesFor(inspector: Inspector, status: WorkloadStatus): Promise<Ages | undefined> {
  if (status.watched) return undefined;
  const ids = new Set(status.update?.incoming.references.map(({ id }) => id));
  return new Map(
    await pMap(
      ids,
      async (id) => [id, await inspector.age(addressOf(id, status.namespace))] as const,
      PARALLEL,
    ),
  );
}

export const byOwnerKey = (statuses: WorkloadStatus[]) =>
  new Map(statuses.flatMap((each) => ownerKeys(each, each.podOwner).map((key) => [key, each])));

export const podsOf = (status: WorkloadStatus, byOwner: ReadonlyMap<string, ListedPod[]>) =>
  ownerKeys(status, status.podOwner).flatMap((key) => byOwner.get(key) ?? []);
