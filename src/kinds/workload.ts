import { isDeepStrictEqual } from 'node:util';
import { relevantAnnotations } from '../base/annotations.js';
import { RECORD } from '../base/names.js';
import type { PodTemplate, Strings, WorkloadObject } from '../base/objects.js';
import { findReferences, type Reference } from '../sources/references.js';
import type { WorkloadKind } from './table.js';

/** What the rule needs to know of a workload. */
export interface Workload {
  kind: WorkloadKind;
  namespace: string;
  name: string;
  annotations: Strings;
  templateAnnotations: Strings;
  references: readonly Reference[];
  /** The kind of its controlling owner. */
  owner: string | undefined;
  onDelete: boolean;
  deleting: boolean;
  /** How many bytes the record may take before the API server would refuse the write. */
  room: number;
  /** Needed only to compare two versions, so caches leave it out. */
  template?: PodTemplate;
}

/** The API server's limit, less a margin for what controllers add to copies of the annotations. */
const ANNOTATION_BYTES = 255 * 1024;

export function describeWorkload(
  kind: WorkloadKind,
  object: WorkloadObject,
  namespace = object.metadata?.namespace ?? '',
): Workload {
  const { metadata = {}, spec = {} } = object;
  const templateAnnotations = spec.template?.metadata?.annotations ?? {};
  const templateIsFull = bytesOf(templateAnnotations) > ANNOTATION_BYTES;
  return {
    kind,
    namespace,
    name: metadata.name ?? '',
    annotations: relevantAnnotations(metadata.annotations),
    templateAnnotations,
    references: findReferences(spec.template?.spec),
    owner: metadata.ownerReferences?.find((owner) => owner.controller)?.kind,
    onDelete: spec.updateStrategy?.type === 'OnDelete',
    deleting: metadata.deletionTimestamp !== undefined,
    room: templateIsFull ? 0 : ANNOTATION_BYTES - bytesOf(metadata.annotations ?? {}),
    template: spec.template,
  };
}

function bytesOf(annotations: Strings): number {
  let bytes = 0;
  for (const [name, value] of Object.entries(annotations)) {
    if (name !== RECORD) bytes += name.length + Buffer.byteLength(value);
  }
  return bytes;
}

/** Whether two pod templates are equal apart from the named annotations. */
export function sameTemplate(
  a: PodTemplate | undefined,
  b: PodTemplate | undefined,
  except: readonly string[],
): boolean {
  const comparable = (template: PodTemplate | undefined) => {
    const { annotations, ...metadata } = template?.metadata ?? {};
    const rest = Object.entries(annotations ?? {}).filter(([name]) => !except.includes(name));
    return [template?.spec, metadata, new Map(rest)];
  };
  return a === b || isDeepStrictEqual(comparable(a), comparable(b));
}

export type WorkloadAddress = Pick<Workload, 'kind' | 'namespace' | 'name'>;

export const identityOf = ({ kind, namespace, name }: WorkloadAddress) => ({
  kind,
  namespace,
  name,
});
