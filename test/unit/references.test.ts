import { expect, test } from '@jest/globals';
import { allOf, base64, configMap, keyOf, workload } from '../support/objects.js';
import { World } from '../support/world.js';

const volume = (source, ...subPaths) => ({
  volumes: [{ name: 'v', ...source }],
  volumeMounts: subPaths.map((subPath) => ({ name: 'v', subPath })),
});
const app = (fields = {}) => ({ configMap: { name: 'app', ...fields } });
const items = [
  { key: 'a', path: 'dir/one' },
  { key: 'b', path: 'dir-two' },
];

/** The keys of a ConfigMap whose change rolls the workload; `bin` is in binaryData. */
function watchedKeys(options) {
  const withChange = (changed) => {
    const value = (key) => (key === changed ? '2' : '1');
    const text = Object.fromEntries(['a', 'b', 'c'].map((key) => [key, value(key)]));
    return { ...configMap('app', text), binaryData: { bin: base64(value('bin')) } };
  };
  return ['a', 'b', 'c', 'bin'].filter((key) => {
    const world = new World().set(withChange('')).write(workload('Deployment', 'web', options));
    return world.set(withChange(key)).nudge().rolls === 1;
  });
}

test.each([
  ['a key reference', { env: [keyOf('configmap/app', 'a')] }, 'a'],
  ['an optional reference to a binary key', { env: [keyOf('configmap/app', 'bin', true)] }, ''],
  ['envFrom', { envFrom: [allOf('configmap/app')] }, 'a b c'],
  ['a volume', volume(app(), undefined), 'a b c bin'],
  ['a volume that nothing mounts', volume(app()), 'a b c bin'],
  ['items', volume(app({ items }), undefined), 'a b'],
  ['subPaths', volume(app(), 'a', './bin'), 'a bin'],
  ['a subPath beside a whole mount', volume(app(), 'a', undefined), 'a b c bin'],
  ['a subPath that is the folder of an item', volume(app({ items }), 'dir/'), 'a'],
  ["a subPath that is the kubelet's link", volume(app(), '..data'), 'a b c bin'],
  ['a projection with a subPath', volume({ projected: { sources: [app()] } }, 'c'), 'c'],
  ['two references', { env: [keyOf('configmap/app', 'c')], ...volume(app(), 'a') }, 'a c'],
  ['a driver', volume({ csi: { nodePublishSecretRef: { name: 'app' } } }, undefined), ''],
])('%s watches the right keys', (_title, options, keys) => {
  expect(watchedKeys(options).join(' ')).toBe(keys);
});

test.each([
  ['an absent object', { envFrom: [allOf('configmap/none')] }, true],
  ['an absent key', { env: [keyOf('configmap/app', 'none')] }, true],
  ['a binary key in the environment', { env: [keyOf('configmap/app', 'bin')] }, true],
  ['an absent item that no subPath shows', volume(app({ items }), 'dir'), true],
  [
    'required beside optional',
    { envFrom: [allOf('secret/none', true), allOf('secret/none')] },
    true,
  ],
  ['an optional absent key', { env: [keyOf('configmap/app', 'none', true)] }, false],
  ['an absent subPath', volume(app(), 'none'), false],
  ['an absent volume that nothing mounts', volume(app({ name: 'none' })), false],
])('whether %s makes the source missing', (_title, options, missing) => {
  const source = { ...configMap('app', { a: '1' }), binaryData: { bin: '' } };
  const { decision } = new World().set(source).write(workload('Deployment', 'web', options));
  expect(decision.missing).toHaveLength(missing ? 1 : 0);
});

test('image pull Secrets are no source', () => {
  const object = workload('Deployment', 'web');
  object.spec.template.spec.imagePullSecrets = [{ name: 'registry' }];
  expect(new World().admit(object).patch).toEqual([]);
});

test('moving a value to binaryData rolls who reads it as a variable, and not who reads the file', () => {
  const rolls = (options) =>
    new World()
      .set(configMap('app', { a: '1' }))
      .write(workload('Deployment', 'web', options))
      .set({ ...configMap('app', {}), binaryData: { a: base64('1') } })
      .nudge().rolls;
  expect(rolls(volume(app(), undefined))).toBe(0);
  expect(rolls({ ...volume(app(), undefined), envFrom: [allOf('configmap/app')] })).toBe(1);
});
