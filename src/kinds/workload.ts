import { createHash } from 'node:crypto';
import { relevantAnnotations } from '../base/annotations.js';
import { unixTime } from '../base/duration.js';
import { at, isObject } from '../base/json.js';
import { isUndoManager, ownersOf, writtenAt } from '../base/managers.js';
import { PINS, RECORD } from '../base/names.js';
import type { PodTemplate, Strings, WorkloadObject } from '../base/objects.js';
import { parseQuantity } from '../base/quantity.js';
import { findReferences, type Reference } from '../sources/references.js';
import { progressOf, type Progress } from './progress.js';
import { WORKLOAD_TABLE, type WorkloadKind } from './table.js';

/** What confighash needs to know of a workload. It is small, so that the leader can keep them all. */
export interface Workload {
  kind: WorkloadKind;
  namespace: string;
  name: string;
  uid: string;
  resourceVersion: string;
  annotations: Strings;
  templateAnnotations: Strings;
  references: readonly Reference[];
  /** The kind of its controlling owner. */
  owner: string | undefined;
  onDelete: boolean;
  deleting: boolean;
  /** How many bytes the record may take before the API server would refuse the write. */
  room: number;
  /** Equal for pod templates that Kubernetes takes for the same, leaving their annotations aside. */
  templateDigest: string;
  /** The latest time at which the pod template may have changed, in Unix seconds. */
  deployedAt: number;
  progress: Progress;
  /** When `kubectl rollout undo` last set its pins, in Unix seconds. */
  undoneAt?: number;
}

/** The API server's limit, less a margin for what controllers add to copies of the annotations. */
const ANNOTATION_BYTES = 255 * 1024;

export const templateOf = (kind: WorkloadKind, object: WorkloadObject) =>
  at(object, ...WORKLOAD_TABLE[kind].templatePath) as PodTemplate | undefined;

export function describeWorkload(
  kind: WorkloadKind,
  object: WorkloadObject,
  namespace = object.metadata?.namespace ?? '',
): Workload {
  const { metadata = {}, spec = {} } = object;
  const { templatePath, comparesAmounts } = WORKLOAD_TABLE[kind];
  const template = templateOf(kind, object) ?? {};
  const templateAnnotations = template.metadata?.annotations ?? {};
  const templateIsFull = bytesOf(templateAnnotations) > ANNOTATION_BYTES;
  const workload: Workload = {
    kind,
    namespace,
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    resourceVersion: metadata.resourceVersion ?? '',
    annotations: relevantAnnotations(metadata.annotations),
    templateAnnotations,
    references: findReferences(template.spec),
    owner: metadata.ownerReferences?.find((owner) => owner.controller)?.kind,
    onDelete: spec.updateStrategy?.type === 'OnDelete',
    deleting: metadata.deletionTimestamp !== undefined,
    room: templateIsFull ? -Infinity : ANNOTATION_BYTES - bytesOf(metadata.annotations ?? {}),
    templateDigest: digestTemplate(template, comparesAmounts),
    deployedAt: writtenAt(metadata, templatePath),
    progress: progressOf(kind, object),
  };
  if (templateAnnotations[PINS] === undefined) return workload;
  const undo = ownersOf(metadata, [...templatePath, 'metadata', 'annotations', PINS]).find(
    isUndoManager,
  );
  return undo ? { ...workload, undoneAt: unixTime(undo.time) } : workload;
}

/** Whether its pod template can take another annotation of that length. */
export const hasTemplateRoom = ({ templateAnnotations }: Workload, bytes: number) =>
  bytesOf({ ...templateAnnotations, [PINS]: '' }) + bytes <= ANNOTATION_BYTES;

function bytesOf(annotations: Strings): number {
  let bytes = 0;
  for (const [name, value] of Object.entries(annotations)) {
    if (name !== RECORD) bytes += name.length + Buffer.byteLength(value);
  }
  return bytes;
}

/** Fields of a pod spec that hold a quantity, or a map of them. */
const AMOUNTS = new Set(['limits', 'requests', 'overhead', 'sizeLimit', 'divisor']);

export function digestTemplate({ metadata, spec }: PodTemplate, comparesAmounts: boolean): string {
  const amount = (text: unknown) =>
    typeof text === 'string' ? String(parseQuantity(text) ?? text) : text;
  const canonical = (name: string, value: unknown) => {
    const read = comparesAmounts && AMOUNTS.has(name) ? amount : (same: unknown) => same;
    if (!isObject(value)) return read(value);
    return Object.fromEntries(
      Object.keys(value)
        .sort()
        .map((key) => [key, read(value[key])]),
    );
  };
  const text = JSON.stringify([{ ...metadata, annotations: undefined }, spec], canonical);
  return createHash('sha256').update(text).digest().toString('base64url', 0, 12);
}

export type WorkloadAddress = Pick<Workload, 'kind' | 'namespace' | 'name'>;

export const identityOf = ({ kind, namespace, name }: WorkloadAddress) => ({
  kind,
  namespace,
  name,
});

/** A label selector that its pods and revisions match. Others may match it too. */
export const selectorOf = ({ spec }: WorkloadObject) =>
  Object.entries(spec?.selector?.matchLabels ?? {})
    .map((pair) => pair.join('='))
    .join(',') || undefined;
