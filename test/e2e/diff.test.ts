import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { withValue } from '../../src/base/json.js';
import { formatReport } from '../../src/cli/diff.js';
import { manifestHash } from '../../src/drift/manifest-hash.js';
import { WIDGET_CRD } from '../drift/templates.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { base64, configMap, secret, workload } from '../support/objects.js';

const APP = 'spec.template.spec.containers[name=app]';
const CPU = `${APP}.resources.requests.cpu`;
const SIDECAR = { name: 'proxy', image: 'proxy:1', resources: { limits: { cpu: '1' } } };
const SYNCED = ['synced'];

const stamped = (object) =>
  withValue(
    object,
    ['metadata', 'annotations', 'confighash.dev/manifest-hash'],
    manifestHash(object),
  );

function app(name, container = {}, pod = {}, options = {}) {
  const object = workload('Deployment', name, options);
  Object.assign(object.spec.template.spec, pod);
  Object.assign(object.spec.template.spec.containers[0], container);
  return object;
}

const cpu = (value) => ({ resources: { requests: { cpu: value } } });
const named = (...names) => names.map((name) => ({ name, image: 'a:1' }));
const stringSecret = (name, a) => ({ ...secret(name, {}), stringData: { a } });
const widget = (name, spec) => ({
  apiVersion: 'example.test/v1',
  kind: 'Widget',
  metadata: { name },
  spec,
});

function withClaim(name, spec = {}) {
  const claim = {
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1024Mi' } },
    ...spec,
  };
  return workload('StatefulSet', name, {
    spec: { volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }] },
  });
}

const ingress = (name) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: { name, annotations: null, creationTimestamp: null },
  spec: {
    rules: [
      {
        http: {
          paths: [
            {
              path: '',
              pathType: 'ImplementationSpecific',
              backend: { service: { name: 'a', port: { number: 80 } } },
            },
          ],
        },
      },
    ],
  },
});

const inContainers = (...containers) => ({ spec: { template: { spec: { containers } } } });
const byVpa = ['vpa', inContainers({ name: 'app', ...cpu('100m') })];

/** What is applied, a patch by another manager, the manifest now if it differs, and the verdict. */
const CASES = [
  {
    applied: app('defaults', { ports: [{ containerPort: 80 }] }),
    patch: ['mesh', { metadata: { labels: { a: 'b' } }, ...inContainers(SIDECAR) }],
    verdict: SYNCED,
  },
  { now: app('absent'), verdict: ['missing'] },
  {
    applied: app('annotation', {}, {}, { annotations: { 'a.dev/b': '<c>' } }),
    now: app('annotation'),
    verdict: ['outdated', 'metadata.annotations["a.dev/b"]'],
  },
  {
    applied: app('env', { env: [{ name: 'B' }] }),
    now: app('env'),
    verdict: ['outdated', `${APP}.env[name=B]`],
  },
  {
    applied: app('port', { ports: [{ containerPort: 80 }] }),
    now: app('port'),
    verdict: ['outdated', `${APP}.ports[containerPort=80,protocol=TCP]`],
  },
  {
    applied: app('container', {}, { containers: named('app', 'b') }),
    now: app('container', {}, { containers: named('app') }),
    verdict: ['outdated', 'spec.template.spec.containers[name=b]'],
  },
  {
    applied: app('escaped', {}, { imagePullSecrets: [{ name: 'a<b' }] }),
    now: app('escaped'),
    verdict: ['outdated', 'spec.template.spec.imagePullSecrets[name="a<b"]'],
  },
  {
    applied: app('value'),
    now: app('value', { image: 'app:2' }),
    verdict: ['outdated', `${APP}.image`],
  },
  {
    applied: app('edited'),
    patch: ['kubectl-edit', inContainers({ name: 'app', image: 'app:2' })],
    verdict: ['drifted', `${APP}.image`],
  },
  {
    applied: secret('same', { a: 'hunter2' }),
    now: stringSecret('same', 'hunter2'),
    verdict: SYNCED,
  },
  {
    applied: stringSecret('rotated', 'hunter2'),
    now: stringSecret('rotated', 'hunter3'),
    verdict: ['outdated', 'data.a'],
  },
  {
    applied: stringSecret('tampered', 'hunter2'),
    patch: ['vpa', { data: { a: base64('hunter3') } }],
    verdict: ['drifted', 'data.a'],
  },
  { applied: withClaim('claim'), verdict: SYNCED },
  {
    applied: withClaim('block', { volumeMode: 'Block' }),
    now: withClaim('block'),
    verdict: ['outdated', 'spec.volumeClaimTemplates[0].spec.volumeMode'],
  },
  { applied: ingress('path'), verdict: SYNCED },
  {
    applied: app('empty', { env: [{ name: 'A', value: '' }] }, {}, { annotations: {} }),
    verdict: SYNCED,
  },
  {
    applied: app('amounts', {
      resources: {
        limits: { cpu: '2000m', memory: '4096Mi', 'ephemeral-storage': '1e3' },
        requests: { cpu: 0.5 },
      },
    }),
    patch: ['mesh', inContainers(SIDECAR)],
    verdict: SYNCED,
  },
  {
    applied: configMap('text', { a: '1' }),
    now: configMap('text', { a: '1000m' }),
    verdict: ['outdated', 'data.a'],
  },
  {
    applied: app('args', { args: ['a', 'b'] }),
    now: app('args', { args: ['b', 'a'] }),
    verdict: ['outdated', `${APP}.args[0]`, `${APP}.args[1]`],
  },
  {
    applied: app('order', {}, { initContainers: named('a', 'b') }),
    now: app('order', {}, { initContainers: named('b', 'a') }),
    verdict: [expect.stringMatching(/outdated|drifted/), 'spec.template.spec.initContainers'],
  },
  { applied: app('resized', cpu('500m')), patch: byVpa, verdict: ['drifted', CPU] },
  {
    applied: app('raised', cpu('500m')),
    patch: byVpa,
    now: app('raised', cpu('600m')),
    verdict: [expect.stringMatching(/outdated|drifted/), CPU],
  },
  { applied: app('scaled'), patch: ['autoscaler', { spec: { replicas: 7 } }], verdict: SYNCED },
  {
    applied: widget('defaulted', { ports: [{ port: 1 }], steps: [{ run: 'a' }] }),
    verdict: SYNCED,
  },
];

const manifestNow = ({ applied, now }) => now ?? applied;
const byName = (rows, verdictOf) =>
  Object.fromEntries(
    rows.map((row) => [row.name ?? manifestNow(row).metadata.name, verdictOf(row)]),
  );

needs('control-plane')('diff', () => {
  const cluster = useCluster({ controllers: false });
  const diff = (objects, args = [], env = {}) =>
    cluster.confighash(['diff', '-f', '-', ...args], {
      input: objects.map((each) => JSON.stringify(each)).join('\n'),
      env,
    });
  const apply = (...objects) =>
    cluster.plane.kubectl(['apply', '--server-side', '-f', '-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
    });

  async function verdicts(objects, ...args) {
    const { stdout, stderr } = await diff(objects, ['-o', 'json', ...args]);
    expect(stdout + stderr).not.toMatch(/hunter|aHVudGVy/);
    return { stderr, ...byName(JSON.parse(stdout).items, ({ state, paths }) => [state, ...paths]) };
  }

  beforeAll(async () => {
    await apply(WIDGET_CRD);
    await cluster.plane.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
  });

  describe.each([
    ['server-side apply', ['apply', '--server-side'], []],
    [
      'server-side apply by another manager',
      ['apply', '--server-side', '--field-manager=ci'],
      ['--field-manager=ci'],
    ],
    ['client-side apply', ['apply'], []],
    ['create', ['create'], []],
  ])('after %s', (how, verb, flags) => {
    describe.each([
      ['stamped', stamped],
      ['unstamped', (object) => object],
    ])('of %s manifests', (_, prepare) => {
      const hasEvidence = prepare === stamped || how === 'client-side apply';
      let check;

      beforeAll(async () => {
        const scene = await cluster.scene({ enabled: false });
        await scene.kubectl(
          [...verb, '-f', '-'],
          ...CASES.flatMap(({ applied }) => (applied ? prepare(applied) : [])),
        );
        for (const { applied, patch: [fieldManager, body] = [] } of CASES) {
          const options = {
            query: { fieldManager },
            contentType: 'application/strategic-merge-patch+json',
            body,
          };
          if (body) await cluster.plane.client.request('PATCH', scene.path(applied), options);
        }
        check = (objects, ...args) => verdicts(objects, '-n', scene.namespace, ...flags, ...args);
      });

      test('each case has its verdict', async () => {
        const expected = { stderr: '', ...byName(CASES, ({ verdict }) => verdict) };
        const found = await check(CASES.map(manifestNow));
        expect(found).toEqual(expected);
        expect([found.order[0], found.raised[0]]).toEqual(
          Array(2).fill(hasEvidence ? 'outdated' : 'drifted'),
        );
        if (prepare === stamped)
          expect(await check(CASES.map(manifestNow).map(stamped))).toEqual(found);
      });

      test('--ignore-manager forgives only where the manifest is known to be unchanged', async () => {
        const found = await check(CASES.map(manifestNow), '--ignore-manager', 'other,vpa');
        expect(found).toMatchObject({
          resized: hasEvidence ? SYNCED : ['drifted', CPU],
          raised: [hasEvidence ? 'outdated' : 'drifted', CPU],
          edited: ['drifted', `${APP}.image`],
          // The hash says nothing of a Secret's values.
          tampered: how === 'client-side apply' ? SYNCED : ['drifted', 'data.a'],
        });
        expect(found.stderr.includes(`Deployment resized: vpa set ${CPU}, but nothing shows`)).toBe(
          !hasEvidence,
        );
      });

      if (prepare !== stamped) return;

      test("--trust-hash skips all but a Secret's values", async () => {
        expect(await check(CASES.map(manifestNow), '--trust-hash')).toMatchObject({
          edited: SYNCED,
          value: ['outdated', `${APP}.image`],
          rotated: ['outdated', 'data.a'],
        });
      });

      test('a manifest edited after stamping is not judged by its old hash', async () => {
        const { metadata } = stamped(app('raised', cpu('500m')));
        const edited = { ...app('raised', cpu('600m')), metadata };
        expect((await check([edited], '--trust-hash', '--ignore-manager=vpa')).raised).toEqual([
          'outdated',
          CPU,
        ]);
      });
    });
  });

  test('without the webhook, a new config stamp is outdated, even under --trust-hash', async () => {
    const withStamp = (value) =>
      stamped(
        app('offline', {}, {}, { templateAnnotations: { 'confighash.dev/config-hash': value } }),
      );
    await apply(withStamp('h1'));
    expect((await verdicts([app('offline')])).offline).toEqual(SYNCED);
    expect((await verdicts([withStamp('h2')], '--trust-hash')).offline).toEqual([
      'outdated',
      'spec.template.metadata.annotations["confighash.dev/config-hash"]',
    ]);
  });

  test('it needs only `get`, sends nothing else, and names a refusal', async () => {
    const { plane } = cluster;
    await apply(configMap('readable', { a: '1' }));
    await plane.kubectl(['create', 'serviceaccount', 'reader']);
    await plane.kubectl(['create', 'role', 'reader', '--verb=get', '--resource=configmaps']);
    await plane.kubectl([
      'create',
      'rolebinding',
      'reader',
      '--role=reader',
      '--serviceaccount=default:reader',
    ]);
    const as = [
      '--kubeconfig',
      plane.writeKubeconfig('reader', await plane.tokenFor('default', 'reader')),
      '--context',
      'reader',
    ];
    await waitFor(
      'the binding',
      async () => (await diff([configMap('readable', { a: '1' })], as)).code === 0,
    );
    expect(await diff([configMap('readable', { a: '2' }), configMap('new\x1b[2J')], as)).toEqual({
      code: 1,
      stdout:
        'outdated  ConfigMap default/readable\n            data.a\nmissing   ConfigMap default/new\\x1b[2J\n\n1 missing, 1 outdated\n',
      stderr: '',
    });
    expect(await diff([secret('s', {})], as)).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/document 1.*is forbidden/),
    });
    const requests = plane.requests().filter(({ user }) => user.username.endsWith(':reader'));
    expect([...new Set(requests.map(({ verb }) => verb))]).toEqual(['get']);

    const several = ['readable', 'second', 'third'].map((name) => configMap(name, { a: '1' }));
    expect((await diff(several, as)).stdout).toContain('1 synced, 2 missing');
  });

  test('gets each object by name, and lists nothing', async () => {
    const { plane } = cluster;
    const scene = await cluster.scene({ enabled: false });
    const names = [...'abcdefghijkl'];
    await scene.put(...names.map((name) => configMap(name, { a: '1' })));
    const before = plane.requests().length;
    const objects = [
      configMap('a', { a: '1' }),
      configMap('b', { a: '2' }),
      configMap('l', { a: '1' }),
      configMap('z'),
      ...['x', 'y', 'z'].map((name) => secret(name, {})),
    ];
    const { stdout } = await diff(objects, ['-n', scene.namespace, '-ojson']);
    expect(JSON.parse(stdout).items.map(({ state }) => state)).toEqual([
      ...['synced', 'drifted', 'synced'],
      ...Array(4).fill('missing'),
    ]);
    const reads = plane
      .requests()
      .slice(before)
      .filter(({ objectRef }) => /^(configmaps|secrets)$/.test(objectRef?.resource))
      .map(({ objectRef }) => `${objectRef.resource}/${objectRef.name ?? '*'}`);
    expect(reads.sort()).toEqual([
      ...['configmaps/a', 'configmaps/b', 'configmaps/l', 'configmaps/z'],
      ...['secrets/x', 'secrets/y', 'secrets/z'],
    ]);
  });

  test.each([
    ['an unknown kind', { ...configMap('a'), kind: 'Nope' }, [], /has no kind Nope in v1/],
    [
      'an unknown group',
      { ...configMap('a'), apiVersion: 'nope.test/v1' },
      [],
      /is its CRD installed/,
    ],
    [
      'a clash with -n',
      configMap('a', {}, { namespace: 'b' }),
      ['-n', 'c'],
      /namespace is b, but -n says c/,
    ],
    ['a name that is a path', configMap('../secrets/a'), [], /is not a valid name/],
    ['a generated name', configMap(undefined, {}, { generateName: 'a-' }), [], /generateName/],
  ])('%s is an error', async (_, object, args, cause) => {
    expect(await diff([object], args)).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(cause),
    });
  });

  test('a kind whose definition is in the input is missing, and follows that schema once it changes', async () => {
    const definition = (size) =>
      JSON.parse(
        JSON.stringify(WIDGET_CRD)
          .replaceAll('example.test', 'new.test')
          .replace('"default":1', `"default":${size}`),
      );
    const object = (spec) => ({ ...widget('w', spec), apiVersion: 'new.test/v1' });
    expect(await verdicts([definition(1), object({})])).toMatchObject({ w: ['missing'] });
    await apply(definition(1));
    await waitFor('the new kind', () => apply(object({ size: 2 })));
    expect((await verdicts([object({})])).w).toEqual(['outdated', 'spec.size']);
    await apply(definition(2));
    await waitFor(
      'the new default',
      async () => (await verdicts([object({})])).w[0] === 'synced',
      90_000,
    );
  });

  test('schemas are fetched once, and a damaged or unwritable cache changes nothing', async () => {
    const { plane } = cluster;
    const object = configMap('cached', { a: '1' });
    await apply(object);
    const folder = join(plane.folder, 'own-cache');
    const fetches = async (KUBECACHEDIR) => {
      const count = () =>
        plane.requests().filter(({ requestURI }) => requestURI === '/openapi/v3/api/v1').length;
      const before = count();
      expect(await diff([object], [], { KUBECACHEDIR })).toMatchObject({ code: 0, stderr: '' });
      return count() - before;
    };
    expect([await fetches(folder), await fetches(folder)]).toEqual([1, 0]);
    const cache = join(folder, 'confighash');
    for (const file of readdirSync(cache)) writeFileSync(join(cache, file), '{"vers');
    expect([await fetches(folder), await fetches(plane.kubeconfig)]).toEqual([1, 1]);
  });
});

test('on a terminal the state is coloured', () => {
  const item = { kind: 'Namespace', namespace: '', name: 'a', state: 'drifted', paths: [] };
  expect(formatReport([item], { hasColors: () => true })).toBe(
    '\x1b[31mdrifted\x1b[39m   Namespace a\n\n1 drifted\n',
  );
});
