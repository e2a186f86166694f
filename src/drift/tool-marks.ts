// Labels and annotations that Helm, Flux, Argo CD and others add on every apply. They are not
// drift.
import { at, type JsonObject } from '../base/json.js';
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
  // Helm overwrites `managed-by`. Argo CD sets `instance` unless it tracks by annotation.
  const isFromHelm = at(live, ...ANNOTATIONS, 'meta.helm.sh/release-name') !== undefined;
  const isTrackedByLabel =
    manager.startsWith('argocd') &&
    at(live, ...ANNOTATIONS, 'argocd.argoproj.io/tracking-id') === undefined;
  return [
    ...added(LABELS, 'label'),
    ...added(ANNOTATIONS, 'annotation'),
    ...(isFromHelm ? [[...LABELS, 'app.kubernetes.io/managed-by']] : []),
    ...(isTrackedByLabel ? [[...LABELS, 'app.kubernetes.io/instance']] : []),
  ];
}

/** Helm may delete a hook after running it, so a hook is not expected to exist in the cluster. */
export const isHelmHook = (object: object) =>
  at(object, ...ANNOTATIONS, 'helm.sh/hook') !== undefined;
