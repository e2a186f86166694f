import { mkdirSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { mustRun, waitFor } from '../../dev/cluster/process.js';
import { HOLD, IGNORE } from '../../src/base/names.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, keyOf, reading, secret, workload } from '../support/objects.js';
import { startWebhook } from '../support/policy.js';

needs(
  'control-plane',
  'helm3',
  'helm4',
  'kustomize',
)('as a gate', () => {
  const cluster = useCluster({ serve: [] });
  const deployment = (name, options?) => workload('Deployment', name, options);
  const MODES = [['--server-side=false'], ['--server-side']];

  async function open(...objects) {
    const scene = await cluster.scene();
    if (objects.length > 0) await scene.kubectl(['apply', '-f-'], ...objects);
    const run = (line, ...items) =>
      cluster.confighash([...line.split(' '), '-f-', '-n', scene.namespace], {
        input: items
          .map((each) => (typeof each === 'string' ? each : JSON.stringify(each)))
          .join('\n---\n'),
      });
    const items = async (line, ...input) =>
      JSON.parse((await run(`${line} -ojson`, ...input)).stdout).items;
    return Object.assign(scene, {
      run,
      items,
      effects: async (flags, ...input) =>
        (await items(`plan${flags}`, ...input)).map(({ name, effect, cause, pods }) =>
          [name, effect, cause, pods].filter(Boolean).join(' '),
        ),
      states: async (flags, ...input) =>
        (await items(`diff${flags}`, ...input)).map(({ state }) => state).join(' '),
    });
  }

  describe('diff', () => {
    test.each(['helm3', 'helm4'])(
      'finds a fresh %s release synced, but not a removed label or an edit (1)',
      async (tool) => {
        const [{ plane }, scene] = [cluster, await open()];
        const chart = join(plane.folder, 'chart');
        const hook = configMap('hook', {}, { annotations: { 'helm.sh/hook': 'test' } });
        const writeChart = (labels) =>
          plane.write(
            'chart/templates/all.yaml',
            [
              configMap('app', { a: '1' }, { labels }),
              deployment('web', reading('configmap/app')),
              hook,
            ]
              .map((each) => JSON.stringify(each))
              .join('\n---\n'),
          );
        mkdirSync(join(chart, 'templates'), { recursive: true });
        plane.write('chart/Chart.yaml', 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
        const helm = async (...args) =>
          (await mustRun(toolBinary(tool), ['-n', scene.namespace, ...args], { env: plane.env }))
            .stdout;
        writeChart({ tier: 'web' });
        await helm('install', 'r', chart);
        const [manifest, template] = [
          await helm('get', 'manifest', 'r'),
          await helm('template', 'r', chart),
        ];
        for (const text of [manifest, template])
          expect(await scene.states(' --field-manager helm', text)).toBe('synced synced');
        expect(await scene.effects(' --field-manager helm', template)).toEqual([]);

        writeChart({});
        await scene.kubectl(['set', 'image', 'deploy/web', 'app=app:2']);
        expect(
          await scene.states(' --field-manager helm', await helm('template', 'r', chart)),
        ).toBe('outdated drifted');
      },
    );

    test("passes over Flux's and Argo CD's marks", async () => {
      const scene = await open();
      const metadata = {
        labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' },
        annotations: { 'argocd.argoproj.io/tracking-id': 'apps:/ConfigMap' },
      };
      await scene.put(configMap('app', { a: '1' }, metadata));
      expect(await scene.states(' --field-manager test', configMap('app', { a: '1' }))).toBe(
        'synced',
      );
    });

    describe.each(MODES)('after kubectl apply %s', (mode) => {
      const apply = (scene, ...objects) =>
        scene.kubectl(['apply', mode, '--validate=false', '-f-'], ...objects);
      const withPod = (fields) => {
        const object = deployment('web');
        Object.assign(object.spec.template.spec, fields);
        return object;
      };

      test('a value that the server overrules is synced (4)', async () => {
        const [both, alone] = [await open(), await open()];
        await apply(both, withPod({ serviceAccount: 'old', serviceAccountName: 'new' }));
        expect(
          await both.states('', withPod({ serviceAccount: 'old', serviceAccountName: 'new' })),
        ).toBe('synced');
        for (const serviceAccount of ['old', 'new'])
          await apply(alone, withPod({ serviceAccount }));
        expect(await alone.run('diff', withPod({ serviceAccount: 'new' }))).toMatchObject({
          code: 0,
          stderr: expect.stringContaining('spec.template.spec.serviceAccount has no effect'),
        });
        for (const scene of [both, alone])
          await scene.kubectl(['set', 'serviceaccount', 'deploy/web', 'other']);
        expect([
          await both.states('', withPod({ serviceAccount: 'old', serviceAccountName: 'new' })),
          await alone.states('', withPod({ serviceAccount: 'new' })),
        ]).not.toContain('synced');
      });

      test('a field that the server drops is synced, unlike one deleted by hand or newly set (5)', async () => {
        const scene = await open();
        const driver = {
          apiVersion: 'storage.k8s.io/v1',
          kind: 'CSIDriver',
          metadata: { name: scene.namespace },
          spec: { nodeAllocatableUpdatePeriodSeconds: 60 },
        };
        const gated = withPod({ hostnameOverride: 'web', priority: null, hostNetwork: false });
        await apply(scene, driver, gated, configMap('app', { a: '1', b: '2' }));
        expect(await scene.states('', driver, gated)).toBe('synced synced');
        await scene.patch(configMap('app'), { data: { b: null } });
        const changed = [
          configMap('app', { a: '1', b: '2' }),
          withPod({ priority: 1 }),
          withPod({ hostNetwork: true }),
        ];
        expect(await scene.states('', ...changed)).not.toContain('synced');
      });

      test('nulls in maps are synced (6)', async () => {
        const scene = await open();
        const nulls = configMap('app', { a: '1', b: null }, { labels: { tier: null } });
        await apply(scene, nulls, deployment('web', reading('configmap/app')));
        expect([await scene.states('', nulls), await scene.effects('', nulls)]).toEqual([
          'synced',
          [],
        ]);
      });

      test('a key that stringData left behind is synced, with a warning (7)', async () => {
        const scene = await open();
        const db = (stringData) => ({ ...secret('db', {}), data: undefined, stringData });
        for (const each of [db({ a: '1', retired: 'planted' }), db({ a: '1' })])
          await apply(scene, each);
        await scene.patch(db(), { stringData: { others: 'planted' } });
        const { code, stderr } = await scene.run('diff', db({ a: '1' }));
        expect([code, stderr]).toEqual([
          0,
          expect.stringMatching(/^warning: Secret db: the key retired is still live[^\n]*\n$/),
        ]);
      });
    });

    test('a value that a webhook rewrites is synced while the manifest is unchanged, unlike one that is replaced by hand', async () => {
      const path = '/spec/template/spec/containers/0/image';
      const stop = await startWebhook(
        cluster.plane,
        { name: 'mirror', label: 'mirror' },
        ({ spec }) =>
          spec.template.spec.containers[0].image === 'app:1'
            ? [{ op: 'add', path, value: 'mirror/app:1' }]
            : [],
      );
      const scene = await open();
      await scene.patchNamespace({ labels: { mirror: 'true' } });
      await waitFor('the webhook', async () =>
        (
          await scene.kubectl(['create', '--dry-run=server', '-ojson', '-f-'], deployment('web'))
        ).stdout.includes('mirror/'),
      );
      await scene.kubectl(['apply', '-f-'], deployment('web'));
      expect([
        await scene.states('', deployment('web')),
        await scene.states('', deployment('web', { image: 'app:2' })),
      ]).toEqual(['synced', 'outdated']);
      await scene.revisions([deployment('web')]);
      const live = await scene.get(deployment('web'));
      live.spec.template.spec.containers[0].image = 'app:3';
      await scene.kubectl(['replace', '-f-'], {
        ...live,
        metadata: { ...live.metadata, resourceVersion: undefined, managedFields: undefined },
      });
      expect(await scene.states('', deployment('web'))).not.toBe('synced');
      stop();
    });

    test('--prune lists what was applied and is gone from the manifests, and not what controllers made', async () => {
      const labels = { kind: 'Deployment' };
      const [web, old] = [
        deployment('web', { metadata: { labels } }),
        configMap('old', {}, { labels }),
      ];
      const role = {
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'ClusterRole',
        metadata: { name: 'left-over', labels },
      };
      const scene = await open(web, old, role, configMap('unlabelled', {}));
      await scene.put(configMap('others', {}, { labels }));
      await scene.revisions([web]);
      expect(await scene.run('diff --prune -l kind=Deployment -o name', web)).toEqual({
        code: 1,
        stdout: 'configmap/old\nclusterrole/left-over\n',
        stderr: '',
      });
      expect(await scene.states(' --prune -l kind=Deployment', web, old, role)).toBe(
        'synced synced synced',
      );
      expect(await scene.run('diff --prune -l kind=Typo', web)).toMatchObject({ code: 2 });
      await scene.kubectl(['delete', 'clusterrole', 'left-over']);
    });
  });

  describe('plan', () => {
    const cfg = (keys) =>
      secret('cfg', Object.fromEntries(keys.map((key) => [key, 'planted'])), {
        labels: { app: 'shop' },
      });
    const needy = (name, options?) =>
      deployment(name, { env: [keyOf('secret/cfg', 'token')], spec: { replicas: 3 }, ...options });

    test('keeps a key that only kubectl would remove (2)', async () => {
      const scene = await open(
        configMap('app', { a: '1', b: '2' }),
        deployment('web', reading('configmap/app')),
      );
      const less = configMap('app', { a: '1' });
      expect([
        await scene.effects(' --field-manager deployer', less),
        await scene.effects('', less),
      ]).toEqual([[], ['web roll config 1']]);
    });

    test('names the workloads and the key that a change would leave unable to start (3)', async () => {
      const scene = await open(
        cfg(['a', 'token']),
        needy('web'),
        needy('ignored', { annotations: { [IGNORE]: 'true' } }),
        deployment('all', reading('secret/cfg')),
      );
      const { code, stdout } = await scene.run('plan --fail-on missing', cfg(['a']));
      expect([code, stdout]).toEqual([
        1,
        expect.stringMatching(
          /deployment\/web +missing +3 +new pods could not start without secret\/cfg \(token\)/,
        ),
      ]);
      expect(stdout).toContain(
        '2 workloads could not start (6 pods). 1 workload would roll (1 pod).',
      );
      expect((await scene.items('plan', cfg(['a'])))[1]).toMatchObject({
        name: 'ignored',
        missing: [{ kind: 'secret', name: 'cfg', keys: ['token'] }],
      });
      const codes = ['missing', 'missing,roll'].map(
        async (gate) => (await scene.run(`plan --fail-on ${gate}`, cfg(['a', 'b', 'token']))).code,
      );
      expect(await Promise.all(codes)).toEqual([0, 1]);

      await scene.kubectl(['apply', '-f-'], cfg(['a']));
      expect(
        (await cluster.confighash(['status', 'deploy/web', '-n', scene.namespace])).stdout,
      ).toContain('needs secret/cfg (token)');
      expect(await scene.effects('', cfg(['a']))).toEqual([]);
    });

    test('takes a whole change: config, workloads, new objects and deletions', async () => {
      const metadata = { labels: { app: 'shop' } };
      const app = (name, options?) =>
        deployment(name, { ...reading('configmap/app'), metadata, ...options });
      const config = (a) => configMap('app', { a }, metadata);
      const { template } = app('cron').spec;
      const cron = {
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'cron', ...metadata },
        spec: {
          schedule: '0 0 29 2 *',
          jobTemplate: {
            spec: { template: { spec: { ...template.spec, restartPolicy: 'Never' } } },
          },
        },
      };
      const scene = await open(
        config('1'),
        cfg(['token']),
        app('both'),
        app('config'),
        app('gone'),
        app('held'),
        needy('moved', { metadata }),
        needy('outside'),
        cron,
      );
      const change = [
        config('2'),
        app('both', { image: 'app:2' }),
        app('config', { spec: { replicas: 4 } }),
        app('held', { annotations: { [HOLD]: 'true' } }),
        deployment('moved', { ...reading('secret/new'), metadata, spec: { replicas: 3 } }),
        secret('new', { token: 'planted' }, metadata),
        app('fresh'),
        app('typo', reading('secret/typo')),
        cron,
      ];
      expect(await scene.effects(' --prune -l app=shop', ...change)).toEqual([
        'both roll both 1',
        'config roll config 4',
        'gone delete 1',
        'held wait config 1',
        'moved roll template 3',
        'outside missing 3',
        'cron none',
        'fresh create 1',
        'typo missing 1',
      ]);
      const { stdout } = await scene.run('plan --prune -l app=shop -o markdown', ...change);
      expect(stdout).toContain(
        '| `deployment/both` | `roll` | `1` | `configmap/app (a), pod template (containers[name=app].image)` |',
      );
      expect(stdout).toContain('2 objects would be pruned.');
      expect(stdout).not.toMatch(/planted|app:2/);
    });

    test('a Secret that an operator or a Job will make is not missing', async () => {
      const scene = await open();
      const external = {
        apiVersion: 'external-secrets.io/v1',
        kind: 'ExternalSecret',
        metadata: { name: 'cfg' },
      };
      const effects = [
        await scene.effects('', needy('web')),
        await scene.effects('', needy('web'), external),
        await scene.effects(' --provided secret/cfg', needy('web')),
      ];
      expect(effects.flat()).toEqual(['web missing 3', 'web create 3', 'web create 3']);
    });

    test('-k builds with kubectl, or else with kustomize', async () => {
      const [{ plane }, scene] = [
        cluster,
        await open(configMap('app', { a: '1' }), deployment('web', reading('configmap/app'))),
      ];
      mkdirSync(join(plane.folder, '-overlay; x'));
      plane.write(
        '-overlay; x/kustomization.yaml',
        'configMapGenerator: [{name: app, literals: [a=2], options: {disableNameSuffixHash: true}}]\n',
      );
      const run = (command, ...folders) =>
        cluster.confighash([command, '-k', '-overlay; x', '-oname', '-n', scene.namespace], {
          cwd: plane.folder,
          env: { PATH: folders.join(delimiter) },
        });
      expect(await run('plan', dirname(plane.binaries.kubectl))).toEqual({
        code: 0,
        stdout: 'deployment/web\n',
        stderr: '',
      });
      expect(await run('diff', dirname(toolBinary('kustomize')))).toEqual({
        code: 1,
        stdout: 'configmap/app\n',
        stderr: '',
      });
      expect(await run('plan', plane.folder)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('needs kubectl or kustomize'),
      });
    });
  });
});
