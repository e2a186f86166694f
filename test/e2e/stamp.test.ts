import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { parseAllDocuments, stringify } from 'yaml';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { mustRun, run } from '../../dev/cluster/process.js';
import { CONFIGHASH, OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { manifestHash } from '../../src/drift/manifest-hash.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import {
  allOf,
  configMap,
  eachKind,
  keyOf,
  reading,
  secret,
  stampOf,
  workload,
} from '../support/objects.js';

const HASH = 'confighash.dev/manifest-hash';
const folder = mkdtempSync(join(tmpdir(), 'confighash-stamp-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

function write(name, content) {
  const file = join(folder, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}

const command = (args, input?) => run(process.execPath, [CONFIGHASH, 'stamp', ...args], { input });
const stamp = (input, ...args) => command(['-f', '-', ...args], input);
const yaml = (...objects) => objects.map((each) => stringify(each)).join('---\n');
const objectsIn = (text) =>
  parseAllDocuments(text, { merge: true }).flatMap((each) => each.toJS() ?? []);
const keyFile = write('key', randomBytes(32));
const app = workload('Deployment', 'web', reading('configmap/app'));

describe('stamp', () => {
  test.each(['\n', '\r\n'])(
    'adds its lines and leaves every other byte, with %j',
    async (newline) => {
      const lines = [
        '---',
        '# top',
        '---',
        'kind: ConfigMap  # kind',
        'apiVersion: v1',
        'metadata:',
        '    name: "a"',
      ];
      const rest = ['', '# data', "data: {mode: '0755'}", '...', ''];
      const input = [...lines, ...rest].join(newline);
      const added = [
        '    annotations:',
        `      ${HASH}: ${manifestHash(configMap('a', { mode: '0755' }))}`,
      ];
      const { stdout } = await stamp(`\ufeff${input}`);
      expect(stdout).toBe([...lines, ...added, ...rest].join(newline));
      expect((await stamp(stdout)).stdout).toBe(stdout);
    },
  );

  test.each([
    ['a flow map', 'metadata: {name: a}'],
    ['null annotations', 'metadata:\n  annotations: ~ # none\n  name: a'],
    ['empty annotations', 'metadata:\n  name: a\n  annotations:'],
    ['null in a flow map', 'metadata: {annotations: , name: a}'],
    ['an old hash', `metadata:\n  name: a\n  annotations:\n    ${HASH}: |\n      old\n    b: c`],
    ['an anchor that others use', 'metadata:\n  name: a\n  annotations: &x\n    b: c\ndata: *x'],
    ['an alias', 'data: &x {b: c}\nmetadata:\n  name: a\n  annotations: *x'],
    ['a merge', 'x: &x {annotations: {b: c}}\nmetadata:\n  <<: *x\n  name: a'],
    ['an anchor that is merged', 'metadata: &x\n  name: a\ndata:\n  <<: *x'],
  ])('changes no value around %s', async (_, text) => {
    const input = `apiVersion: v1\nkind: ConfigMap\n${text}`;
    const [before] = objectsIn(input);
    const annotations = { ...before.metadata.annotations, [HASH]: manifestHash(before) };
    const { stdout, stderr } = await stamp(input);
    expect(stderr).toBe('');
    expect(objectsIn(stdout)).toEqual([
      { ...before, metadata: { ...before.metadata, annotations } },
    ]);
  });

  test('JSON stays JSON, with big integers as written and a hash on each item of a List', async () => {
    const list = JSON.stringify(
      { apiVersion: 'v1', kind: 'List', items: [app, configMap('a')] },
      null,
      '\t',
    );
    const { stdout } = await stamp(list.replace('"spec": {', '"spec": {"big": 9007199254740993,'));
    expect(stdout).toContain('9007199254740993');
    const { items } = JSON.parse(stdout);
    expect(items.map(({ metadata }) => metadata.annotations[HASH])).toEqual(
      items.map(manifestHash),
    );
  });

  test('joins the files of a folder, and those below it with -R', async () => {
    write('many/a.json', JSON.stringify(configMap('a')));
    write('many/b.yml', yaml(configMap('b')).trimEnd());
    write('many/c/c.yaml', yaml(configMap('c')));
    write('many/notes.txt', 'not a manifest');
    const names = async (...flags) =>
      objectsIn((await command(['-f', join(folder, 'many'), ...flags])).stdout).map(
        ({ metadata }) => metadata.name,
      );
    expect(await names()).toEqual(['a', 'b']);
    expect(await names('-R')).toEqual(['a', 'b', 'c']);
  });

  test('--config-hash follows the config, is idempotent, and needs no key for ConfigMaps', async () => {
    const stamped = async (value) =>
      (
        await stamp(
          yaml(app, configMap('app', { value }), secret('unused', { a: value })),
          '--config-hash',
        )
      ).stdout;
    const [one, two] = [await stamped('1'), await stamped('2')];
    expect(stampOf(objectsIn(one)[0])).toMatch(/^h[0-9a-f]{23}$/);
    expect(stampOf(objectsIn(two)[0])).not.toBe(stampOf(objectsIn(one)[0]));
    expect((await stamp(one, '--config-hash')).stdout).toBe(one);
  });

  test('--config-hash warns of config that is not in the input', async () => {
    const { code, stderr } = await stamp(yaml(app), '--config-hash');
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/^warning: Deployment web: configmap\/app is not in the input/),
    ]);
  });

  const db = workload('Deployment', 'web', reading('secret/db'));
  const keyed = ['--config-hash', '--key-file', keyFile];
  test.each([
    [
      'a Secret without a key',
      yaml(secret('db', { a: 'hunter2' }), db),
      ['--config-hash'],
      /document 2.*secret\/db needs a key.*guesses.*--key-file/,
    ],
    [
      'a short key',
      yaml(db),
      ['--config-hash', '--key-file', write('short', 'hunter2')],
      /must hold from 32/,
    ],
    [
      'an absent key',
      yaml(db),
      ['--config-hash', '--key-file', join(folder, 'no')],
      /key file .*ENOENT/,
    ],
    ['a key with no use', yaml(db), ['--key-file', keyFile], /is for --config-hash/],
    [
      'bad base64',
      yaml({ ...secret('db', {}), data: { a: 'hunter2' } }, db),
      keyed,
      /data.a of secret\/db is not base64/,
    ],
    [
      'a number in config',
      yaml(configMap('app', { a: 1 }), app),
      keyed,
      /data.a of configmap\/app is not a string/,
    ],
    [
      'a malformed template',
      yaml(workload('Deployment', 'a', { env: 'hunter2' })),
      keyed,
      /wrong type/,
    ],
    [
      'bad YAML after good',
      `${yaml(configMap('a'))}---\na: "hunter2\n`,
      [],
      /standard input, document 2, line \d+: a quote/,
    ],
    ['no objects', '# nothing\n', [], /holds no objects/],
  ])('refuses %s, and prints no manifest', async (_, input, flags, cause) => {
    const result = await stamp(input, ...flags);
    expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(cause) });
    expect(result.stderr).not.toContain('hunter2');
  });
});

async function expectStamped(rendered) {
  const { stdout, stderr } = await stamp(rendered, '--config-hash');
  expect(stderr).toBe('');
  expect(stdout.replace(/^ *annotations:\n(?= *confighash)|^ *confighash\.dev.*\n/gm, '')).toBe(
    rendered,
  );
  const objects = objectsIn(stdout);
  expect(objects.map(({ metadata }) => metadata.annotations[HASH])).toEqual(
    objectsIn(rendered).map(manifestHash),
  );
  expect(stampOf(objects.find(({ kind }) => kind === 'Deployment'))).toMatch(/^h/);
}

needs('helm3', 'kustomize')('stamp in a pipe', () => {
  test('from helm template', async () => {
    write('chart/Chart.yaml', 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
    write(
      'chart/templates/all.yaml',
      yaml(app, configMap('app', { release: '{{ .Release.Name }}' })),
    );
    await expectStamped(
      (await mustRun(toolBinary('helm3'), ['template', 'web', join(folder, 'chart')])).stdout,
    );
  });

  test('from kustomize build', async () => {
    write('base/app.yaml', yaml(app));
    const configMapGenerator = [{ name: 'app', literals: ['a=1'] }];
    write(
      'base/kustomization.yaml',
      stringify({ namespace: 'shop', resources: ['app.yaml'], configMapGenerator }),
    );
    await expectStamped(
      (await mustRun(toolBinary('kustomize'), ['build', join(folder, 'base')])).stdout,
    );
  });
});

needs('control-plane')('stamp beside the webhook', () => {
  const cluster = useCluster({ serve: [] });

  test('with the same key and config, both give the same stamp', async () => {
    const scene = await cluster.scene();
    const { data } = await cluster.plane.client.get(
      `/api/v1/namespaces/${OWN_NAMESPACE}/secrets/confighash-key`,
    );
    const config = [
      { ...configMap('app', { a: 'é', nonce: '1', empty: null }), binaryData: { b: 'AA\nEC' } },
      { ...secret('db', { a: 'old', unread: 'x' }), stringData: { a: 'new' } },
      configMap('flags', { a: '1' }),
    ];
    const apps = eachKind('web', {
      envFrom: [allOf('configmap/absent', true)],
      env: [keyOf('secret/db', 'a', null)],
      volumes: [{ name: 'v', configMap: { name: 'app' } }],
      annotations: {
        'confighash.dev/ignore-sources': 'configmap/app:nonce',
        'confighash.dev/extra-sources': 'configmap/flags',
      },
    });
    const key = write('cluster-key', Buffer.from(data.key, 'base64'));
    const { stdout } = await stamp(
      yaml(...apps, ...config),
      '--config-hash',
      '--key-file',
      key,
      '-n',
      scene.namespace,
    );
    await scene.put(...config, ...apps);
    const stored = await Promise.all(apps.map(async (each) => stampOf(await scene.get(each))));
    expect(stored).toEqual(apps.map(() => expect.stringMatching(/^h/)));
    expect(objectsIn(stdout).slice(0, 3).map(stampOf)).toEqual(stored);
  });

  test.each([[['apply', '--server-side']], [['apply']], [['create']]])(
    "after %j, diff counts neither the webhook's stamp nor its record",
    async (verb) => {
      const scene = await cluster.scene();
      const config = configMap('app', { a: '1' });
      const { stdout: stale } = await stamp(yaml(app, config), '--config-hash');
      await scene.put(config);
      await scene.kubectl([...verb, '-f', '-'], objectsIn(stale)[0]);
      await scene.put(configMap('app', { a: '2' }));
      await scene.event(app, 'ConfigChanged');
      const input = yaml(app, objectsIn(stale)[0]);
      const result = await cluster.confighash(['diff', '-f', '-', '-n', scene.namespace], {
        input,
      });
      expect(result).toEqual({ code: 0, stdout: expect.stringContaining('2 synced'), stderr: '' });
    },
  );
});
