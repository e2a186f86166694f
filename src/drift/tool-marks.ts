// Labels and annotations that Helm, Flux, Argo CD and others add on every apply. They are not
// drift.
import { at, withValue, type JsonObject } from '../base/json.js';
import { ownersOf } from '../base/managers.js';
import type { KubeObject } from '../base/objects.js';
import { ANNOTATIONS } from './manifest-hash.js';

const TOOL_METADATA: { label?: RegExp; annotation?: RegExp }[] = [
  { annotation: /^meta\.helm\.sh\// },
  { label: /^(?:kustomize|helm)\.toolkit\.fluxcd\.io\/(?:name|namespace)$/ },
  {
    annotation: /^argocd\.argoproj\.io\/(?:tracking-id|installation-id)$/,
    label: /^argocd\.argoproj\.io\/instance$/,
  },
  { label: /^applyset\.kubernetes\.io\/part-of$/ },
  { label: /^kapp\.k14s\.io\//, annotation: /^kapp\.k14s\.io\/(?:identity|original)/ },
  { annotation: /^config\.k8s\.io\/owning-inventory$/ },
];

const LABELS = ['metadata', 'labels'] as const;
const namesAt = (object: JsonObject, path: readonly string[]) =>
  Object.keys(at(object, ...path) ?? {});

/** The paths of the labels and annotations that such a tool added to a live object. */
export function toolMetadataPaths(
  declared: JsonObject,
  live: JsonObject,
  manager: string,
): string[][] {
  const added = (path: readonly string[], field: 'label' | 'annotation') =>
    namesAt(live, path)
      .filter(
        (name) =>
          TOOL_METADATA.some((mark) => mark[field]?.test(name)) &&
          at(declared, ...path, name) === undefined,
      )
      .map((name) => [...path, name]);
  // Helm overwrites `managed-by`.
  const isFromHelm = at(live, ...ANNOTATIONS, 'meta.helm.sh/release-name') !== undefined;
  return [
    ...added(LABELS, 'label'),
    ...added(ANNOTATIONS, 'annotation'),
    ...(isFromHelm ? [[...LABELS, 'app.kubernetes.io/managed-by']] : []),
    ...argoTrackingLabels(declared, live, manager).map((name) => [...LABELS, name]),
  ];
}

const INSTANCE = 'app.kubernetes.io/instance';

/** The label that Argo CD sets to its Application's name, unless it tracks by annotation alone. */
function argoTrackingLabels(declared: JsonObject, live: JsonObject, manager: string): string[] {
  const id = at(live, ...ANNOTATIONS, 'argocd.argoproj.io/tracking-id');
  if (typeof id !== 'string') {
    const owners = ownersOf((live as KubeObject).metadata, [...LABELS, INSTANCE]);
    const managers = [manager, ...owners.map((owner) => owner.manager)];
    return managers.some((name) => name?.startsWith('argocd')) ? [INSTANCE] : [];
  }
  // The annotation starts with the name, which Argo CD cuts to fit in a label.
  const application = id
    .split(':')[0]
    ?.slice(0, 63)
    .replace(/[_.-]+$/, '');
  // `application.instanceLabelKey` can name another label, such as `example.com/app`.
  const isCustom = (name: string) =>
    /(?<!kubernetes\.io)\//.test(name) && at(declared, ...LABELS, name) === undefined;
  return namesAt(live, LABELS).filter(
    (name) => at(live, ...LABELS, name) === application && (name === INSTANCE || isCustom(name)),
  );
}

/** An object without the labels and annotations at these paths, nor a map of labels left empty. */
export function withoutToolMetadata(object: JsonObject, paths: string[][]): JsonObject {
  const rest = paths.reduce((each, path) => withValue(each, path, undefined), object);
  return namesAt(rest, LABELS).length > 0 ? rest : withValue(rest, LABELS, undefined);
}

/** Helm may delete a hook after running it, so a hook is not expected to exist in the cluster. */
export const isHelmHook = (object: object) =>
  at(object, ...ANNOTATIONS, 'helm.sh/hook') !== undefined;
