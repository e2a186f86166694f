// Turns a container's references to ConfigMaps and Secrets into its variables and files. It shares no
// code with confighash's own reading of references, so that a mistake there shows in the tests.
import type { Container, EnvVar, KeyToPath, Pod, Volume } from './types.js';

export type Values = Record<string, string>;
export type Resource = 'configmaps' | 'secrets';

export interface Source {
  data?: Values;
  binaryData?: Values;
}

/** Reads a ConfigMap or a Secret in the pod's namespace. Undefined if there is none. */
export type GetSource = (resource: Resource, name: string) => Promise<Source | undefined>;

interface Reference {
  name?: string;
  optional?: boolean;
}

const decode = (values: Values = {}): Values =>
  Object.fromEntries(
    Object.entries(values).map(([key, text]) => [key, Buffer.from(text, 'base64').toString()]),
  );

/** A ConfigMap's `binaryData` can become files, but not variables. */
async function valuesOf(
  get: GetSource,
  resource: Resource,
  { name = '', optional }: Reference,
  use: 'env' | 'files',
): Promise<Values> {
  const source = await get(resource, name);
  if (!source && !optional) throw new Error(`${resource.slice(0, -1)} "${name}" not found`);
  if (resource === 'secrets') return decode(source?.data);
  return { ...source?.data, ...(use === 'files' && decode(source?.binaryData)) };
}

/** An `optional` reference forgives a missing key, as it does a missing source. */
function pick(values: Values, key: string, { name = '', optional }: Reference): string | undefined {
  if (values[key] === undefined && !optional)
    throw new Error(`couldn't find key ${key} in ${name}`);
  return values[key];
}

async function variableOf(get: GetSource, { metadata }: Pod, { value, valueFrom }: EnvVar) {
  const { configMapKeyRef, secretKeyRef, fieldRef } = valueFrom ?? {};
  const reference = configMapKeyRef ?? secretKeyRef;
  if (reference) {
    const values = await valuesOf(get, secretKeyRef ? 'secrets' : 'configmaps', reference, 'env');
    return pick(values, reference.key, reference);
  }
  const fields: Partial<Values> = {
    'metadata.name': metadata?.name,
    'metadata.namespace': metadata?.namespace,
  };
  return (fieldRef ? fields[fieldRef.fieldPath] : value) ?? '';
}

/** A container's variables. Later entries win, and `env` wins over `envFrom`. Throws if one is missing. */
export async function envOf(get: GetSource, pod: Pod, container: Container): Promise<Values> {
  const env: Values = {};
  for (const { prefix = '', configMapRef, secretRef } of container.envFrom ?? []) {
    const resource = secretRef ? 'secrets' : 'configmaps';
    const values = await valuesOf(get, resource, secretRef ?? configMapRef ?? {}, 'env');
    for (const [key, value] of Object.entries(values)) env[prefix + key] = value;
  }
  for (const variable of container.env ?? []) {
    const value = await variableOf(get, pod, variable);
    if (value !== undefined) env[variable.name] = value;
  }
  return env;
}

async function projectionOf(
  get: GetSource,
  resource: Resource,
  reference: (Reference & { items?: KeyToPath[] }) | undefined,
): Promise<Values> {
  if (!reference) return {};
  const values = await valuesOf(get, resource, reference, 'files');
  if (!reference.items?.length) return values;
  const files: Values = {};
  for (const { key, path } of reference.items) {
    const content = pick(values, key, reference);
    if (content !== undefined) files[path] = content;
  }
  return files;
}

/** A volume's files by their paths in it. Other types of volume are empty. Throws if one is missing. */
export async function contentOf(get: GetSource, volume: Volume): Promise<Values> {
  // The ServiceAccount's volume needs kube-root-ca.crt, whose controller doesn't run here.
  if (volume.name.startsWith('kube-api-access-')) return {};
  const sources = volume.projected?.sources ?? [
    {
      configMap: volume.configMap,
      secret: volume.secret && { ...volume.secret, name: volume.secret.secretName },
    },
  ];
  const files: Values = {};
  for (const { configMap, secret } of sources) {
    Object.assign(files, await projectionOf(get, 'configmaps', configMap));
    Object.assign(files, await projectionOf(get, 'secrets', secret));
  }
  return files;
}

/** The files that a container sees, by their full paths. `volumes` has the content of each volume. */
export function filesOf(container: Container, volumes: ReadonlyMap<string, Values>): Values {
  const files: Values = {};
  for (const { name, mountPath, subPath = '' } of container.volumeMounts ?? []) {
    for (const [path, content] of Object.entries(volumes.get(name) ?? {})) {
      if (subPath === '') files[`${mountPath}/${path}`] = content;
      else if (`${path}/`.startsWith(`${subPath}/`))
        files[mountPath + path.slice(subPath.length)] = content;
    }
  }
  return files;
}
