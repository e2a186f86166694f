import { describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { discover } from '../../src/clusters/discovery.js';
import { hashCluster, hashObject } from '../../src/clusters/hash.js';
import { originOf } from '../../src/clusters/origin.js';
import { HashKey } from '../../src/sources/key.js';
import {
  ALIAS_BOMB,
  argoConfig,
  argoSecret,
  kubeconfig,
  kubeSecret,
  MARKED,
} from '../support/cluster-configs.js';
import { configMap, secret } from '../support/objects.js';

const KEY = new HashKey(Buffer.alloc(32, 7));
const placed = (object, namespace = 'fleet') => ({
  ...object,
  metadata: { ...object.metadata, namespace },
});
const hash = (object, key = KEY, namespace?) =>
  hashCluster(key, placed(object, namespace), discover(object));
const argo = (config?, data?) => hash(argoSecret('prod', config, data));
const kube = (config?) => hash(kubeSecret('prod', config));
const withUser = (user) =>
  kube(
    `contexts: [{name: c, context: {cluster: c, user: u}}]\nclusters: [{name: c}]\nusers:\n- name: u\n  user: ${user}\n`,
  );

describe('released hashes never change', () => {
  const config =
    '{"bearerToken":"t","tlsClientConfig":{"caData":"Y2E=","insecure":false},"n":1.50}';
  const scope = { namespaces: 'b,a', project: 'p', clusterResources: 'true', shard: '2' };
  const yaml = [
    'contexts: [{name: c, context: {cluster: c, user: u, namespace: apps}}]',
    'clusters: [{name: c, cluster: {server: "https://a.example.com", insecure-skip-tls-verify: yes}}]',
    'users: [{name: u, user: {token: é, exec: {args: [1, ~, !!binary aGk=]}}}]',
  ].join('\n');
  const istio = secret('prod', { a: yaml, b: yaml }, { labels: { 'istio/multiCluster': 'true' } });
  const all = ({ configHash, scopeHash, parts }) =>
    [configHash, scopeHash, parts?.connection, parts?.credentials].join(' ').trim();
  const map = { ...configMap('app', { b: '2', a: 'é' }), binaryData: { c: 'AAE=' } };

  test.each([
    [
      'Argo CD',
      () => all(argo(config, scope)),
      'h3214582f76085402e837520 h95d7324923bd19f12c0aff4 h7f7ee11cc19ae8b00e9ec1b h7819b613634876ea94564c9',
    ],
    [
      'a kubeconfig',
      () => all(kube(yaml)),
      'h951f4f85c52c540767b70d9 h8054cd87827b22db63bb776 h554e1140c1de361fb4f1697 h18e9631da8ba88b2af5f585',
    ],
    [
      'several kubeconfigs',
      () => all(hash(istio)),
      'h54985dd35deb43ca7e0f19d h0a76026e2d3c58c5f4bd1b7 hab3b613689f85707b0f0c3a h3a500eda4222f28d2ee25a8',
    ],
    ['a broken Argo CD config', () => all(argo('{')), 'h05fe3733d4c17d38eeb0970'],
    ['a broken kubeconfig', () => all(kube('{')), 'h2057c4d3ae3a4437329470e'],
    ['a ConfigMap', () => hashObject(KEY, 'configmap', placed(map)), 'h4b15ef8b38337794c239aed'],
    [
      'a Secret',
      () => hashObject(KEY, 'secret', placed(secret('db', { p: '1' }))),
      'h5efc337c2c85f2e0aae6656',
    ],
  ])('%s', (_title, compute, golden) => expect(compute()).toBe(golden));
});

test('no hash can be reproduced under another key, name or namespace', () => {
  const hashesOf = ({ configHash, scopeHash, parts }) => [
    configHash,
    scopeHash,
    ...Object.values(parts),
  ];
  const hashes = [
    argo(),
    hash(argoSecret('prod'), new HashKey(Buffer.alloc(32, 8))),
    hash(argoSecret('guess')),
    hash(argoSecret('prod'), KEY, 'mine'),
  ].flatMap(hashesOf);
  expect(new Set(hashes).size).toBe(16);
});

describe('an Argo CD cluster', () => {
  test.each([
    ['namespaces', 'a'],
    ['project', 'p'],
    ['clusterResources', 'true'],
    ['shard', '1'],
  ])('%s moves only the scope', (key, value) => {
    const { scopeHash, ...rest } = argo();
    expect(argo(undefined, { [key]: value })).toEqual({
      ...rest,
      scopeHash: expect.not.stringMatching(scopeHash),
    });
  });

  test('namespaces are a set, and an empty config is none', () => {
    const of = (namespaces) => argo(undefined, { namespaces });
    expect(of(' b, a,,b')).toEqual(of('a,b'));
    expect([argo(''), argo('null')]).toEqual([argo('{}'), argo('{}')]);
  });

  test.each([
    ['{"bearerToken":"t"}', '{"bearerToken":"t","tlsClientConfig":{"insecure":false}}'],
    ['{"username":"","password":null,"disableCompression":false,"awsAuthConfig":null}', '{}'],
    [
      '{"tlsClientConfig":{"caData":"Y2E=","keyData":""}}',
      '{"tlsClientConfig":{"insecure":false,"caData":"Y2E="}}',
    ],
    [
      '{"execProviderConfig":{"command":"c","args":[],"env":{}}}',
      '{"execProviderConfig":{"command":"c"}}',
    ],
    [
      '{"tlsClientConfig":{"caData":"Y2Fj\\r\\nYQ==\\n"}}',
      '{"tlsClientConfig":{"caData":"Y2FjYQ=="}}',
    ],
    [
      '{"tlsClientConfig":{"certData":"Y2\\nE=","keyData":"Y2F=","caData":"\\n"}}',
      '{"tlsClientConfig":{"certData":"Y2E=","keyData":"Y2E="}}',
    ],
    [
      '{"BearerToken":"t","proxyURL":"p","TLSClientConfig":{"CAData":"Y2E=","Insecure":true}}',
      '{"bearerToken":"t","proxyUrl":"p","tlsClientConfig":{"caData":"Y2E=","insecure":true}}',
    ],
    ['{"awsAuthConfig":{"roleArn":"r"}}', '{"awsAuthConfig":{"roleARN":"r"}}'],
    [
      '{"execProviderConfig":{"args":[null],"env":{"A":null},"provideClusterInfo":false,"config":null}}',
      '{"execProviderConfig":{"args":[""],"env":{"A":""}}}',
    ],
  ])('%s hashes as %s, which is how Argo CD would write it back (C4)', (a, b) => {
    expect(argo(a)).toEqual(argo(b));
  });

  test.each([
    ['{"tlsClientConfig":{"insecure":true}}', '{}'],
    ['{"awsAuthConfig":{}}', '{}'],
    ['{"execProviderConfig":{"config":{}}}', '{"execProviderConfig":{}}'],
    ['{"execProviderConfig":{"env":{"a":"1"}}}', '{"execProviderConfig":{"env":{"A":"1"}}}'],
    ['{"tlsClientConfig":{"caData":"Y2 E="}}', '{"tlsClientConfig":{"caData":"Y2E="}}'],
    ['{"bearerToken":"Y2E=\\n"}', '{"bearerToken":"Y2E="}'],
    ['{"n":9007199254740993}', '{"n":9007199254740992}'],
    ['{"n":1}', '{"n":"1"}'],
    ['{"n":null}', '{}'],
    ['{"__proto__":1}', '{"__proto__":2}'],
    ['{"<<":{"a":1}}', '{"a":1}'],
    ['{"args":["a","b"]}', '{"args":["b","a"]}'],
    ['{"t":"\\ud800"}', '{"t":"\\ud801"}'],
  ])('%s differs from %s', (a, b) => {
    expect([argo(a).error, argo(b).error]).toEqual([undefined, undefined]);
    expect(argo(a).configHash).not.toBe(argo(b).configHash);
  });

  test('one without a name hashes as if named after its server, as Argo CD would write it', () => {
    const server = 'https://a.example.com';
    const named = (name) => argo(undefined, { name, server: `${server}/` });
    expect(named('')).toEqual(named(server));
    expect(named('')).not.toEqual(named('a'));
  });

  test.each([
    ['+02', '2'],
    ['-0', '0'],
    ['2\n', ''],
    ['9223372036854775808', ''],
  ])('the shard %j hashes as %j', (a, b) => {
    expect(argo(undefined, { shard: a })).toEqual(argo(undefined, { shard: b }));
  });

  test('a broken one follows its other keys too', () => {
    const hashes = [argo('{'), argo('{ '), argo('{', { server: 'x' }), argo('{', { shard: '1' })];
    expect(new Set(hashes.map(({ configHash }) => configHash)).size).toBe(4);
  });
});

describe('a kubeconfig', () => {
  const clean = stringify(kubeconfig());

  test.each([
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['a BOM', `\ufeff${clean}`],
    ['JSON', JSON.stringify(kubeconfig())],
    ['JSON with tabs', JSON.stringify(kubeconfig(), null, '\t')],
    ['comments and markers', `# made today\n---\n${clean}---\n`],
    ['sorted keys', stringify(kubeconfig(), { sortMapEntries: true, indentSeq: false })],
    ['renamed entries', clean.replace(/(name|cluster|current-context): prod$/gm, '$1: 12')],
    [
      'only one context',
      { ...kubeconfig(), 'current-context': '', contexts: [kubeconfig().contexts[1]] },
    ],
  ])('hashes the same with %s', (_title, config) => {
    expect(kube(config)).toEqual({ ...kube(), error: undefined });
  });

  test('aliases and merges count as what they stand for', () => {
    const plain = withUser('{a: 1, b: {a: 1}, c: {a: 1, d: 2}, e: 3, f: 3, g: {a: 1}}');
    expect(withUser('{a: &x 1, b: &m {a: *x}, c: {<<: *m, d: 2}, e: &x 3, f: *x, g: *m}')).toEqual({
      ...plain,
      error: undefined,
    });
  });

  test("the context's namespace moves only the scope", () => {
    const { scopeHash, ...rest } = kube();
    expect(kube(kubeconfig({ namespace: 'apps' }))).toEqual({
      ...rest,
      scopeHash: expect.not.stringMatching(scopeHash),
    });
  });
});

describe('what cannot be read gets a cause and a hash', () => {
  const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
  const twice = kubeconfig();
  twice.users.push(twice.users[1]);

  test.each([
    ['not valid YAML', () => kube('a: "b')],
    ['not valid YAML', () => kube('a: *nowhere')],
    ['not UTF-8', () => kube(Buffer.from([0xff, 0xfe, 0x61, 0]))],
    ['not a kubeconfig', () => kube('hello')],
    ['more than one YAML document', () => kube('a: 1\n---\nb: 2')],
    ['a key that is not text', () => kube('{[a]: 1}')],
    ['has no context', () => kube('{}')],
    ['has no current-context', () => kube({ ...kubeconfig(), 'current-context': '' })],
    ['lacks its current context', () => kube({ ...kubeconfig(), 'current-context': 'x' })],
    ['lacks its current user', () => kube({ ...kubeconfig(), users: [] })],
    ['its current user twice', () => kube(twice)],
    ['current user is not a map', () => withUser('text')],
    ['aliases expand too far', () => kube(ALIAS_BOMB)],
    ['aliases expand too far', () => kube(`a: &a ${'x'.repeat(200_000)}\nb: [*a, *a]`)],
    ['nests more than 32', () => kube('a: &a [*a]')],
    ['nests more than 32', () => kube('- '.repeat(100_000))],
    ['nests more than 32', () => argo(nested(100_000))],
    ['nests more than 32', () => argo(`{"a":${nested(32)}}`)],
    ['more than 10000 tokens', () => kube('- a\n'.repeat(50_000))],
    ['more than 10000 tokens', () => kube(`a: |\n${' x\n'.repeat(50_000)}`)],
    ['a %TAG directive', () => kube('%TAG !e! tag:example.com,2000:\n---\na: !e!b c')],
    ['over 256 KiB', () => kube('#'.repeat(256 * 1024 + 1))],
    ['not valid JSON', () => argo('bearerToken: t')],
    ['not a JSON object', () => argo('[]')],
    ['tlsClientConfig is not an object', () => argo('{"tlsClientConfig":1}')],
    ['same key twice', () => argo('{"a":{"b":1},"a":{}}')],
    ['same key twice', () => argo('{"password":"a","Password":"b"}')],
    ['has no data', () => hash(secret('prod', {}, { labels: MARKED }))],
  ])('%s', (cause, compute) => {
    expect(compute()).toEqual({
      namespace: 'fleet',
      name: 'prod',
      format: expect.any(String),
      configHash: expect.stringMatching(/^h[0-9a-f]{23}$/),
      keyId: KEY.id,
      error: expect.stringContaining(cause),
    });
  });

  test('a config at the limits is read', () => {
    expect(argo(`{"a":${nested(31)}}`).error).toBeUndefined();
    expect(argo(`{"a":"${'x'.repeat(256 * 1024 - 8)}"}`).error).toBeUndefined();
  });

  test('the limits cover all keys of a Secret together', () => {
    const text = stringify({ ...kubeconfig(), padding: Array(1000).fill('x') });
    const keys = (...names) => Object.fromEntries(names.map((name) => [name, text]));
    expect(hash(secret('prod', keys('a'), { labels: MARKED })).error).toBeUndefined();
    expect(hash(secret('prod', keys('a', 'b', 'c'), { labels: MARKED })).error).toMatch(/tokens/);
  });
});

test.each([
  ['https://a.example.com:6443/', 'https://a.example.com:6443'],
  ['https://user:pass@a.example.com/k8s/clusters/c-1?token=t#t', 'https://a.example.com'],
  ['http://[::1]:8080', 'http://[::1]:8080'],
  ['https://token/rest@a.example.com', undefined],
  ['https://user:123#rest@a.example.com', undefined],
  ['https://token\\rest@a.example.com', undefined],
  ['https://a.example.com;token=t', undefined],
  ['user:pass@a.example.com', undefined],
  [argoConfig().bearerToken, undefined],
])('the server %s is shown as %s', (server, shown) => expect(originOf(server)).toBe(shown));
