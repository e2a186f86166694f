// Other projects' kinds, and what playing their controllers takes. test/interop runs the real ones.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { waitFor } from '../../dev/cluster/process.js';
import { findResource } from '../../src/kube/client/discovery.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { CORPUS } from './corpus.js';
import { workload } from './objects.js';
import { isReady } from './running-scene.js';
import { pluralOf } from './scene.js';

export const CRDS = {
  Rollout: {
    apiVersion: 'argoproj.io/v1alpha1',
    file: 'argo-rollouts/rollout-crd.yaml',
    shortNames: ['ro'],
  },
  CloneSet: {
    apiVersion: 'apps.kruise.io/v1alpha1',
    file: 'kruise/apps.kruise.io_clonesets.yaml',
    shortNames: ['clone'],
  },
  SecretProviderClassPodStatus: {
    apiVersion: 'secrets-store.csi.x-k8s.io/v1',
    file: 'secrets-store-csi/secrets-store.csi.x-k8s.io_secretproviderclasspodstatuses.yaml',
    subresources: {},
  },
  StatefulSet: { apiVersion: 'example.com/v1' },
  Server: { apiVersion: 'example.com/v1' },
  ExternalSecret: { apiVersion: 'external-secrets.io/v1' },
  SealedSecret: { apiVersion: 'bitnami.com/v1alpha1' },
};

/** Installs the project's own CRD if the corpus has it, and else one that accepts anything. */
export async function installCrd(plane, kind, { isLoose = false } = {}) {
  const { apiVersion, file = 'none', shortNames = [], subresources = { status: {} } } = CRDS[kind];
  const [group, name] = apiVersion.split('/');
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  };
  const loose = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${pluralOf(kind)}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural: pluralOf(kind), shortNames },
      versions: [{ name, served: true, storage: true, schema, subresources }],
    },
  };
  const path = join(CORPUS, file);
  await plane.kubectl(
    ['create', '--validate=false', '-f', !isLoose && existsSync(path) ? path : '-'],
    {
      input: JSON.stringify(loose),
    },
  );
  const resource = pluralOf(kind);
  await waitFor(kind, () => plane.client.list(resourcePath(apiVersion, resource)));
  await waitFor(`${kind} in discovery`, () => findResource(plane.client, { apiVersion, resource }));
}

/** A workload of a custom kind, with the options of `workload`. */
export const custom = (kind, name, options?) => ({
  ...workload('Deployment', name, options),
  apiVersion: CRDS[kind].apiVersion,
  kind,
});

/** Calls `reconcile` for each object of a kind again and again, until the scene closes or its result is called. */
export function play(scene, kind, reconcile) {
  const stop = new AbortController();
  const close = scene.close.bind(scene);
  scene.close = () => (stop.abort(), close());
  const ended = (async () => {
    while (!stop.signal.aborted) {
      const all = await scene.list(CRDS[kind].apiVersion, pluralOf(kind)).catch(() => []);
      // A conflict or a deletion is put right in the next round.
      for (const object of all) await reconcile(object).catch(() => undefined);
      await sleep(150, stop.signal);
    }
  })();
  return () => (stop.abort(), ended);
}

/** Like a hash of the Go type, it is blind to empty values and to how an amount is written. */
export function hashOf(template) {
  const typed = (key, value) =>
    value === null || JSON.stringify(value) === '{}' ? undefined : key === 'cpu' ? 'some' : value;
  return createHash('sha256').update(JSON.stringify(template, typed)).digest('hex').slice(0, 8);
}
export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, controller: true },
];
export const podsOf = async (scene, { metadata }) =>
  (await scene.list('v1', 'pods')).filter((pod) =>
    pod.metadata.name.startsWith(`${metadata.name}-`),
  );
export const remove = (scene, { metadata }) =>
  scene.delete({ apiVersion: 'v1', kind: 'Pod', metadata });

/** OpenKruise's CloneSet, which owns its pods. Under an `InPlace` type it only updates their annotations. */
export function playCloneSets(scene) {
  const LABEL = 'controller-revision-hash';
  let made = 0;
  play(scene, 'CloneSet', async (set) => {
    const { metadata, spec } = set;
    const hash = hashOf(spec.template);
    const pods = await podsOf(scene, set);
    const kept = spec.updateStrategy?.partition === '100%' ? spec.replicas : 0;
    const [old] = pods.filter((pod) => pod.metadata.labels[LABEL] !== hash).slice(kept);
    const own = {
      ...spec.template.metadata,
      labels: { ...spec.template.metadata.labels, [LABEL]: hash },
    };
    if (pods.length < spec.replicas) {
      await scene.put({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { ...own, name: `${metadata.name}-${++made}`, ownerReferences: ownedBy(set) },
        spec: spec.template.spec,
      });
    } else if (old && spec.updateStrategy?.type?.startsWith('InPlace')) {
      await scene.patch(
        { apiVersion: 'v1', kind: 'Pod', metadata: old.metadata },
        { metadata: own },
      );
    } else if (old && pods.every(isReady)) await remove(scene, old);

    const [ready, updated] = [
      pods.filter(isReady),
      pods.filter((pod) => pod.metadata.labels[LABEL] === hash),
    ];
    const status = {
      ...{
        observedGeneration: metadata.generation,
        updateRevision: hash,
        expectedUpdatedReplicas: spec.replicas - kept || null,
      },
      ...{ replicas: pods.length, readyReplicas: ready.length, availableReplicas: ready.length },
      ...{ updatedReplicas: updated.length, updatedReadyReplicas: updated.filter(isReady).length },
    };
    await scene.patch(set, { status }, '/status');
  });
}
