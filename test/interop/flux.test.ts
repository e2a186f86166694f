import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { ENABLED, HOLD } from '../../src/base/names.js';
import { namespacePath } from '../../src/kube/client/paths.js';
import { useCluster } from '../support/cluster.js';
import { Repository, serveRepositories } from '../support/git.js';
import { needs } from '../support/needs.js';
import { installCrdsOf, startProgram } from '../support/neighbours.js';
import { KINDS, refusalOf } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { emptyScene, guarded, serveProtected, withImage } from '../support/proven.js';
import { snippetIn, yamlIn } from '../support/snippets.js';

const GUIDE = 'guides/flux';
const SLOW = 120_000;

needs(
  'control-plane',
  'helm3',
  'flux',
)('beside Flux', () => {
  const cluster = useCluster({ own: true });
  const web = guarded('Deployment', 'web');
  const [{ spec: healthChecks }] = yamlIn(GUIDE, 'healthCheckExprs');
  let gitUrl;

  beforeAll(async () => {
    const { plane } = cluster;
    await installCrdsOf(plane, 'flux');
    await serveProtected(cluster);
    gitUrl = await serveRepositories(join(plane.folder, 'git'));
    const quiet = ['--metrics-addr=0', '--health-addr=0', '--events-addr='];
    const storage = `127.0.0.1:${await freePort()}`;
    startProgram(plane, 'source-controller', [
      ...quiet,
      `--storage-path=${mkdtempSync(join(plane.folder, 'storage-'))}`,
      `--storage-addr=${storage}`,
      `--storage-adv-addr=${storage}`,
    ]);
    // One controller is as Flux ships it, and the other has the guide's flag.
    const [{ value: flag }] = parse(yamlIn(GUIDE, 'patches')[0].patches[0].patch);
    startProgram(plane, 'kustomize-controller', [...quiet, '--watch-label-selector=staged=false']);
    startProgram(plane, 'kustomize-controller', [
      ...quiet,
      '--watch-label-selector=staged=true',
      flag,
    ]);
  });

  /** A namespace that Flux makes these objects in, from a repository that also has the Namespace. */
  async function open(objects, { staged = false, spec = {}, labelled = true } = {}) {
    const scene = await emptyScene(cluster, { enabled: false });
    const name = scene.namespace;
    const [labelledNamespace] = yamlIn(GUIDE, 'kind: Namespace');
    const { labels } = labelled ? labelledNamespace.metadata : {};
    const namespace = { ...labelledNamespace, metadata: { name, labels } };
    const repository = new Repository(join(cluster.plane.folder, 'git', name));
    const source = {
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind: 'GitRepository',
      metadata: { name: 'app' },
      spec: { url: `${gitUrl}/${name}`, ref: { branch: 'main' }, interval: '2s' },
    };
    const kustomization = {
      apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
      kind: 'Kustomization',
      metadata: { name: 'app', labels: { staged: String(staged) } },
      spec: {
        ...{ interval: '1h', retryInterval: '5s', timeout: '2m', prune: true, wait: true },
        ...{ sourceRef: { kind: 'GitRepository', name: 'app' }, targetNamespace: name, ...spec },
      },
    };
    const ready = (what, isAwaited) =>
      waitFor(
        what,
        async () => {
          const { status } = await scene.get(kustomization);
          const condition = status.conditions.find(({ type }) => type === 'Ready');
          if (condition.status !== 'Unknown' && isAwaited(status, condition)) return condition;
          throw new Error(JSON.stringify(condition));
        },
        SLOW,
      );
    const flux = {
      /** Commits, and gives the `Ready` condition with which Flux's attempt at that commit ends. */
      async commit(...all) {
        const commit = await repository.commit([namespace, ...all]);
        await scene.kubectl(['apply', '--server-side', '-f-'], source, kustomization);
        return ready(
          'the commit',
          (status, { status: isReady }) =>
            status.lastAttemptedRevision?.endsWith(commit) &&
            (isReady === 'False' || status.lastAppliedRevision?.endsWith(commit)),
        );
      },
      async sync() {
        const at = new Date().toISOString();
        await scene.annotate(kustomization, { 'reconcile.fluxcd.io/requestedAt': at });
        return ready('a sync', (status) => status.lastHandledReconcileAt === at);
      },
    };
    // The label must be there before the workloads, as it is once Flux has run for a while.
    await flux.commit();
    expect(await flux.commit(config('one'), ...objects)).toMatchObject({ status: 'True' });
    return Object.assign(scene, flux);
  }

  const doctor = async (scene, check) =>
    (await scene.json('doctor')).items.filter(
      (each) => each.check === check && each.message.split(/[ ,]/).includes(scene.namespace),
    );

  test.concurrent('each commit rolls once, and a sync rolls nothing', async () => {
    const scene = await open([web]);
    await scene.commit(config('two'), web);
    await scene.until('two two');
    await scene.commit(config('three'), withImage(web, 'app:2'));
    await scene.until('three three');
    await scene.sync();
    await scene.settled();
    expect(await scene.revisions([web])).toEqual([3]);
  });

  test.concurrent('a label from kubectl is removed; doctor tells, and its fix stays', async () => {
    const scene = await open([web], { labelled: false });
    const label = async () =>
      (await cluster.plane.client.get(namespacePath(scene.namespace))).metadata.labels[ENABLED];
    await scene.kubectl(['label', 'namespace', scene.namespace, `${ENABLED}=true`]);
    await scene.settled();
    expect(await doctor(scene, 'namespaces')).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('Flux will remove it') }),
    );
    await scene.sync();
    expect(await label()).toBeUndefined();

    const { fix } = (await doctor(scene, 'namespaces')).find(({ message }) =>
      message.includes('was enabled and no longer is'),
    );
    await scene.kubectl(fix.split('run: kubectl ')[1].split(' '));
    await scene.sync();
    expect(await label()).toBe('true');
    expect((await doctor(scene, 'namespaces')).filter(({ fix }) => fix)).toEqual([]);
  });

  test.concurrent("a hold from kubectl is warned of, and the guide's command holds", async () => {
    const scene = await open([web]);
    const { stderr } = await scene.kubectl(['annotate', 'deploy/web', `${HOLD}=true`]);
    expect(stderr).toContain(`Flux will remove ${HOLD}`);
    await scene.sync();
    expect((await scene.get(web)).metadata.annotations[HOLD]).toBeUndefined();

    const command = snippetIn(GUIDE, 'annotate').trim().replace('kubectl -n shop ', '');
    expect((await scene.kubectl(command.split(' '))).stderr).toBe('');
    await scene.commit(config('two'), web);
    await scene.sync();
    await scene.settled();
    expect(await scene.values()).toBe('one one');
  });

  test.concurrent('a refusal outlasts syncs, and by default Flux does not show it', async () => {
    const scene = await open([web]);
    const uids = await scene.uids();
    await scene.commit(config('bad'), web);
    await scene.event(web, 'RolledBack');
    await scene.until('one one');
    expect(await scene.sync()).toMatchObject({ status: 'True' });
    await scene.settled();
    expect([await scene.uids(), refusalOf(await scene.get(web))]).toEqual([
      uids,
      expect.any(String),
    ]);
  });

  /** With the guide's flag and health checks, each commit ends as the pods do. */
  async function expectTrueReadiness(apps) {
    const scene = await open(apps, { staged: true, spec: healthChecks });
    const all = (value) => apps.flatMap(() => [value, value]).join(' ');
    const running = async () => {
      const pods = (await scene.pods()).filter(({ metadata }) => !metadata.deletionTimestamp);
      return pods.map((pod) => scene.kubelet.lastStart(pod)?.env.value).join(' ');
    };
    expect(await scene.commit(config('two'), ...apps)).toMatchObject({ status: 'True' });
    expect(await running()).toBe(all('two'));
    expect(await scene.commit(config('bad'), ...apps)).toMatchObject({
      status: 'False',
      message: expect.stringContaining('stalled'),
    });
    await scene.until(all('two'));
    expect(await scene.sync()).toMatchObject({ status: 'False' });
    expect(await scene.commit(config('three'), ...apps)).toMatchObject({ status: 'True' });
    expect(await running()).toBe(all('three'));
  }

  test.concurrent.each(KINDS)('as in the guide, Ready tells the truth for a %s', (kind) =>
    expectTrueReadiness([guarded(kind, 'web')]),
  );

  test('and in waves', async () => {
    await serveProtected(cluster, { maxConcurrentRollouts: 1 });
    await expectTrueReadiness([web, guarded('Deployment', 'worker')]);
  });

  test('without the flag, Ready comes before the roll', async () => {
    await serveProtected(cluster, { settle: '1m' });
    const scene = await open([web]);
    expect(await scene.commit(config('two'), web)).toMatchObject({ status: 'True' });
    expect(await scene.values()).toBe('one one');
  });
});
