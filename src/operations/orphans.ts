import pMap from 'p-map';
import type { Warn } from '../base/annotations.js';
import type { KubeObject, NamespacedName, ObjectMeta } from '../base/objects.js';
import { writerNames } from '../drift/ownership.js';
import { isHelmHook } from '../drift/tool-marks.js';
import { groupOf } from '../kinds/table.js';
import { listSome } from '../reporting/lists.js';
import { PARALLEL } from './concurrency.js';
import { KubeClient } from '../kube/client/client.js';
import { ApiError } from '../kube/client/errors.js';
import { groupPath, type ResourceList } from '../kube/client/discovery.js';
import { resourcePath } from '../kube/client/paths.js';

/** A live object that the manifests no longer have. The namespace of a cluster-scoped one is empty. */
export interface Orphan {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

const HELM_LABEL = 'app.kubernetes.io/managed-by=Helm';

export interface PruneScope {
  selector?: string;
  /** Only the objects of this Helm release. */
  release?: NamespacedName;
  fieldManager: string;
  /** Where to look, beside cluster-scoped objects. */
  namespaces: string[];
  /** The objects that are declared. One that names no namespace has the default. */
  declared: Orphan[];
}

/** The objects with these labels that the field manager or the release has applied, and that are not declared. */
export async function findOrphans(
  client: KubeClient,
  scope: PruneScope,
  warn: Warn,
): Promise<Orphan[]> {
  const { release, namespaces, declared } = scope;
  const selector = [release && HELM_LABEL, scope.selector].filter(Boolean).join(',');
  let applied = 0;
  const idOf = (object: Orphan, namespace: string) =>
    [groupOf(object), object.kind, namespace, object.name].join('/');
  const kept = new Set(declared.flatMap((each) => [idOf(each, each.namespace), idOf(each, '')]));
  const unlisted = new Set<string>();
  const skipIfUnavailable = (what: string) => (error: unknown) => {
    if (!(error instanceof ApiError) || ![403, 404, 405, 503].includes(error.status)) throw error;
    if (error.status === 403 || error.status === 503) unlisted.add(what);
    return [];
  };

  const { groups } = await client.request<{
    groups: { preferredVersion: { groupVersion: string } }[];
  }>('GET', '/apis');
  const resourcesIn = async (apiVersion: string) => {
    const { resources } = await client.request<ResourceList>('GET', groupPath(apiVersion));
    const listable = (resources ?? []).filter(
      ({ verbs }) => verbs?.includes('list') && verbs.includes('delete'),
    );
    return listable.flatMap((resource) =>
      (resource.namespaced ? namespaces : [undefined]).map((namespace) => ({
        ...resource,
        apiVersion,
        namespace,
      })),
    );
  };
  const versions = ['v1', ...groups.map(({ preferredVersion }) => preferredVersion.groupVersion)];
  const collections = await pMap(
    versions,
    (version) => resourcesIn(version).catch(skipIfUnavailable(version)),
    PARALLEL,
  );

  const orphansIn = ({
    apiVersion,
    kind,
    name: resource,
    namespace,
  }: (typeof collections)[number][number]) => {
    const asOrphan = ({ metadata = {} }: KubeObject) => {
      const orphan = { apiVersion, kind, namespace: namespace ?? '', name: metadata.name ?? '' };
      if (!isApplied(metadata, scope)) return undefined;
      applied++;
      const isKeptByHelm =
        release &&
        metadata.annotations?.['helm.sh/resource-policy']?.trim().toLowerCase() === 'keep';
      return isKeptByHelm || kept.has(idOf(orphan, orphan.namespace)) ? undefined : orphan;
    };
    const options = { query: { labelSelector: selector }, metadataOnly: true };
    return client
      .collect(resourcePath(apiVersion, resource, namespace), options, asOrphan)
      .catch(skipIfUnavailable(resource));
  };
  const found = await pMap(collections.flat(), orphansIn, PARALLEL);
  if (unlisted.size > 0)
    warn(
      `orphans were not looked for among ${listSome([...unlisted].sort())}, which cannot be listed`,
    );
  if (release && applied === 0)
    warn(
      `no object belongs to a Helm release ${release.name} in ${release.namespace}, so none would be deleted`,
    );
  return found.flat();
}

/** Leaves out objects that a controller made: they inherit their owner's labels. */
function isApplied(metadata: ObjectMeta, { fieldManager, release }: PruneScope): boolean {
  const { ownerReferences, deletionTimestamp, annotations = {}, managedFields = [] } = metadata;
  if (
    deletionTimestamp ||
    ownerReferences?.some(({ controller }) => controller) ||
    isHelmHook({ metadata })
  )
    return false;
  const isOfRelease =
    annotations['meta.helm.sh/release-name'] === release?.name &&
    annotations['meta.helm.sh/release-namespace'] === release?.namespace;
  if (release && !isOfRelease) return false;
  // Helm's field manager is the name of its program, such as `helm3` or `helm-controller`.
  const isApplier = (name: string) =>
    writerNames(fieldManager).includes(name) || (release !== undefined && name.includes('helm'));
  return managedFields.some(({ subresource, manager = '' }) => !subresource && isApplier(manager));
}
