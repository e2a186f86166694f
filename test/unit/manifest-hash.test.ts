import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { manifestHash } from '../../src/drift/manifest-hash.js';
import { configMap, secret, workload } from '../support/objects.js';

/** These are in users' clusters: a change here makes every stamped object outdated. */
test.each([
  [
    configMap('a', { b: 'é\n"', 10: '', 9: '😀' }, { namespace: 'n', annotations: {} }),
    '{"apiVersion":"v1","data":{"10":"","9":"😀","b":"é\\n\\""},"kind":"ConfigMap","metadata":{"name":"a"}}',
    'v1-574c8bfbf09b4418184af9937860a228',
  ],
  [
    { ...secret('s', { b: 'x' }), stringData: { a: 'y' }, type: 'Opaque' },
    '{"apiVersion":"v1","data":["a","b"],"kind":"Secret","metadata":{"name":"s"},"type":"Opaque"}',
    'v1-fd490c91538e88d9e43fb17528a571c8',
  ],
  [
    {
      kind: 'W',
      apiVersion: 'a.test/v1',
      metadata: { name: 'w' },
      spec: [0.5, 1e21, null, false, {}],
    },
    '{"apiVersion":"a.test/v1","kind":"W","metadata":{"name":"w"},"spec":[0.5,1e+21,null,false,{}]}',
    'v1-73f23fbf578f166b2fd1b7f255af1cbb',
  ],
])('golden vector %#', (manifest, hashed, hash) => {
  expect(manifestHash(manifest)).toBe(hash);
  expect(`v1-${createHash('sha256').update(hashed).digest('hex').slice(0, 32)}`).toBe(hash);
});

test("stamps, the record and the server's metadata don't count", () => {
  const noted = workload('Deployment', 'a', {
    annotations: { 'confighash.dev/manifest-hash': 'x', 'confighash.dev/sources': '{}' },
    templateAnnotations: { 'confighash.dev/config-hash': 'h1' },
    metadata: { namespace: 'n', uid: 'u', resourceVersion: '1', creationTimestamp: null },
  });
  expect(manifestHash(noted)).toBe(manifestHash(workload('Deployment', 'a')));
});

test('every other edit counts', () => {
  const [a, b] = [{ name: 'A' }, { name: 'B' }];
  const edits = [
    {},
    { image: 'app:2' },
    { annotations: { a: '' } },
    { templateAnnotations: { a: '' } },
    { env: [a, b] },
    { env: [b, a] },
  ];
  const hashes = edits.map((edit) => manifestHash(workload('Deployment', 'a', edit)));
  expect(new Set(hashes).size).toBe(edits.length);
});

test("a Secret's key names count, and its values never do, wherever they are", () => {
  const holding = (value) => ({
    ...secret(
      's',
      { a: value },
      { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': value } },
    ),
    stringData: { b: value },
    stringdata: { c: value },
  });
  expect(manifestHash(holding('one'))).toBe(manifestHash(holding('two')));
  expect(manifestHash(secret('s', { a: '' }))).not.toBe(manifestHash(secret('s', { b: '' })));
});
