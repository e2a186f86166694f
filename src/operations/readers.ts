import pMap from 'p-map';
import { UserError } from '../base/errors.js';
import { groupBy } from '../base/group.js';
import { nameOf } from '../kinds/names.js';
import { ownerKey } from '../kinds/pod.js';
import { CSI } from '../sources/kinds.js';
import type { SourceAddress } from '../sources/source.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { needsWholePod } from '../status/pods.js';
import {
  mentions,
  unmanagedUse,
  workloadUse,
  type SourceQuery,
  type SourceUse,
} from '../status/readers.js';
import { isNewerThan } from '../status/staleness.js';
import type { WorkloadStatus } from '../status/workload.js';
import { listBatch } from './batch.js';
import { PARALLEL, PARALLEL_LISTS } from './concurrency.js';
import type { Inspector } from './inspector.js';
import { byOwnerKey, podsOf } from './status.js';

interface Options {
  watchedOnly?: boolean;
  /** Also lists the Jobs and CronJobs that have no pod now. */
  withBatch?: boolean;
  /** The name is known to be right, so a source that nothing reads is no error. */
  mayBeUnread?: boolean;
  statusOf?: (update: WorkloadUpdate) => Promise<WorkloadStatus>;
}

/** Every reader of a source. `hasPods` is false if pods may not be listed, so some may be missing. */
export async function findReaders(
  inspector: Inspector,
  address: SourceAddress,
  options: Options,
): Promise<{ readers: SourceUse[]; hasPods: boolean }> {
  const { watchedOnly = false, withBatch, mayBeUnread } = options;
  const { statusOf = (update: WorkloadUpdate) => inspector.status(update) } = options;
  const isShared = inspector.settings.sharedNamespaces.includes(address.namespace);
  const updates = await inspector.workloads(isShared ? undefined : address.namespace);
  const consumers = await pMap(
    updates.filter((update) => mentions(update, address)),
    async (update) => ({ update, status: await statusOf(update) }),
    PARALLEL,
  );
  const age = await inspector.age(address);
  const query: SourceQuery = { address, age: age ?? 'unknown', watchedOnly, now: Date.now() };
  const byNamespace = new Map<string, typeof consumers>([
    [address.namespace, []],
    ...groupBy(consumers, ({ status }) => status.namespace),
  ]);

  let hasPods = true;
  const readersIn = async ([namespace, group]: [string, typeof consumers]) => {
    // Any pod in the source's own namespace may read it, and only the pod's spec tells.
    const checksAllPods = namespace === address.namespace && !watchedOnly;
    const owners = byOwnerKey(group.map(({ status }) => status));
    const pods = await inspector.podsByOwner({ namespace }, (pod) => {
      const owner = owners.get(ownerKey(pod.owner));
      if (!owner) return checksAllPods;
      return needsWholePod(owner, pod) || (checksAllPods && !isNewerThan(pod, age));
    });
    hasPods &&= pods !== undefined;
    const managed = group.map(({ update, status }) =>
      workloadUse(query, update, status, pods && podsOf(status, pods)),
    );
    if (!checksAllPods) return managed;

    const running = [...(pods ?? [])]
      .filter(([key]) => !owners.has(key))
      .map(([, owned]) => unmanagedUse(query, owned[0].owner, owned));
    const idle = (withBatch ? await listBatch(inspector.client, namespace) : [])
      .filter(({ owner }) => !owners.has(ownerKey(owner)) && !pods?.has(ownerKey(owner)))
      .map(({ owner, references }) => unmanagedUse(query, owner, [], references));
    return [...managed, ...running, ...idle].filter((use) => use !== undefined);
  };
  const readers = (await pMap(byNamespace, readersIn, PARALLEL_LISTS)).flat();
  // A misspelt name must not pass for a change that has reached every pod.
  if (readers.length === 0 && query.age === 'unknown' && !mayBeUnread) {
    const detail = age === null ? ', and there is no such object' : ', and it may not be read';
    throw new UserError(
      `nothing reads ${nameOf(address)} in ${address.namespace}${address.kind === CSI ? '' : detail}`,
    );
  }
  return { readers: readers.filter(({ watched }) => watched || !watchedOnly), hasPods };
}
