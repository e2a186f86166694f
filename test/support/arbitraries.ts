import fc from 'fast-check';
import { base64, configMap, KINDS, secret, workload } from './objects.js';

export const SEEDED = { seed: 20_300_107, numRuns: 300 };

const name = fc.constantFrom('a', 'b', 'c');
const key = fc.constantFrom('x', 'y', 'z', '__proto__');
const optional = fc.constantFrom(undefined, true, false);
const some = (item, maxLength = 3) => fc.array(item, { maxLength });
const maybe = (item) => fc.option(item, { nil: undefined });
const either = (fields) =>
  fc.oneof(...Object.entries(fields).map(([k, v]) => fc.record({ [k]: v })));

const values = fc.uniqueArray(fc.tuple(key, fc.constantFrom('', '1', '2')), {
  selector: ([k]) => k,
});

/** A ConfigMap or Secret from a small universe, so that references often hit. */
export const source = fc.oneof(
  fc.tuple(name, values).map(([id, entries]) => secret(id, Object.fromEntries(entries))),
  fc.tuple(name, values, fc.nat(4)).map(([id, entries, text]) => ({
    ...configMap(id, Object.fromEntries(entries.slice(0, text))),
    binaryData: Object.fromEntries(entries.slice(text).map(([k, value]) => [k, base64(value)])),
  })),
);

export const sources = fc.uniqueArray(source, {
  selector: (s) => `${s.kind}/${s.metadata.name}`,
  size: 'medium',
  maxLength: 6,
});

const keyRef = fc.record({ name, key, optional });
const objectRef = fc.record({ name, optional });
const items = maybe(some(fc.record({ key, path: fc.constantFrom('x', 'd/y', 'd/z') })));
const projection = fc.record({ name, optional, items });
const volumeSource = either({
  configMap: projection,
  secret: fc.record({ secretName: name, optional, items }),
  projected: fc.record({ sources: some(either({ configMap: projection, secret: projection })) }),
  emptyDir: fc.constant({}),
});
const subPath = maybe(fc.constantFrom('x', 'y', 'd', '.'));
const list = (...entries) => maybe(fc.subarray(entries).map((chosen) => chosen.join(', ')));

/** Any valid workload, with or without the maps that a patch must write into. */
export const anyWorkload = fc
  .record({
    kind: fc.constantFrom(...KINDS),
    image: fc.constantFrom('app:1', 'app:2'),
    env: some(fc.record({ valueFrom: either({ configMapKeyRef: keyRef, secretKeyRef: keyRef }) })),
    envFrom: some(either({ configMapRef: objectRef, secretRef: objectRef }), 2),
    volumes: some(volumeSource).map((all) => all.map((each, i) => ({ name: `v${i}`, ...each }))),
    volumeMounts: some(fc.record({ name: fc.constantFrom('v0', 'v1'), subPath })),
    annotations: maybe(
      fc.record({
        'confighash.dev/ignore-sources': list('secret/a', 'configmap/*:x', '*/c:y*', 'bad'),
        'confighash.dev/extra-sources': list('secret/b', 'configmap/c:z'),
        'confighash.dev/sources': maybe(fc.constant('forged')),
      }),
    ),
    templateAnnotations: maybe(
      fc.record({
        'a~b/c': maybe(fc.constant('1')),
        'confighash.dev/config-hash': maybe(fc.constant('stale')),
      }),
    ),
  })
  .map(({ kind, ...options }) => workload(kind, 'web', options));
