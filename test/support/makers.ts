// Makers of Secrets, and the status that their operators write. An ExternalSecret's is what the real
// operator writes in test/interop/external-secrets.test.ts. A SealedSecret's goes by its source.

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

/** The operator's hash of an ExternalSecret that has no labels and no annotations. */
const NO_METADATA = 'f47fe3c0b255b6dd8047cdffa772587bb829efe7a1cb70febeda2eb2';

export const STATUS = {
  ExternalSecret: {
    synced: (generation) => ({
      conditions: [
        { type: 'Ready', status: 'True', reason: 'SecretSynced', message: 'secret synced' },
      ],
      refreshTime: new Date().toISOString().replace(/\.\d+/, ''),
      syncedResourceVersion: `${generation}-${NO_METADATA}`,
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
  const { generation } = (await scene.get(maker)).metadata;
  await scene.patch(maker, { status: STATUS[maker.kind][outcome](generation) }, '/status');
}
