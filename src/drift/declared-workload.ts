import { messageOf, UserError } from '../base/errors.js';
import type { SourceObject, WorkloadObject } from '../base/objects.js';
import { workloadRefOf } from '../kinds/workload-ref.js';
import { workloadKindOf } from '../kinds/table.js';
import type { Workload } from '../kinds/workload.js';
import { describeWorkload } from '../kinds/workload.js';
import type { Manifest } from '../manifests/objects.js';
import { findReferences } from '../sources/references.js';
import type { SourceAddress } from '../sources/source.js';
import { asStored, checkedSource } from './declared.js';

/** Anything with a pod spec, a Job included. */
export interface Consumer extends Pick<
  Workload,
  'namespace' | 'name' | 'references' | 'runsJobs' | 'reloads'
> {
  kind: string;
  progress?: Workload['progress'];
}

export const JOB_TEMPLATE = ['spec', 'template'] as const;

/** The config that a manifest's pods would read. Undefined unless it is a workload or a Job. */
export function declaredSubject({
  object,
  origin,
  namespace,
  name,
}: Manifest & { namespace: string; name: string }): Consumer | undefined {
  const kind = workloadKindOf(object);
  try {
    const stored = asStored(object) as WorkloadObject;
    if (kind)
      return workloadRefOf(stored) === undefined
        ? describeWorkload(kind, stored, namespace)
        : undefined;
    if (object.kind !== 'Job' || object.apiVersion !== 'batch/v1') return undefined;
    return {
      kind: 'Job',
      namespace,
      name,
      runsJobs: true,
      references: findReferences(stored.spec?.template?.spec),
    };
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new UserError(`${origin}: a field of its pod template has the wrong type`);
  }
}

/** A manifest's ConfigMap or Secret, as the API server would store it. */
export function declaredSource(
  address: SourceAddress,
  { object, origin }: Manifest,
  isClientSide: boolean,
): SourceObject {
  try {
    return checkedSource(address, isClientSide ? (asStored(object) as object) : object);
  } catch (error) {
    throw new UserError(`${origin}: ${messageOf(error)}`);
  }
}
