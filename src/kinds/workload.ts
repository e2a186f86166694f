import { relevantAnnotations } from '../base/annotations.js';
import { unixTime } from '../base/duration.js';
import { removedByFlux } from '../base/flux.js';
import { at } from '../base/json.js';
import { isUndoManager, lastManager, ownersOf, writtenAt } from '../base/managers.js';
import { DUE, PINS, RECORD } from '../base/names.js';
import type { PodTemplate, Strings, WorkloadObject } from '../base/objects.js';
import type { Peer } from '../base/settings.js';
import { findProviderClasses } from '../sources/csi.js';
import { findReferences, type Reference } from '../sources/references.js';
import type { SourceId } from '../sources/source.js';
import { programNames, reloadedSources } from './programs.js';
import { progressOf, asPending, type Progress } from './progress.js';
import { workloadRow, type WorkloadKind } from './table.js';
import { digestTemplate } from './template.js';

/** What confighash needs to know of a workload. It is small, so that the leader can keep them all. */
export interface Workload {
  kind: WorkloadKind;
  namespace: string;
  name: string;
  uid: string;
  resourceVersion: string;
  annotations: Strings;
  /** Kept only while policies are on, which select by them. */
  labels?: Strings;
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
  /** An Argo Rollout's digest with its defaults as they are spelt. Older records were made from that. */
  spelledDigest?: string;
  /** The latest time at which the pod template may have changed, in Unix seconds. */
  deployedAt: number;
  /** The field manager that wrote then. */
  deployedBy: string | undefined;
  progress: Progress;
  /** When `kubectl rollout undo` last set its pins, in Unix seconds. */
  undoneAt?: number;
  generation: number;
  /** The SecretProviderClasses that its pods mount. */
  classes?: string[];
  /** The workload starts Jobs, and has no pods of its own. */
  runsJobs?: true;
  /** The workload's controller may give running pods a new stamp, and not replace them. */
  updatesInPlace?: true;
  /** confighash's annotations that kubectl has set, and that Flux's next sync will remove. */
  removedByFlux?: string[];
  /** The sources that a reload sidecar mounts. */
  reloads?: SourceId[];
  /** The names of its programs, if it has an optional source, which one of them may write. */
  programs?: string[];
  /** Under `--observe`: each tool's marks, which the other fields then leave out. */
  marks?: Record<Peer, string>;
  /** confighash evicts its stale pods. */
  isEvicted?: true;
  /** The Rollout that runs its pod template. `progress` is then the Rollout's, and `own` has what that hides. */
  referencedBy?: {
    kind: WorkloadKind;
    name: string;
    uid: string;
    own: Pick<Workload, 'progress' | 'annotations'>;
  };
}

/** The API server's limit, less a margin for what controllers add to copies of the annotations. */
const ANNOTATION_BYTES = 255 * 1024;

export const templateOf = (kind: WorkloadKind, object: WorkloadObject) =>
  at(object, ...workloadRow(kind).templatePath) as PodTemplate | undefined;

export function describeWorkload(
  kind: WorkloadKind,
  object: WorkloadObject,
  namespace = object.metadata?.namespace ?? '',
): Workload {
  const { metadata = {}, spec = {} } = object;
  const { templatePath, equality } = workloadRow(kind);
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
    templateDigest: digestTemplate(template, equality),
    deployedAt: writtenAt(metadata, templatePath),
    deployedBy: lastManager(metadata, templatePath),
    progress: progressOf(kind, object),
    generation: metadata.generation ?? 0,
  };
  Object.assign(workload, raritiesOf(workload, object, template));
  if (templateAnnotations[PINS] === undefined) return workload;
  const undo = ownersOf(metadata, [...templatePath, 'metadata', 'annotations', PINS]).find(
    isUndoManager,
  );
  return undo ? { ...workload, undoneAt: unixTime(undo.time) } : workload;
}

/** The fields that few workloads have, and that the others shouldn't spend memory on. */
function raritiesOf(
  { kind, annotations, progress, references }: Workload,
  { metadata, spec }: WorkloadObject,
  template: PodTemplate,
): Partial<Workload> {
  const classes = findProviderClasses(template.spec);
  const removed = removedByFlux(metadata);
  const reloads = reloadedSources(template.spec);
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  return {
    ...(classes.length > 0 && { classes }),
    ...(workloadRow(kind).equality === 'defaults' && {
      spelledDigest: digestTemplate(template, 'types'),
    }),
    ...(reloads.length > 0 && { reloads }),
    ...(references.some(({ required }) => !required) && { programs: programNames(template.spec) }),
    ...(removed.length > 0 && { removedByFlux: removed }),
    ...(workloadRow(kind).action === 'run' && { runsJobs: true }),
    ...((rollingUpdate?.podUpdatePolicy ?? type)?.startsWith('InPlace') && {
      updatesInPlace: true,
    }),
    ...(DUE in annotations && { progress: asPending(progress) }),
  };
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

/** Such as `Deployment/shop/web`. */
export const workloadId = ({ kind, namespace, name }: WorkloadAddress) =>
  [kind, namespace, name].join('/');
