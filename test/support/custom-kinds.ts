// The controllers of these kinds can't be run here. The functions below play the parts of them that
// confighash depends on, as their source has it.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { waitFor } from '../../dev/cluster/process.js';
import { findResource } from '../../src/kube/client/discovery.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { CORPUS } from './needs.js';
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
export async function installCrd(plane, kind) {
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
  await plane.kubectl(['create', '--validate=false', '-f', existsSync(path) ? path : '-'], {
    input: JSON.stringify(loose),
  });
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

/** Calls `reconcile` for each object of a kind again and again, until the scene closes. */
function play(scene, kind, reconcile) {
  const stop = new AbortController();
  const close = scene.close.bind(scene);
  scene.close = () => (stop.abort(), close());
  void (async () => {
    while (!stop.signal.aborted) {
      const all = await scene.list(CRDS[kind].apiVersion, pluralOf(kind)).catch(() => []);
      // A conflict or a deletion is put right in the next round.
      for (const object of all) await reconcile(object).catch(() => undefined);
      await sleep(150, stop.signal);
    }
  })();
}

/** Like a hash of the Go type, it is blind to empty values and to how an amount is written. */
function hashOf(template) {
  const typed = (key, value) =>
    value === null || JSON.stringify(value) === '{}' ? undefined : key === 'cpu' ? 'some' : value;
  return createHash('sha256').update(JSON.stringify(template, typed)).digest('hex').slice(0, 8);
}
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, controller: true },
];
const podsOf = async (scene, { metadata }) =>
  (await scene.list('v1', 'pods')).filter((pod) =>
    pod.metadata.name.startsWith(`${metadata.name}-`),
  );
const remove = (scene, { metadata }) => scene.delete({ apiVersion: 'v1', kind: 'Pod', metadata });

/** Argo Rollouts with one canary step that pauses, until `status.promoteFull` or `status.abort` is set. */
export function playRollouts(scene) {
  const LABEL = 'rollouts-pod-template-hash';
  play(scene, 'Rollout', async (rollout) => {
    const { metadata, spec, status = {} } = rollout;
    const source = spec.workloadRef
      ? await scene.get(workload('Deployment', spec.workloadRef.name))
      : rollout;
    const { template, selector } = source.spec;
    const hash = hashOf(template);
    const isNew = hash !== status.currentPodHash;
    const stableRS = !status.stableRS || (status.promoteFull && !isNew) ? hash : status.stableRS;
    const abort = !isNew && hash !== stableRS && status.abort === true;
    const sizeOf = (each) => (each === stableRS ? spec.replicas : Number(each === hash && !abort));

    const sets = (await scene.list('apps/v1', 'replicasets')).filter(
      (each) => each.metadata.ownerReferences[0].uid === metadata.uid,
    );
    const typed = (set) => ({ apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata: set.metadata });
    if (!sets.some((set) => set.metadata.labels[LABEL] === hash)) {
      const labels = { ...template.metadata.labels, [LABEL]: hash };
      const annotations = {
        ...metadata.annotations,
        'rollout.argoproj.io/revision': String(sets.length + 1),
      };
      await scene.put({
        ...typed({
          metadata: {
            name: `${metadata.name}-${hash}`,
            labels,
            annotations,
            ownerReferences: ownedBy(rollout),
          },
        }),
        spec: {
          replicas: sizeOf(hash),
          selector: { matchLabels: { ...selector.matchLabels, [LABEL]: hash } },
          template: { ...template, metadata: { ...template.metadata, labels } },
        },
      });
    }
    for (const set of sets)
      await scene.patch(typed(set), { spec: { replicas: sizeOf(set.metadata.labels[LABEL]) } });

    const pods = await podsOf(scene, rollout);
    const old = pods.filter((pod) => pod.metadata.creationTimestamp < (spec.restartAt ?? ''));
    if (Date.now() > Date.parse(spec.restartAt)) for (const pod of old) await remove(scene, pod);
    const updated = pods.filter((pod) => pod.metadata.labels[LABEL] === hash);
    const isHealthy =
      old.length === 0 &&
      pods.length === spec.replicas &&
      updated.filter(isReady).length === spec.replicas;
    const phase = abort
      ? 'Degraded'
      : hash !== stableRS
        ? 'Paused'
        : isHealthy
          ? 'Healthy'
          : 'Progressing';
    const next = {
      ...{ phase, stableRS, currentPodHash: hash, abort: abort || null, promoteFull: null },
      ...{
        replicas: pods.length,
        updatedReplicas: updated.length,
        availableReplicas: pods.filter(isReady).length,
      },
      observedGeneration: String(metadata.generation),
      workloadObservedGeneration: spec.workloadRef && String(source.metadata.generation),
      restartedAt: old.length === 0 ? spec.restartAt : undefined,
    };
    await scene.patch(
      rollout,
      { metadata: { resourceVersion: metadata.resourceVersion }, status: next },
      '/status',
    );
  });
}

/** OpenKruise's CloneSet, which owns its pods. Under an `InPlace` type it only updates their annotations. */
export function playCloneSets(scene) {
  const LABEL = 'controller-revision-hash';
  let made = 0;
  play(scene, 'CloneSet', async (set) => {
    const { metadata, spec } = set;
    const hash = hashOf(spec.template);
    const pods = await podsOf(scene, set);
    const [old] = pods.filter((pod) => pod.metadata.labels[LABEL] !== hash);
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
        expectedUpdatedReplicas: spec.replicas,
      },
      ...{ replicas: pods.length, readyReplicas: ready.length, availableReplicas: ready.length },
      ...{ updatedReplicas: updated.length, updatedReadyReplicas: updated.filter(isReady).length },
    };
    await scene.patch(set, { status }, '/status');
  });
}
