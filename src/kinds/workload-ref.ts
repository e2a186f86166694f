// An Argo Rollout with a `workloadRef` has no pod template. It runs that of a Deployment, which is
// usually scaled to zero. The Deployment is stamped, and its progress and pods are the Rollout's.
import { DUE, RECORD, REFUSED } from '../base/names.js';
import type { WorkloadObject } from '../base/objects.js';
import { asPending } from './progress.js';
import {
  WORKLOAD_REF_KIND,
  ARGO_ROLLOUT,
  workloadKindOf,
  workloadRow,
  type WorkloadRow,
} from './table.js';
import { describeWorkload, type Workload } from './workload.js';

export interface ReferencingRollout extends Pick<
  Workload,
  'namespace' | 'name' | 'uid' | 'annotations' | 'progress'
> {
  /** The Deployment's name, and the generation of it that the Rollout has acted on. */
  target: string;
  observed: number;
}

/** The name of the Deployment that a Rollout runs, if it is of that sort. */
export function workloadRefOf({ spec }: WorkloadObject): string | undefined {
  const reference = spec?.workloadRef;
  return reference && workloadKindOf(reference) === WORKLOAD_REF_KIND ? reference.name : undefined;
}

export function describeReferencingRollout(object: WorkloadObject): ReferencingRollout | undefined {
  const target = workloadRefOf(object);
  if (target === undefined) return undefined;
  const { namespace, name, uid, annotations, progress } = describeWorkload(ARGO_ROLLOUT, object);
  const asked = Object.entries(annotations).filter(
    ([key]) => ![RECORD, REFUSED, DUE].includes(key),
  );
  const observed = Number(object.status?.workloadObservedGeneration ?? 0);
  return {
    namespace,
    name,
    uid,
    annotations: Object.fromEntries(asked),
    progress,
    target,
    observed,
  };
}

/** A Deployment as this Rollout runs it, or as none does. The Rollout's annotations fill in for its own. */
export function withReferencingRollout(
  workload: Workload,
  rollout: ReferencingRollout | undefined,
): Workload {
  if (!rollout && !workload.referencedBy) return workload;
  const { progress, annotations } = workload.referencedBy?.own ?? workload;
  const own = { progress, annotations };
  // Until the Rollout has been scaled up, as early in a migration, the Deployment runs the pods.
  if (!rollout || (rollout.progress.wanted === 0 && progress.wanted > 0))
    return { ...workload, ...own, referencedBy: undefined };
  const isSeen = rollout.observed >= workload.generation && !(DUE in annotations);
  return {
    ...workload,
    annotations: { ...rollout.annotations, ...annotations },
    progress: isSeen ? rollout.progress : asPending(rollout.progress),
    referencedBy: { kind: ARGO_ROLLOUT, name: rollout.name, uid: rollout.uid, own },
  };
}

/** What runs a workload's pods: the Rollout that refers to it, or else the workload itself. */
export const podOwnerOf = (workload: Workload): Pick<Workload, 'kind' | 'name' | 'uid'> =>
  workload.referencedBy ?? workload;

/** Such as `kubectl -n shop rollout restart deployment/web`. Undefined if its kind has no such command. */
export function commandFor(
  workload: Workload,
  purpose: keyof NonNullable<WorkloadRow['commands']>,
): string | undefined {
  const { kind, name } = podOwnerOf(workload);
  const command = workloadRow(kind)
    .commands?.[purpose]?.replace('KIND', kind.toLowerCase())
    .replace('NAME', name);
  // A plugin takes no flag before its name.
  return (
    command &&
    (command.startsWith('rollout')
      ? `kubectl -n ${workload.namespace} ${command}`
      : `kubectl ${command} -n ${workload.namespace}`)
  );
}
