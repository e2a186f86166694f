// Input whose effect `plan` and `wait` can't read straight from the manifests.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { mustRun, waitFor } from '../../dev/cluster/process.js';
import { HOLD, ON_FAILURE } from '../../src/base/names.js';
import { sleep } from '../../src/support/time.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { custom, installCrd } from '../support/custom-kinds.js';
import { externalSecret, report, rotateAsInGuide, sealedSecret } from '../support/makers.js';
import { needs } from '../support/needs.js';
import { configMap, keyOf, reading, refusalOf, secret, workload } from '../support/objects.js';
import { config, pinned } from '../support/pinned.js';
import { pipelineKubeconfig } from '../support/pipeline.js';

needs(
  'control-plane',
  'helm3',
  'helm4',
)('no gate passes blind', () => {
  const cluster = useCluster();
  beforeAll(async () => {
    for (const kind of ['ExternalSecret', 'SealedSecret', 'Server'])
      await installCrd(cluster.plane, kind);
    await serveAsChart(cluster, {
      pinning: ['configmaps'],
      workloadKinds: ['example.com/v1/servers'],
    });
  });

  const deployment = (name, options?) => workload('Deployment', name, options);
  const needing = (name, key) => deployment(name, { env: [keyOf('secret/db', key)] });
  const textOf = (items) =>
    items.map((each) => (typeof each === 'string' ? each : JSON.stringify(each))).join('\n---\n');

  async function open(...objects) {
    const scene = await cluster.runningScene();
    await scene.deploy(...objects);
    const gate = (line, ...items) =>
      cluster.confighash([...line.split(' '), '-f-', '-n', scene.namespace], {
        input: textOf(items),
      });
    /** The answer in JSON, and a line for each workload. */
    async function plan(flags, ...items) {
      const { code, stdout, stderr } = await gate(`plan -ojson ${flags}`.trim(), ...items);
      if (code === 2) throw new Error(stderr);
      const answer = JSON.parse(stdout);
      const lineOf = ({ name, effect, uncertain, sources, missing }) =>
        `${name} ${effect}${uncertain ? '?' : ''} ${(missing ?? sources).flatMap(({ keys }) => keys)}`.trim();
      return { ...answer, code, lines: answer.items.map(lineOf) };
    }
    return { scene, gate, plan };
  }

  const MAKERS = { ExternalSecret: externalSecret, SealedSecret: sealedSecret };

  test.concurrent.each(Object.keys(MAKERS))(
    'wait waits for a changed %s, and then for its readers',
    async (kind) => {
      const [maker, web] = [
        (value) => MAKERS[kind]('db', { value }),
        deployment('web', reading('secret/db')),
      ];
      const { scene, gate } = await open(maker('one'), secret('db', { value: 'one' }), web);
      const name = `${kind.toLowerCase()}/db`;
      await report(scene, maker(), 'synced');
      await scene.put(maker('two'));
      expect(await gate('wait --timeout=0s', maker('two'), web)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(`timed out\n  ${name}: not synced\n`),
      });
      await report(scene, maker(), 'failed');
      const failed = await scene.run(`wait ${name} --timeout=0s -ojson`);
      expect([failed.code, JSON.parse(failed.stdout).makers]).toMatchObject([
        1,
        [
          {
            kind,
            synced: false,
            reason: expect.any(String),
            source: { kind: 'secret', name: 'db' },
          },
        ],
      ]);
      expect(failed.stderr).toContain(`describe ${name}`);

      const waiting = gate('wait', maker('two'));
      await scene.put(secret('db', { value: 'two' }));
      await report(scene, maker(), 'synced');
      expect([(await waiting).code, await scene.values()]).toEqual([0, 'two']);
    },
  );

  test.concurrent.each(['v2', 'v2.10 "final"='])(
    "the guide's rotation passes only once %s has arrived",
    async (version) => {
      const maker = externalSecret('credentials', { value: 'a', version: 'b' });
      const made = (value, version) => secret('credentials', { value, version });
      const { scene } = await open(
        maker,
        made('one', 'v1'),
        deployment('web', reading('secret/credentials')),
      );
      async function rotate(fetched) {
        const askedAt = async () => (await scene.get(maker)).metadata.annotations?.['force-sync'];
        await scene.annotate(maker, { 'force-sync': null });
        const result = rotateAsInGuide(scene, version);
        await waitFor('the request', askedAt);
        await scene.put(fetched);
        await report(scene, maker, 'synced');
        const { code, stdout } = await result;
        return [code, stdout.includes('revoke'), await scene.values()];
      }
      expect(await rotate(made('one', 'v1'))).toEqual([1, false, 'one']);
      await sleep(1000);
      expect(await rotate(made('two', version))).toEqual([0, true, 'two']);
    },
  );

  test.concurrent(
    'wait names a maker that it may not read, and what else it passes over',
    async () => {
      const [maker, web] = [
        sealedSecret('db', { value: 'x' }),
        deployment('web', reading('secret/db')),
      ];
      const { scene, gate } = await open(maker, secret('db', { value: 'one' }), web);
      const as = `--kubeconfig=${await pipelineKubeconfig(scene)}`;
      const other = (apiVersion, kind) => ({ apiVersion, kind, metadata: { name: 'x' } });
      const others = [
        other('v1', 'Service'),
        other('v1', 'Pod'),
        other('helm.toolkit.fluxcd.io/v2', 'HelmRelease'),
      ];
      expect(await gate(`wait ${as}`, maker, web, ...others)).toMatchObject({
        code: 0,
        stderr: expect.stringMatching(
          /^note: not judged.*: pod\/x; helmrelease\/x\nnote: sealedsecret\/db .*may not be read.*\n$/,
        ),
      });
      expect(await scene.run('wait sealedsecret/db', as)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('cannot tell'),
      });
    },
  );

  test.concurrent.each(Object.keys(MAKERS))(
    'plan follows a changed %s to its readers, with or without a right to Secrets',
    async (kind) => {
      const maker = (keys) => MAKERS[kind]('db', keys);
      const [user, password] = ['user', 'password'].map((key) => needing(key, key));
      const { scene, gate, plan } = await open(
        maker({ user: 'a', password: 'a' }),
        secret('db', { user: 'planted', password: 'planted' }),
        deployment('all', reading('secret/db')),
        password,
        user,
      );
      const resources = `deploy,sts,ds,cronjobs,jobs,${kind.toLowerCase()}s`;
      await scene.kubectl(['create', 'role', 'plan', '--verb=get,list', `--resource=${resources}`]);
      await scene.kubectl(['create', 'rolebinding', 'plan', '--role=plan', '--user=team']);
      await waitFor('the Role', () =>
        scene.kubectl(['auth', 'can-i', 'list', 'jobs', '--as=team']),
      );

      for (const as of ['--field-manager=test', '--field-manager=test --as=team']) {
        expect((await plan(as, maker({ user: 'a', password: 'a' }), user)).lines).toEqual([]);
        expect(
          await plan(`${as} --fail-on=roll`, maker({ user: 'a', password: 'b' })),
        ).toMatchObject({
          code: 1,
          lines: ['all roll? password', 'password roll? password'],
        });
        expect(
          await plan(`${as} --fail-on=missing`, maker({ user: 'a', pasword: 'a' })),
        ).toMatchObject({
          code: 1,
          lines: ['all roll? password,pasword', 'password missing password'],
        });
      }
      expect(
        (await gate('plan --field-manager=test', maker({ user: 'b', password: 'a' }))).stdout,
      ).toMatch(
        new RegExp(
          `only if ${kind.toLowerCase()}/db gives it new values\n\n2 workloads may roll \\(2 pods\\).\n$`,
        ),
      );
    },
  );

  test.concurrent(
    'plan takes the Secret of a pruned or renamed maker as gone, and says what it must assume',
    async () => {
      const labels = { app: 'shop' };
      const maker = (spec?) => externalSecret('db', { value: 'a' }, spec, { labels });
      const { plan } = await open(maker(), secret('db', { value: 'one' }), needing('web', 'value'));
      const flags = '--field-manager=test';
      expect((await plan(flags, maker({ target: { name: 'other' } }))).lines).toEqual([
        'web missing value',
      ]);
      expect(
        (await plan(`${flags} --prune -l app=shop`, configMap('rest', {}, { labels }))).lines,
      ).toEqual(['web missing value']);
      expect(
        await plan(flags, maker({ data: [], dataFrom: [{ extract: { key: 'db' } }] })),
      ).toMatchObject({
        lines: ['web roll? value'],
        notes: [expect.stringContaining('does not name all its keys')],
      });
    },
  );

  test.concurrent.each(['helm3', 'helm4'])(
    'plan knows what %s does with hooks, and with a template that is deleted',
    async (tool) => {
      const { scene, plan } = await open();
      const { plane } = cluster;
      const chart = join(plane.folder, `chart-${tool}`);
      mkdirSync(join(chart, 'templates'), { recursive: true });
      plane.write(`chart-${tool}/Chart.yaml`, 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
      const helm = async (...args) =>
        (await mustRun(toolBinary(tool), ['-n', scene.namespace, ...args], { env: plane.env }))
          .stdout;
      const render = (...objects) => {
        plane.write(`chart-${tool}/templates/all.yaml`, textOf(objects));
        return helm('template', 'r', chart);
      };
      const hook = (name, value, events) =>
        configMap(name, { value }, { annotations: { 'helm.sh/hook': events } });
      const hooks = (value) => [
        hook('app', value, 'pre-install,pre-upgrade'),
        hook('once', value, 'pre-install'),
        hook('check', value, 'test'),
      ];
      const kept = configMap('kept', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } });
      const web = deployment(
        'web',
        reading('configmap/once', 'configmap/app', 'configmap/plain', 'configmap/kept'),
      );
      const rest = [web, kept, configMap('plain', {})];

      expect(await plan('--helm-release=r', await render(...hooks('one'), ...rest))).toMatchObject({
        lines: ['web create'],
        notes: [
          "Helm's hooks are left out: configmap/check",
          expect.stringContaining('no object belongs to a Helm release r'),
        ],
      });
      await helm('install', 'r', chart);
      expect(await plan('--helm-release=r', await render(...hooks('one'), ...rest))).toMatchObject({
        lines: [],
        pruned: [],
      });
      expect(
        (await plan('--helm-release=r', await render(...hooks('two'), ...rest))).items,
      ).toMatchObject([{ effect: 'roll', sources: [{ name: 'app' }] }]);
      await helm('upgrade', 'r', chart);
      await scene.until('two', 'web');
      expect(await scene.rolls([web])).toEqual([1]);

      expect(
        await plan('--helm-release=r --fail-on=missing', await render(...hooks('two'), web)),
      ).toMatchObject({
        code: 1,
        items: [{ effect: 'missing', missing: [{ name: 'plain' }] }],
        pruned: [{ kind: 'ConfigMap', name: 'plain' }],
      });
      await helm('upgrade', 'r', chart);
      const names = (await scene.list('v1', 'configmaps')).map(({ metadata }) => metadata.name);
      expect(names.filter((name) => !name.startsWith('kube-'))).toEqual(['app', 'kept', 'once']);
    },
  );

  test.concurrent.each(['data', 'stringData'])(
    "the keys of a Secret's %s are compared when SOPS has encrypted the values",
    async (field) => {
      const ENCRYPTED = 'ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]';
      const db = (values, rest = {}) => ({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'db' },
        [field]: values,
        ...rest,
      });
      const inGit = (...keys) =>
        db(Object.fromEntries(keys.map((key) => [key, ENCRYPTED])), { sops: { mac: ENCRYPTED } });
      const { scene, gate, plan } = await open();
      await scene.kubectl(
        ['apply', '-f-'],
        db({ user: 'dXNlcg==', password: 'b25l' }),
        needing('web', 'password'),
      );

      const notes = [expect.stringContaining('encrypted by SOPS')];
      expect(await plan('', inGit('user', 'password'))).toMatchObject({ lines: [], notes });
      expect(await gate('diff', inGit('user', 'password'))).toMatchObject({
        code: 0,
        stderr: notes[0],
      });
      expect(await gate('diff', inGit('user', 'password', 'new'))).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('data.new'),
      });
      // An apply never removes a key that came from stringData.
      expect((await plan('', inGit('user'))).lines).toEqual(
        field === 'data' ? ['web missing password'] : [],
      );

      const whole = { apiVersion: ENCRYPTED, kind: ENCRYPTED, metadata: { name: ENCRYPTED } };
      const cause = expect.stringContaining('SOPS has encrypted its kind or name');
      expect([await gate('plan', whole), await gate('diff', whole)]).toMatchObject([
        { code: 0, stderr: cause },
        { code: 2, stderr: cause },
      ]);
    },
  );

  test.concurrent('plan says that a new image takes refused or held config along', async () => {
    const web = (image) =>
      pinned('Deployment', 'web', { image, annotations: { [ON_FAILURE]: 'rollback' } });
    const held = (image) =>
      pinned('Deployment', 'held', { image, annotations: { [HOLD]: 'true' } });
    const { scene, plan } = await open(config('one'), web('app:1'), held('app:1'));
    await scene.put(config('bad'));
    await waitFor('the rollback', async () => refusalOf(await scene.get(web())), 90_000);

    const flags = '--field-manager=test --fail-on=refused';
    for (const unchanged of [[], [config('bad')]])
      expect(await plan(flags, ...unchanged, web('app:2'), held('app:2'))).toMatchObject({
        code: 1,
        items: [
          { cause: 'both', takesAlong: [{ name: 'app', state: 'deferred' }] },
          {
            effect: 'roll',
            reason: 'it takes along configmap/app, which was refused after a rollback',
          },
        ],
      });
    const fixed = await plan(flags, config('two'), web('app:2'));
    expect([fixed.code, fixed.items.flatMap(({ takesAlong = [] }) => takesAlong)]).toEqual([0, []]);
  });

  test.concurrent('plan names a new key that nothing reads, in a comment too', async () => {
    const { gate, plan } = await open(secret('db', { user: 'u' }), needing('web', 'user'));
    const more = secret('db', { user: 'u', tokn: 'planted' });
    expect((await gate('plan -o markdown', more)).stdout).toMatch(
      /- `no workload reads the new key tokn of secret\/db/,
    );
    for (const reader of [needing('web', 'tokn'), deployment('new', reading('secret/db'))])
      expect((await plan('', more, reader)).notes).toEqual([]);
  });

  test.concurrent('wait cannot tell for a custom kind whose pods have other owners', async () => {
    const server = custom('Server', 'web', reading('configmap/app'));
    const { scene, gate } = await open(config('one'));
    const { apiVersion, kind, metadata } = await scene.put(server);
    const ownerReferences = [
      { apiVersion, kind, name: 'web', uid: metadata.uid, controller: true },
    ];
    await scene.deploy(
      deployment('web-1', { ...reading('configmap/app'), metadata: { ownerReferences } }),
    );
    await scene.put(config('two'));
    expect(await gate('wait', server)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/cannot tell\n {2}server\/web: it owns no pod\n.*by name/),
    });
    const codeOf = async (line) => (await scene.run(`wait ${line} --timeout=0s`)).code;
    expect([await codeOf('cm/app --watched-only'), await codeOf('cm/app')]).toEqual([2, 1]);

    const idle = await scene.patch(server, { spec: { replicas: 0 } });
    const status = {
      observedGeneration: idle.metadata.generation,
      replicas: 0,
      updatedReplicas: 0,
    };
    await scene.patch(server, { status }, '/status');
    expect(await codeOf('server/web')).toBe(0);
  });
});
