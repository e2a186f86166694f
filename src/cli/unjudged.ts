import { groupBy } from '../base/group.js';
import { nameOf } from '../kinds/names.js';
import { groupOf } from '../kinds/table.js';
import type { ManifestObject } from '../manifests/objects.js';
import { listSome } from '../reporting/lists.js';

/** Kubernetes' own kinds that run pods, and that are no workloads. Its other kinds run none. */
const RUN_PODS = ['Pod', 'ReplicaSet', 'ReplicationController', 'Job'];

function mayAffectPods(object: ManifestObject): boolean {
  const group = groupOf(object);
  return (group.includes('.') && !group.endsWith('.k8s.io')) || RUN_PODS.includes(object.kind);
}

/** Such as `issuer/ca; job/a, job/b, job/c and 2 more`. Every kind is named. */
export function listObjects(objects: readonly ManifestObject[]): string {
  const names = objects.map(({ kind, metadata }) => ({ kind, name: metadata.name ?? '*' }));
  return [...groupBy(names, ({ kind }) => kind).values()]
    .map((group) => listSome(group.map(nameOf)))
    .join('; ');
}

/** The note on the objects that a gate has passed over, if any could run pods or make config. */
export function describeUnjudged(skipped: readonly ManifestObject[]): string[] {
  const objects = skipped.filter(mayAffectPods);
  return objects.length > 0
    ? [`not judged, though they may run pods or make config: ${listObjects(objects)}`]
    : [];
}
