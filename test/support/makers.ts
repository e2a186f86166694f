// Makers of Secrets, and the status that their operators write. An ExternalSecret's is what the real
// operator writes in test/interop/external-secrets.test.ts. A SealedSecret's goes by its source.
import { createHash } from 'node:crypto';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { snippetIn } from './snippets.js';

/** `keys` has the provider's name for each key of the Secret. */
export const externalSecret = (name, keys, spec = {}, metadata = {}) => ({
  apiVersion: 'external-secrets.io/v1',
  kind: 'ExternalSecret',
  metadata: { name, ...metadata },
  spec: {
    secretStoreRef: { name: 'store' },
    data: Object.entries(keys).map(([secretKey, key]) => ({ secretKey, remoteRef: { key } })),
    ...spec,
  },
});

export const sealedSecret = (name, encryptedData, spec = {}, metadata = {}) => ({
  apiVersion: 'bitnami.com/v1alpha1',
  kind: 'SealedSecret',
  metadata: { name, ...metadata },
  spec: { encryptedData, ...spec },
});

/** The operator's hash of an ExternalSecret that has no labels, and at most one annotation. */
const hashOf = (annotations = {}) =>
  createHash('sha3-224')
    .update(`{annotations:map[${Object.entries(annotations).flat().join(':')}] labels:map[]}`)
    .digest('hex');

export const STATUS = {
  ExternalSecret: {
    synced: (generation, annotations?) => ({
      conditions: [
        { type: 'Ready', status: 'True', reason: 'SecretSynced', message: 'secret synced' },
      ],
      refreshTime: new Date().toISOString().replace(/\.\d+/, ''),
      syncedResourceVersion: `${generation}-${hashOf(annotations)}`,
    }),
    // It leaves the rest as it was at the last success.
    failed: () => ({
      conditions: [
        {
          type: 'Ready',
          status: 'False',
          reason: 'SecretSyncedError',
          message: 'could not get secret data from provider',
        },
      ],
    }),
  },
  SealedSecret: {
    synced: (observedGeneration) => ({
      observedGeneration,
      conditions: [{ type: 'Synced', status: 'True' }],
    }),
    failed: (observedGeneration) => ({
      observedGeneration,
      conditions: [
        { type: 'Synced', status: 'False', message: 'no key could decrypt secret (password)' },
      ],
    }),
  },
};

/** Writes the status of a maker that has `synced` or `failed`, for its present generation. */
export async function report(scene, maker, outcome) {
  const { generation, annotations } = (await scene.get(maker)).metadata;
  await scene.patch(
    maker,
    { status: STATUS[maker.kind][outcome](generation, annotations) },
    '/status',
  );
}

/** Runs the script for External Secrets in rotate-a-secret.md, in a shell that does not stop at errors. */
export function rotateAsInGuide({ plane, namespace }, version) {
  const script = snippetIn('guides/rotate-a-secret', 'force-sync')
    .replaceAll('-n shop', `-n ${namespace}`)
    .replaceAll(/^ *kubectl|(?<=\$\()kubectl/gm, plane.binaries.kubectl)
    .replaceAll('confighash -n', `${process.execPath} ${CONFIGHASH} -n`);
  return plane.run('sh', ['-c', script], { env: { NEW_VERSION: version } });
}
