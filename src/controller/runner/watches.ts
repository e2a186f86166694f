import { versionOf } from '../../base/managers.js';
import { PINNED } from '../../base/names.js';
import type { KubeObject, WorkloadObject } from '../../base/objects.js';
import { allowsPinning, type CustomKind } from '../../base/settings.js';
import type { Kind } from '../../kinds/names.js';
import { kindFor, servedResources, workloadRow, type WorkloadKind } from '../../kinds/table.js';
import { describeWorkload, workloadId } from '../../kinds/workload.js';
import type { Catalog } from '../../kube/catalog.js';
import { objectPath, podPath } from '../../kube/client/paths.js';
import { RUNNING } from '../../kube/pods.js';
import { ABSENT_MS, reflect, type WatchHandler } from '../../kube/reflector.js';
import { parsePins } from '../../pinning/pins.js';
import type { PodStatusObject } from '../../sources/csi.js';
import { CSI, SOURCE_KINDS, type SourceKind } from '../../sources/kinds.js';
import { addressKey } from '../../sources/source.js';
import type { SourceCache } from '../observed/sources.js';
import type { RunnerContext } from './context.js';
import { announceMissed } from './missed.js';

type Send = RunnerContext['send'];
type Cached = Pick<SourceCache, 'size' | 'has'>;

/**
 * Turns what the API server tells into the controller's events, until the term ends. `since` is the
 * resourceVersion at which the last leader was still known to run, if there was one.
 */
export async function followCluster(
  context: RunnerContext,
  cached: Cached,
  since: string | undefined,
) {
  const { keys, namespaces, only, settings, send, term } = context;
  const sendNamespace = (name: string) =>
    send({ type: 'namespace', name, namespace: namespaces.cached(name) });
  keys.onChange(() => send({ type: 'key', key: keys.current }), term);
  namespaces.onChange(sendNamespace, term);
  for (const name of namespaces.names) sendNamespace(name);
  const { policies } = namespaces;
  const sendPolicies = (scope: string) =>
    send({ type: 'policies', scope, policies: policies?.known(scope) ?? [] });
  policies?.onChange(sendPolicies, term);
  for (const scope of policies?.scopes ?? []) sendPolicies(scope);

  const scopes = only.length > 0 ? only : [undefined];
  const shared = only.length > 0 ? settings.sharedNamespaces : [];
  const watches: Promise<void>[] = [];
  // Sources are watched before any is read, so no change falls between the two.
  const started = [...new Set([...scopes, ...shared])].flatMap((scope) =>
    SOURCE_KINDS.map(
      (kind) =>
        new Promise<void>((resolve) => {
          const target = { path: objectPath(kind, scope), metadataOnly: true };
          watches.push(
            reflect(context, target, sourceHandler(cached, send, kind, scope, resolve), term).then(
              resolve,
            ),
          );
        }),
    ),
  );
  await Promise.all([...started, context.catalog.ready]);
  context.catalog.onWorkloadRef(
    (target, rollout) => send({ type: 'workload-ref', id: workloadId(target), rollout }),
    term,
  );
  for (const scope of scopes) {
    if (since)
      watches.push(...SOURCE_KINDS.map((kind) => announceMissed(context, { kind, scope, since })));
    for (const resource of servedResources(settings))
      watches.push(followWorkloads(context, resource, scope));
    if (settings.csi)
      watches.push(
        reflect(
          context,
          { path: objectPath(CSI, scope), isOptional: true },
          mountHandler(send, scope),
          term,
        ),
      );
    if (allowsPinning(settings)) {
      const target = {
        path: podPath(scope),
        query: { fieldSelector: RUNNING },
        metadataOnly: true,
      };
      watches.push(reflect(context, target, podHandler(send), term));
    }
  }
  await Promise.all(watches);
}

/** A pod that started while the webhook was down can be found in no other way. */
function podHandler(send: Send): WatchHandler<KubeObject> {
  const update = ({ metadata = {} }: KubeObject) => {
    if (metadata.deletionTimestamp || metadata.annotations?.[PINNED]) return;
    const [kind, name] = parsePins(metadata.annotations)?.of.split('/') ?? [];
    if (name)
      send({
        type: 'unpinned',
        id: [kind, metadata.namespace, name].join('/'),
        pod: metadata.name ?? '',
      });
  };
  return {
    update,
    remove: () => undefined,
    async replace(items) {
      for await (const object of items) update(object);
    },
  };
}

const prefixOf = (kind: Kind, scope: string | undefined) =>
  scope === undefined ? `${kind}/` : `${kind}/${scope}/`;

function sourceHandler(
  cached: Cached,
  send: Send,
  kind: SourceKind,
  scope: string | undefined,
  onListed: () => void,
): WatchHandler<KubeObject> {
  const announce = ({ metadata = {} }: KubeObject, exists: boolean) => {
    const address = { kind, namespace: metadata.namespace ?? '', name: metadata.name ?? '' };
    send({ type: 'source', address, version: exists ? versionOf(metadata) : undefined });
    return addressKey(address);
  };
  return {
    update: (object) => announce(object, true),
    remove: (object) => announce(object, false),
    async replace(items) {
      const ids = new Set<string>();
      for await (const object of items) {
        // With nothing read yet, there is nothing that the rest of the list could outdate.
        if (cached.size === 0) break;
        const id = announce(object, true);
        if (cached.has(id)) ids.add(id);
      }
      send({ type: 'listed-sources', prefix: prefixOf(kind, scope), ids });
      onListed();
    },
  };
}

/** A custom kind whose CRD is absent counts as listed, so that it holds up no other. */
async function followWorkloads(
  context: RunnerContext,
  resource: CustomKind,
  scope: string | undefined,
) {
  const { catalog, send, term } = context;
  await catalog.discover();
  if (!kindFor(resource))
    send({
      type: 'listed-workloads',
      prefix: `${resource.apiVersion}/${resource.resource}/${scope ?? ''}`,
      ids: new Set(),
    });
  await catalog.awaitKind(resource, ABSENT_MS, term);
  const kind = kindFor(resource);
  if (!kind) return;
  const isOptional = workloadRow(kind).setting !== undefined;
  await reflect(
    context,
    { path: objectPath(kind, scope), isOptional },
    workloadHandler(catalog, send, kind, scope),
    term,
  );
}

/** Any event in a pod's status has its class read again. */
function mountHandler(send: Send, scope: string | undefined): WatchHandler<PodStatusObject> {
  const update = ({ metadata = {}, status }: PodStatusObject) => {
    const name = status?.secretProviderClassName;
    if (name)
      send({
        type: 'source',
        address: { kind: CSI, namespace: metadata.namespace ?? '', name },
        version: versionOf(metadata),
      });
  };
  return {
    update,
    remove: update,
    async replace(items) {
      for await (const object of items) update(object);
      send({ type: 'listed-sources', prefix: prefixOf(CSI, scope), ids: new Set() });
    },
  };
}

function workloadHandler(
  catalog: Catalog,
  send: Send,
  kind: WorkloadKind,
  scope: string | undefined,
): WatchHandler<WorkloadObject> {
  const prefix = prefixOf(kind, scope);
  let isListed = false;
  const update = (object: WorkloadObject, isWrite = false) => {
    const workload = catalog.describe(kind, object);
    send({ type: 'workload', workload, isWrite });
    return workloadId(workload);
  };
  return {
    update: (object) => update(object, true),
    remove: (object) =>
      send({ type: 'workload-deleted', id: workloadId(describeWorkload(kind, object)) }),
    async replace(items) {
      send({ type: 'listing-workloads', prefix });
      const ids = new Set<string>();
      for await (const object of items) ids.add(update(object));
      isListed = true;
      send({ type: 'listed-workloads', prefix, ids });
    },
    // An optional kind whose list fails must not keep the sources of all others from being read.
    failed() {
      if (isListed || !workloadRow(kind).setting) return;
      isListed = true;
      send({ type: 'listed-workloads', prefix, ids: new Set(), hasFailed: true });
    },
  };
}
