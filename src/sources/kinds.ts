/** The kinds of object that config comes from, keyed by their prefix in a source id. */
export const SOURCE_TABLE = {
  configmap: {
    kind: 'ConfigMap',
    apiVersion: 'v1',
    resource: 'configmaps',
    shortNames: ['cm'],
    /** If true, values must never be shown, nor hashed without a key. */
    confidential: false,
    /** The fields that hold values, and how each is encoded. */
    encodings: { data: 'utf8', binaryData: 'base64' },
    /** The pod spec fields that reference this kind. */
    refs: { env: 'configMapKeyRef', envFrom: 'configMapRef', volume: 'configMap' },
  },
  secret: {
    kind: 'Secret',
    apiVersion: 'v1',
    resource: 'secrets',
    shortNames: [],
    confidential: true,
    encodings: { data: 'base64', stringData: 'utf8' },
    refs: { env: 'secretKeyRef', envFrom: 'secretRef', volume: 'secret' },
  },
  secretproviderclass: {
    kind: 'SecretProviderClass',
    apiVersion: 'secrets-store.csi.x-k8s.io/v1',
    /** A SecretProviderClass holds no values, so its pods' statuses are watched instead. */
    resource: 'secretproviderclasspodstatuses',
    shortNames: ['secretproviderclasses'],
    confidential: true,
    encodings: {},
  },
} as const;

export type SourceKind = keyof typeof SOURCE_TABLE;
export const ALL_SOURCE_KINDS = Object.keys(SOURCE_TABLE) as SourceKind[];

/** The source kind that `--csi` turns on. */
export const CSI = 'secretproviderclass';
export const isProviderClass = (id: string) => id.startsWith(`${CSI}/`);

/** The kinds that store their values in the cluster: ConfigMaps and Secrets. */
export const SOURCE_KINDS = ALL_SOURCE_KINDS.filter((kind) => kind !== CSI);

/** The source kind of an object, such as `secret` for a v1 Secret. */
export const sourceKindOf = ({ apiVersion, kind }: { apiVersion?: unknown; kind?: unknown }) =>
  SOURCE_KINDS.find(
    (each) => SOURCE_TABLE[each].kind === kind && SOURCE_TABLE[each].apiVersion === apiVersion,
  );

export const valueFields = (kind: SourceKind) =>
  Object.entries(SOURCE_TABLE[kind].encodings) as [
    'data' | 'binaryData' | 'stringData',
    'utf8' | 'base64',
  ][];
