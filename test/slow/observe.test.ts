import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, keyOf, mounting, recordOf, secret, workload } from '../support/objects.js';
import { countsIn, reportOf } from '../support/observer.js';
import { teamKubeconfig } from '../support/pipeline.js';
import { useReleases } from '../support/release.js';

needs('control-plane', 'helm3')('the chart with observe', () => {
  const cluster = useCluster({ own: true });
  const newRelease = useReleases(cluster);

  test('reports what Reloader did otherwise, writes nothing else, and then acts without a restart', async () => {
    const release = await newRelease();
    const scene = await cluster.runningScene({ enabled: false });
    const reader = (name) =>
      workload('Deployment', name, { env: [keyOf(`secret/${name}`, 'read')] });
    const [right, needless, missed] = ['right', 'needless', 'missed'].map(reader);
    const sidecar = workload('Deployment', 'sidecar', {
      ...mounting('configmap/rules'),
      image: 'configmap-reload:1',
    });
    const apps = [right, needless, missed, sidecar];
    const write = (name, values = {}) =>
      scene.put(secret(name, { read: '1', unread: '1', ...values }));
    for (const name of ['right', 'needless', 'missed']) await write(name);
    await scene.put(configMap('rules', { a: '1' }), ...apps);
    await scene.until('1', 'missed', ['read']);

    // It needs neither cert-manager nor a label.
    await release.apply({ observe: true, replicaCount: 1 });
    await release.pods.run();
    const isObserving = async () =>
      (await reportOf(cluster, scene, '--since=1s')).notObserved?.length === 0;
    await waitFor('the observer', isObserving);
    const reload = (name) =>
      scene.kubectl(['set', 'env', `deploy/${name}`, `STAKATER_DB_SECRET=${'f'.repeat(40)}`]);
    // Without a stamp, `wait` goes by the age of the pods.
    const wait = () => scene.run('wait deploy/missed --timeout=0s');
    expect(await wait()).toMatchObject({ code: 0 });
    await write('missed', { read: '2' });
    expect(await wait()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('stale: missed-'),
    });
    await write('right', { read: '2' });
    await reload('right');
    await write('needless', { unread: '2' });
    await reload('needless');

    const { stdout: doctor, code } = await cluster.confighash(['doctor']);
    expect([code, doctor]).toEqual([0, expect.stringContaining('it only observes')]);
    const why = await cluster.confighash(['why', 'deploy/right', '-n', scene.namespace]);
    expect(why.stdout).toContain('confighash only observes');
    const team = await reportOf(cluster, scene, `--kubeconfig=${await teamKubeconfig(scene)}`);
    expect([team.changes, team.notObserved, team.notes]).toEqual([
      3,
      undefined,
      [expect.stringContaining('cannot tell when')],
    ]);
    const account = `system:serviceaccount:${release.namespace}:confighash`;
    for (const namespace of [scene.namespace, release.namespace]) {
      const body = { spec: { namespace } };
      const { stdout } = await cluster.plane.kubectl(
        [
          'create',
          '--raw=/apis/authorization.k8s.io/v1/selfsubjectrulesreviews',
          '-f-',
          `--as=${account}`,
        ],
        {
          input: JSON.stringify({
            apiVersion: 'authorization.k8s.io/v1',
            kind: 'SelfSubjectRulesReview',
            ...body,
          }),
        },
      );
      const writable = JSON.parse(stdout)
        .status.resourceRules.filter(({ verbs }) =>
          verbs.some((verb) => !/^(get|list|watch)$/.test(verb)),
        )
        .flatMap(({ resources, resourceNames = [] }) =>
          resources.map((each) => [each, ...resourceNames].join('/')),
        )
        .filter((each) => !each.startsWith('selfsubject'));
      const own =
        namespace === release.namespace
          ? ['leases', 'leases/confighash', 'secrets/confighash-key']
          : [];
      expect(writable.sort()).toEqual(['configchanges', ...own]);
    }

    await waitFor('the miss', async () => (await reportOf(cluster, scene)).missed, 90_000);
    const report = await reportOf(cluster, scene);
    expect({ ...countsIn(report), changes: report.changes }).toEqual({
      changes: 3,
      wouldRoll: 2,
      restartedByOthers: 2,
      needless: 1,
      missed: 1,
    });
    expect(report).toMatchObject({
      items: [
        { type: 'missed', workload: 'deployment/missed', source: 'secret/missed', keys: ['read'] },
        { type: 'needless', workload: 'deployment/needless', source: 'secret/needless', keys: [] },
      ],
      care: [{ workload: 'deployment/sidecar', reason: 'sidecar', sources: ['configmap/rules'] }],
      notObserved: [{ from: report.since }],
    });
    const { stdout: markdown } = await cluster.confighash(['report', '-A', '-omarkdown']);
    expect(markdown).toContain('- Needless restarts, which it would have saved: 1.');
    expect(markdown).toContain(`| \`${scene.namespace}\` | \`deployment/missed\` | \`missed\` |`);
    expect((await scene.kubectl(['get', 'configchanges', '-ojson'])).stdout).not.toMatch(
      /unread|f{40}/,
    );
    const requests = cluster.plane.requests().filter(({ user }) => user.username === account);
    const written = requests.filter(({ verb }) => !/^(get|list|watch)$/.test(verb));
    expect(new Set(written.map(({ objectRef }) => objectRef.resource))).toEqual(
      new Set(['selfsubjectaccessreviews', 'secrets', 'leases', 'configchanges']),
    );
    for (const { daemon } of release.pods.running) expect(daemon.output()).not.toMatch(/forbidden/);

    await release.install({ tls: { mode: 'selfManaged' }, changes: true, replicaCount: 1 });
    await scene.enable();
    await release.reachable(scene);
    for (const app of apps) await waitFor('its record', async () => recordOf(await scene.get(app)));
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([1, 1, 0, 0]);
    expect(countsIn(await reportOf(cluster, scene))).toEqual(countsIn(report));
  });
});
