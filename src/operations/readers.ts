import pMap from 'p-map';
import { UserError } from '../base/errors.js';
import { groupBy } from '../base/group.js';
import { at } from '../base/json.js';
import type { KubeObject, PodSpec } from '../base/objects.js';
import { nameOf } from '../kinds/names.js';
import { ownerKey, type Pod } from '../kinds/pod.js';
import {
  judgeConsumer,
  judgeStranger,
  mentions,
  type Inquiry,
  type JudgedReader,
} from '../reporting/readers.js';
import { isYounger, needsProcesses } from '../reporting/staleness.js';
import { CSI } from '../sources/kinds.js';
import { findReferences } from '../sources/references.js';
import type { SourceAddress } from '../sources/source.js';
import { byOwnerKey, podsOf, type Arrivals, type Assessed } from './arrivals.js';
import type { KubeClient } from '../kube/client/client.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { resourcePath } from '../kube/client/paths.js';

/** Kinds that start pods later, and where their pod spec is. */
const BATCH = [
  { kind: 'Job', resource: 'jobs', path: ['spec', 'template', 'spec'] },
  {
    kind: 'CronJob',
    resource: 'cronjobs',
    path: ['spec', 'jobTemplate', 'spec', 'template', 'spec'],
  },
];

interface Options {
  watchedOnly?: boolean;
  /** Also lists the Jobs and CronJobs that have no pod now. */
  withBatch?: boolean;
}

/** Every reader of a source. `hasPods` is false if pods may not be listed, so some may be missing. */
export async function findReaders(
  arrivals: Arrivals,
  address: SourceAddress,
  { watchedOnly = false, withBatch = false }: Options,
): Promise<{ readers: JudgedReader[]; hasPods: boolean }> {
  const { inspector } = arrivals;
  const isShared = inspector.settings.sharedNamespaces.includes(address.namespace);
  const updates = await inspector.workloads(isShared ? undefined : address.namespace);
  const consumers = await arrivals.assess(
    updates.filter((update) => mentions(update, address)).map((update) => ({ update })),
  );
  const age = await arrivals.age(address);
  const inquiry: Inquiry = { address, age: age ?? 'unknown', watchedOnly };
  const groups = new Map<string, Assessed[]>([
    [address.namespace, []],
    ...groupBy(consumers, ({ update }) => update.incoming.namespace),
  ]);

  let hasPods = true;
  const readersIn = async ([namespace, group]: [string, Assessed[]]) => {
    const wantsAll = namespace === address.namespace && !watchedOnly;
    const byOwner = byOwnerKey(group);
    const pods = await arrivals.podsByOwner({ namespace }, (pod) => {
      const owner = byOwner.get(ownerKey(pod.owner));
      return owner
        ? needsProcesses(owner.verdict, pod) || (wantsAll && !isYounger(pod, age))
        : wantsAll;
    });
    hasPods &&= pods !== undefined;
    const known = group.map((each) =>
      judgeConsumer(inquiry, each.update, each.verdict, pods && podsOf(each, pods)),
    );
    if (!wantsAll) return known;
    const others = [...(pods ?? [])].filter(([owner]) => !byOwner.has(owner));
    const batch = withBatch ? await listBatch(inspector.client, namespace) : [];
    return [
      ...known,
      ...strangers(
        inquiry,
        new Map(others),
        batch.filter(({ owner }) => !byOwner.has(ownerKey(owner))),
      ),
    ];
  };
  const readers = (await pMap(groups, readersIn, { concurrency: 4 })).flat();
  // A misspelt name must not pass for a change that has arrived everywhere.
  if (readers.length === 0 && inquiry.age === 'unknown') {
    const doubt = age === null ? ', and there is no such object' : ', and it may not be read';
    throw new UserError(
      `nothing reads ${nameOf(address)} in ${address.namespace}${address.kind === CSI ? '' : doubt}`,
    );
  }
  return { readers: readers.filter(({ arrival }) => arrival.watched || !watchedOnly), hasPods };
}

/** The Jobs that have not ended, and the CronJobs. */
export async function listBatch(client: KubeClient, namespace: string) {
  const lists = BATCH.map(({ kind, resource, path }) =>
    client
      .collect(resourcePath('batch/v1', resource, namespace), {}, (object: KubeObject) => {
        const conditions = (at(object, 'status', 'conditions') ?? []) as {
          type: string;
          status: string;
        }[];
        const hasEnded = conditions.some(
          ({ type, status }) => /^(Complete|Failed)$/.test(type) && status === 'True',
        );
        const references = hasEnded
          ? []
          : findReferences(at(object, ...path) as PodSpec | undefined);
        return { owner: { kind, name: object.metadata?.name ?? '' }, references };
      })
      .catch(unlessForbidden),
  );
  return (await Promise.all(lists)).flatMap((list) => list ?? []);
}

function strangers(
  inquiry: Inquiry,
  pods: Map<string, [Pod, ...Pod[]]>,
  batch: Awaited<ReturnType<typeof listBatch>>,
) {
  const idle = batch.filter(({ owner }) => !pods.has(ownerKey(owner)));
  return [
    ...[...pods.values()].map((group) => judgeStranger(inquiry, group[0].owner, group)),
    ...idle.map(({ owner, references }) => judgeStranger(inquiry, owner, [], references)),
  ].flatMap((reader) => reader ?? []);
}
