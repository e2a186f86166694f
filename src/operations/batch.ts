import { at } from '../base/json.js';
import type { KubeObject, PodSpec } from '../base/objects.js';
import type { KubeClient } from '../kube/client/client.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { resourcePath } from '../kube/client/paths.js';
import { findReferences } from '../sources/references.js';

/** Kinds that start pods later, and where their pod spec is. */
const BATCH = [
  { kind: 'Job', resource: 'jobs', path: ['spec', 'template', 'spec'] },
  {
    kind: 'CronJob',
    resource: 'cronjobs',
    path: ['spec', 'jobTemplate', 'spec', 'template', 'spec'],
  },
];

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
