import { beforeAll, describe, expect, test } from '@jest/globals';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { allOf, configMap, keyOf, reading, secret, workload } from '../support/objects.js';

needs('control-plane')('status, why and plan', () => {
  const cluster = useCluster({ serve: [] });
  const deployment = (name, options) => workload('Deployment', name, options);
  const web = deployment('web', {
    env: [keyOf('secret/db', 'password')],
    envFrom: [allOf('configmap/app'), allOf('configmap/ca'), allOf('secret/optional', true)],
    annotations: { 'confighash.dev/ignore-sources': 'configmap/ca, configmap/app:nonce' },
  });
  const kubeconfigs = {};
  let scene;

  const run = (who, ...args) =>
    cluster.confighash([...args, '-n', scene.namespace, `--kubeconfig=${kubeconfigs[who]}`]);
  const plan = async (who, manifest, ...flags) => {
    const file = cluster.plane.write('plan.json', JSON.stringify(manifest));
    return run(who, 'plan', '-f', file, ...flags);
  };
  const effects = async (who, manifest) =>
    JSON.parse((await plan(who, manifest, '-ojson')).stdout).items.map(
      ({ name, effect, sources }) => `${name} ${effect} ${sources.flatMap(({ keys }) => keys)}`,
    );

  beforeAll(async () => {
    scene = await cluster.scene();
    await scene.kubectl(
      ['apply', '-f-'],
      configMap('app', { level: 'info', nonce: '1', old: '1' }),
      configMap('ca', {}),
    );
    await scene.patch(configMap('app'), { data: { injected: '1' } });
    await scene.put(
      secret('db', { password: '1', user: 'u' }),
      web,
      deployment('held', {
        ...reading('secret/db'),
        annotations: { 'confighash.dev/hold': 'true' },
      }),
      deployment('ignored', {
        ...reading('secret/db'),
        annotations: { 'confighash.dev/ignore': 'true' },
      }),
      workload('StatefulSet', 'needy', reading('secret/absent')),
      workload('DaemonSet', 'bare'),
    );
    await scene.settled();
    await scene.put(secret('db', { password: '2', user: 'u' }));
    await scene.settled();
    await scene.kubectl(['create', 'serviceaccount', 'viewer']);
    await scene.kubectl([
      'create',
      'rolebinding',
      'viewer',
      '--clusterrole=view',
      `--serviceaccount=${scene.namespace}:viewer`,
    ]);
    kubeconfigs.admin = cluster.plane.kubeconfig;
    kubeconfigs.viewer = cluster.plane.writeKubeconfig(
      'viewer',
      await cluster.plane.tokenFor(scene.namespace, 'viewer'),
    );
  });

  describe.each(['admin', 'viewer'])('as %s', (who) => {
    test('status gives each state with its reason', async () => {
      const { stdout, stderr } = await run(who, 'status');
      const lines = stdout.replace(/(; | +)stale: .*/g, '').split('\n');
      const withoutPods = (line) => line.split(/ {2,}/).toSpliced(2, 3).join(' | ');
      expect(lines.map(withoutPods)).toEqual([
        'WORKLOAD | STATE | REASON',
        'deployment/held | waiting | confighash.dev/hold is set',
        'deployment/ignored | left-out | marked confighash.dev/ignore',
        'deployment/web | current',
        'statefulset/needy | missing | needs secret/absent',
        'daemonset/bare | left-out | it has no watched source',
        '',
      ]);
      expect(stderr.includes('going by the workloads')).toBe(who === 'viewer');
    });

    test('why names the sources, their keys, what is ignored and the last cause', async () => {
      const report = JSON.parse((await run(who, 'why', 'deploy/web', '-ojson')).stdout);
      expect(report.lastRoll).toMatchObject({
        cause: 'config',
        sources: ['secret/db'],
        message: 'Pod template updated because secret/db (password) changed',
      });
      expect(report.sources).toMatchObject([
        { name: 'app', state: 'current', keys: ['*'], ignoredKeys: ['nonce'] },
        { name: 'ca', state: 'ignored', reason: 'listed in confighash.dev/ignore-sources' },
        { name: 'db', state: 'current', keys: ['password'] },
        { name: 'optional', state: who === 'admin' ? 'absent' : 'current' },
      ]);
      expect((await run(who, 'why', 'deployments.apps', 'held')).stdout).toMatch(
        /secret\/db +changed +\*/,
      );
    });

    test("plan sees changed and removed keys, and leaves other writers' keys alone", async () => {
      expect(await effects(who, configMap('app', { level: 'info', nonce: '2', old: '1' }))).toEqual(
        [],
      );
      expect(await effects(who, configMap('app', { level: 'debug', nonce: '1' }))).toEqual([
        'web roll level,old',
      ]);
    });
  });

  test('plan tells a roll from a wait and from a revert, and writes nothing', async () => {
    const before = cluster.plane.requests().length;
    expect(await effects('admin', secret('db', { password: '3' }))).toEqual([
      'held wait password',
      'web roll password',
    ]);
    expect(await effects('admin', secret('db', { password: '1' }))).toEqual([
      'held cancel password',
      'web roll password',
    ]);
    expect(await effects('admin', secret('optional', {}))).toEqual(['web roll ']);
    expect(await effects('admin', secret('absent', { k: '1' }))).toEqual([]);
    const { stdout } = await plan('admin', {
      ...secret('db', {}),
      stringData: { password: 'planted' },
    });
    expect(stdout).toMatch(/deployment\/web +roll +1 +secret\/db \(password\)\n/);
    expect(stdout).not.toContain('planted');
    const ours = cluster.plane
      .requests()
      .slice(before)
      .filter(
        ({ user, userAgent }) => user.username === 'admin' && userAgent.startsWith('confighash'),
      );
    expect(new Set(ours.map(({ verb }) => verb))).toEqual(new Set(['get', 'list']));
  });

  test('bad input gets one line that names the cause', async () => {
    const results = [
      await run('admin', 'why', 'pod/web'),
      await run('admin', 'why', 'deploy/nope'),
      await plan('admin', web, '--prune'),
      await plan('admin', configMap('app', { port: 80 })),
      await plan('admin', { ...secret('db', {}), data: { password: 'not base64!' } }),
      await plan('admin', configMap('app', {}, { namespace: 'other' })),
    ];
    expect(results.map(({ code, stderr }) => `${code} ${stderr.trim()}`)).toEqual(
      [
        /is not KIND\/NAME/,
        /no Deployment nope/,
        /--prune needs -l/,
        /plan.json.*data.port of configmap\/app is not a string/,
        /data.password of secret\/db is not base64$/,
        /but -n says/,
      ].map((pattern) => expect.stringMatching(new RegExp(`^2 error: .*${pattern.source}`))),
    );
  });

  test('status -A covers other namespaces, and shows a change that no controller has acted on', async () => {
    const other = await cluster.scene({ enabled: false });
    await other.put(deployment('outside', reading('secret/db')));
    await cluster.replica.daemon.stop();
    await scene.patch(configMap('app'), { data: { level: 'debug' } });
    const { items } = JSON.parse((await run('admin', 'status', '-A', '-ojson')).stdout);
    expect(items.filter(({ name }) => ['web', 'outside'].includes(name))).toMatchObject([
      { namespace: scene.namespace, state: 'pending', reason: 'configmap/app changed' },
      {
        namespace: other.namespace,
        state: 'left-out',
        reason: expect.stringContaining('not labelled'),
      },
    ]);
  });
});
