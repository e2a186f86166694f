// What the tools that apply manifests add to them on the way. It is in no manifest, and comes back with
// each apply.
import { at, type JsonObject } from '../base/json.js';

const MARKS: { label?: RegExp; annotation?: RegExp }[] = [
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

const [LABELS, ANNOTATIONS] = [
  ['metadata', 'labels'],
  ['metadata', 'annotations'],
] as const;
const namesAt = (object: JsonObject, path: readonly string[]) =>
  Object.keys(at(object, ...path) ?? {});

/** The paths of the marks on a live object that its manifest doesn't decide. */
export function toolMarks(declared: JsonObject, live: JsonObject, manager: string): string[][] {
  const marked = (path: readonly string[], field: 'label' | 'annotation') =>
    namesAt(live, path)
      .filter(
        (name) =>
          MARKS.some((mark) => mark[field]?.test(name)) &&
          at(declared, ...path, name) === undefined,
      )
      .map((name) => [...path, name]);
  // Helm sets this label whatever the chart says, and Argo CD can track by the other.
  const isHelms = at(live, ...ANNOTATIONS, 'meta.helm.sh/release-name') !== undefined;
  const isArgos =
    manager.startsWith('argocd') &&
    at(live, ...ANNOTATIONS, 'argocd.argoproj.io/tracking-id') === undefined;
  return [
    ...marked(LABELS, 'label'),
    ...marked(ANNOTATIONS, 'annotation'),
    ...(isHelms ? [[...LABELS, 'app.kubernetes.io/managed-by']] : []),
    ...(isArgos ? [[...LABELS, 'app.kubernetes.io/instance']] : []),
  ];
}

/** Helm runs a hook at its time and may delete it after, so it is no part of what should be there. */
export const isHelmHook = (object: object) =>
  at(object, ...ANNOTATIONS, 'helm.sh/hook') !== undefined;
