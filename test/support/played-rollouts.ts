// Argo Rollouts 1.9, as far as the stories need it: a canary with one step that pauses, and the plugin.
import { formatTime } from '../../src/base/duration.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { custom, hashOf, ownedBy, play, podsOf, remove } from './custom-kinds.js';
import { workload } from './objects.js';
import { isReady } from './running-scene.js';
import { copy } from './world.js';

const LABEL = 'rollouts-pod-template-hash';
const REVISION = 'rollout.argoproj.io/revision';
const DESIRED = 'rollout.argoproj.io/desired-replicas';

const setsOf = async (scene, { metadata }) =>
  (await scene.list('apps/v1', 'replicasets'))
    .filter((each) => each.metadata.ownerReferences[0].uid === metadata.uid)
    .map((each) => ({ apiVersion: 'apps/v1', kind: 'ReplicaSet', ...each }))
    .sort((a, b) => a.metadata.annotations[REVISION] - b.metadata.annotations[REVISION]);

const holderOf = (scene, rollout) =>
  rollout.spec.workloadRef
    ? scene.get(workload('Deployment', rollout.spec.workloadRef.name))
    : rollout;

/** Argo takes pod templates for the same if they are once the API server's defaults are filled in. */
const hashes = new Map();
async function hashWithDefaults({ plane, namespace }, template) {
  const text = JSON.stringify(template);
  if (!hashes.has(text)) {
    const path = resourcePath('v1', 'podtemplates', namespace);
    const body = { metadata: { name: 'probe' }, template };
    const filled = await plane.client.request('POST', path, { body, query: { dryRun: 'All' } });
    hashes.set(text, hashOf(filled.template));
  }
  return hashes.get(text);
}

/** Makes or updates the ReplicaSet of the present pod template, with what Argo adds to that. */
function putNewSet(scene, { metadata, spec, ...rollout }, source, hash, stableRS, sets) {
  const { canary } = spec.strategy;
  const added = hash === stableRS ? canary.stableMetadata : canary.canaryMetadata;
  const template = copy(source.spec.template);
  for (const [field, values] of Object.entries({ labels: {}, ...added }))
    template.metadata[field] = { ...template.metadata[field], ...values };
  template.metadata.labels[LABEL] = hash;
  if (canary.antiAffinity && hash !== stableRS) {
    const labelSelector = {
      matchExpressions: [{ key: LABEL, operator: 'In', values: [stableRS] }],
    };
    const podAffinityTerm = { labelSelector, topologyKey: 'kubernetes.io/hostname' };
    const terms = [{ weight: 1, podAffinityTerm }];
    template.spec.affinity = {
      podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: terms },
    };
  }
  const last = sets.at(-1)?.metadata;
  const revision = Number(last?.annotations[REVISION] ?? 0) + Number(last?.labels[LABEL] !== hash);
  const annotations = {
    ...metadata.annotations,
    [REVISION]: String(revision),
    'rollout.argoproj.io/ephemeral-metadata': added && JSON.stringify(added),
  };
  return scene.put({
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    metadata: {
      name: `${metadata.name}-${hash}`,
      labels: template.metadata.labels,
      annotations,
      ownerReferences: ownedBy({ ...rollout, metadata }),
    },
    spec: {
      selector: { matchLabels: { ...source.spec.selector.matchLabels, [LABEL]: hash } },
      template,
    },
  });
}

export function playRollouts(scene) {
  return play(scene, 'Rollout', async (rollout) => {
    const { metadata, spec, status = {} } = rollout;
    const source = await holderOf(scene, rollout);
    const sets = await setsOf(scene, rollout);
    const scale = (set, replicas) =>
      scene.patch(set, {
        metadata: { annotations: { [DESIRED]: String(spec.replicas) } },
        spec: { replicas },
      });
    const report = (next) => {
      const observed = {
        observedGeneration: String(metadata.generation),
        workloadObservedGeneration: spec.workloadRef && String(source.metadata.generation),
      };
      const { resourceVersion } = metadata;
      const body = { metadata: { resourceVersion }, status: { ...next, ...observed } };
      return scene.patch(rollout, body, '/status');
    };

    // For a new number of replicas Argo first only scales, and keeps its hashes and counts.
    const stable = sets.find((set) => set.metadata.labels[LABEL] === status.stableRS);
    if (stable && Number(stable.metadata.annotations[DESIRED]) !== spec.replicas) {
      await report({ phase: status.updatedReplicas < spec.replicas ? 'Progressing' : undefined });
      return scale(stable, spec.replicas);
    }

    const hash = await hashWithDefaults(scene, source.spec.template);
    const isNew = hash !== status.currentPodHash;
    const stableRS = !status.stableRS || (status.promoteFull && !isNew) ? hash : status.stableRS;
    const abort = !isNew && hash !== stableRS && status.abort === true;
    const newSet = await putNewSet(scene, rollout, source, hash, stableRS, sets);
    for (const set of [...sets, newSet]) {
      const own = set.metadata.labels[LABEL];
      await scale(set, own === stableRS ? spec.replicas : Number(own === hash && !abort));
    }

    const pods = await podsOf(scene, rollout);
    const old = pods.filter((pod) => pod.metadata.creationTimestamp < (spec.restartAt ?? ''));
    if (Date.now() > Date.parse(spec.restartAt)) for (const pod of old) await remove(scene, pod);
    const updated = pods.filter((pod) => pod.metadata.labels[LABEL] === hash);
    const isHealthy =
      old.length === 0 &&
      [pods, updated.filter(isReady)].every((all) => all.length === spec.replicas);
    const isPaused = hash !== stableRS && updated.some(isReady);
    return report({
      phase: abort ? 'Degraded' : isPaused ? 'Paused' : isHealthy ? 'Healthy' : 'Progressing',
      ...{ stableRS, currentPodHash: hash, currentStepIndex: isPaused ? 1 : 0, promoteFull: null },
      abort: abort || null,
      abortedAt: abort ? (status.abortedAt ?? formatTime(Date.now())) : null,
      replicas: pods.length,
      updatedReplicas: updated.length,
      availableReplicas: pods.filter(isReady).length,
      restartedAt: old.length === 0 ? spec.restartAt : undefined,
    });
  });
}

/** Does what `kubectl argo rollouts` does, which names no field manager. */
export async function playPlugin(scene, [verb, ...args]) {
  const rollout = await scene.get(custom('Rollout', args[verb === 'set' ? 1 : 0]));
  if (verb === 'abort') return scene.patch(rollout, { status: { abort: true } }, '/status');
  if (verb === 'promote') return scene.patch(rollout, { status: { promoteFull: true } }, '/status');
  const holder = await holderOf(scene, rollout);
  const { template } = (verb === 'undo' ? (await setsOf(scene, rollout)).at(-2) : holder).spec;
  delete template.metadata.labels[LABEL];
  if (verb === 'set') template.spec.containers[0].image = args[2].split('=')[1];
  const patch = [{ op: 'replace', path: '/spec/template', value: template }];
  return scene.patchAs('kubectl-argo-rollouts', holder, patch);
}
