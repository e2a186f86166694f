import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { objectPath } from '../../src/kube/client/paths.js';
import { useCluster } from '../support/cluster.js';
import { CORPUS } from '../support/corpus.js';
import { needs } from '../support/needs.js';
import { base64, configMap, recordOf, secret } from '../support/objects.js';
import { idOf } from '../support/scene.js';

const INSTALLS = {
  argocd: 'argo-cd/namespace-install.yaml',
  'argocd-ha': 'argo-cd/ha-namespace-install.yaml',
  monitoring: 'kube-prometheus',
  'ingress-nginx': 'ingress-nginx',
  'metallb-system': 'metallb',
  'kube-flannel': 'flannel',
  examples: 'kubernetes-examples',
};

needs('control-plane', 'corpus')("other projects' manifests", () => {
  const cluster = useCluster({ serve: ['--flap-limit=0'] });
  const scenes = {};
  const applyAll = async () => {
    for (const [name, path] of Object.entries(INSTALLS)) {
      await scenes[name].kubectl(['apply', '--server-side', '-f', join(CORPUS, path)]);
    }
    await scenes.argocd.settled();
  };
  const workloadsOf = async (scene) =>
    JSON.parse((await scene.kubectl(['get', 'deploy,sts,ds', '-ojson'])).stdout).items;

  /** The workloads that roll because of `change`. */
  async function rolledBy(scene, change) {
    const all = await workloadsOf(scene);
    const before = await scene.rolls(all);
    await change();
    await scene.settled();
    const after = await scene.rolls(all);
    return all
      .flatMap((each, index) => Array(after[index] - before[index]).fill(idOf(each)))
      .sort();
  }

  beforeAll(async () => {
    for (const name of Object.keys(INSTALLS)) scenes[name] = await cluster.scene({ name });
    await applyAll();
  });

  test('apply twice with no second revision', async () => {
    await applyAll();
    const revisions = [];
    for (const scene of Object.values(scenes))
      revisions.push(...(await scene.revisions(await workloadsOf(scene))));
    expect(revisions).toEqual(Array(25).fill(1));
    const grafana = (await workloadsOf(scenes.monitoring)).find(
      ({ metadata }) => metadata.name === 'grafana',
    );
    expect(Object.keys(recordOf(grafana).sources)).toHaveLength(36);
  });

  test("server.insecure rolls argocd-server and none of Argo CD's other six", async () => {
    const scene = scenes.argocd;
    // Argo CD's own init container makes this Secret. Until then no pod could start.
    expect(await rolledBy(scene, () => scene.put(secret('argocd-redis', { auth: 'x' })))).toEqual(
      [],
    );
    expect(await workloadsOf(scene)).toHaveLength(7);
    const change = () =>
      scene.patch(configMap('argocd-cmd-params-cm'), { data: { 'server.insecure': 'true' } });
    expect(await rolledBy(scene, change)).toEqual(['Deployment/argocd-server']);
  });

  test('plan agrees with what then really rolls, for a change to each ConfigMap and Secret', async () => {
    const outcomes = [];
    for (const scene of Object.values(scenes)) {
      const edits = [];
      for (const kind of ['configmap', 'secret']) {
        const { items } = await cluster.plane.client.list(objectPath(kind, scene.namespace));
        const wanted = items.filter(
          ({ metadata }) => !/^sentinel|^grafana-dashboard-[b-z]/.test(metadata.name),
        );
        for (const { metadata, data = {} } of wanted) {
          const key = Object.keys(data)[0] ?? 'redis.server';
          const manifest =
            kind === 'secret' ? secret(metadata.name, {}) : configMap(metadata.name, {});
          edits.push({ ...manifest, data: { ...data, [key]: base64('changed') } });
        }
      }
      for (const manifest of edits) {
        const args = ['plan', '-n', scene.namespace, '-f', '-', '-ojson'];
        const { items } = JSON.parse(
          (await cluster.confighash(args, { input: JSON.stringify(manifest) })).stdout,
        );
        const planned = items
          .filter(({ effect }) => effect === 'roll')
          .map(({ kind, name }) => `${kind}/${name}`);
        const rolled = await rolledBy(scene, () => scene.put(manifest));
        expect([idOf(manifest), planned.sort()]).toEqual([idOf(manifest), rolled]);
        outcomes.push(rolled.length);
      }
    }
    expect(outcomes.filter((count) => count > 0).length).toBeGreaterThan(10);
    expect(outcomes.filter((count) => count === 0).length).toBeGreaterThan(3);
  }, 600_000);
});
