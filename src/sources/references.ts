import { posix } from 'node:path';
import { isObjectName } from '../base/names.js';
import type { ContainerSpec, ObjectRef, PodSpec, Projection, Volume } from '../base/objects.js';
import { SOURCE_KINDS, SOURCE_TABLE, type SourceKind } from './kinds.js';
import type { SourceId } from './source.js';

/** The keys that pods read through the environment, or through files. */
export interface KeyUse {
  /** Every key, whatever keys there are. */
  readonly all: boolean;
  readonly keys: readonly string[];
  /** Keys without which a pod cannot start, whether or not it reads them. */
  readonly required: readonly string[];
}

/** All that a pod template asks of one ConfigMap or Secret. */
export interface Reference {
  readonly id: SourceId;
  /** A pod cannot start without the object. */
  readonly required: boolean;
  readonly env: KeyUse;
  readonly files: KeyUse;
}

interface Use extends Partial<KeyUse> {
  kind: SourceKind;
  ref: ObjectRef;
  via: 'env' | 'files';
}

const UNUSED: KeyUse = { all: false, keys: [], required: [] };
const EVERY_KEY: KeyUse = { ...UNUSED, all: true };

/** The ConfigMaps and Secrets that running containers read, one entry an object, sorted by id. */
export function findReferences(pod: PodSpec | undefined): Reference[] {
  const containers = [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])];
  const mounts = new Map<string, string[]>();
  for (const { name, subPath } of containers.flatMap((each) => each.volumeMounts ?? [])) {
    append(mounts, name, subPath ?? '');
  }
  const uses = new Map<SourceId, Use[]>();
  for (const use of [
    ...containers.flatMap(environmentUses),
    ...(pod?.volumes ?? []).flatMap((volume) => volumeUses(volume, mounts.get(volume.name))),
  ]) {
    // The API server accepts some names that no object can have.
    const name = use.ref.name ?? '';
    if (isObjectName(name)) append(uses, `${use.kind}/${name}`, use);
  }
  return [...uses.keys()].sort().map((id) => {
    const all = uses.get(id) ?? [];
    return {
      id,
      required: all.some((use) => use.ref.optional !== true),
      env: merge(all.filter((use) => use.via === 'env')),
      files: merge(all.filter((use) => use.via === 'files')),
    };
  });
}

function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

function merge(uses: Use[]): KeyUse {
  const sorted = (keys: string[]) => [...new Set(keys)].sort();
  const all = uses.some((use) => use.all);
  const keys = all ? [] : sorted(uses.flatMap((use) => use.keys ?? []));
  const required = sorted(uses.flatMap((use) => (use.ref.optional ? [] : (use.required ?? []))));
  if (keys.length + required.length === 0) return all ? EVERY_KEY : UNUSED;
  return { all, keys, required };
}

function environmentUses({ env, envFrom }: ContainerSpec): Use[] {
  return SOURCE_KINDS.flatMap((kind) => {
    const { refs } = SOURCE_TABLE[kind];
    const single = (env ?? [])
      .flatMap(({ valueFrom }) => valueFrom?.[refs.env] ?? [])
      .map((ref): Use => ({ kind, ref, via: 'env', keys: [ref.key], required: [ref.key] }));
    const whole = (envFrom ?? [])
      .flatMap((entry) => entry[refs.envFrom] ?? [])
      .map((ref): Use => ({ kind, ref, via: 'env', all: true }));
    return [...single, ...whole];
  });
}

function volumeUses(volume: Volume, subPaths: string[] | undefined): Use[] {
  const paths = subPaths?.map(cleanPath);
  // `..data` is the kubelet's own link to the whole volume.
  const narrowed = paths?.every((path) => path !== '.' && !path.startsWith('..'));
  const holders = [volume, ...(volume.projected?.sources ?? [])];
  return SOURCE_KINDS.flatMap((kind) =>
    holders
      .flatMap((holder) => holder[SOURCE_TABLE[kind].refs.volume] ?? [])
      .map((ref): Use => ({
        kind,
        // A pod starts without a volume that no container mounts.
        ref: { name: ref.secretName ?? ref.name, optional: paths ? ref.optional : true },
        via: 'files',
        ...visibleKeys(ref, narrowed ? paths : undefined),
      })),
  );
}

function visibleKeys({ items }: Projection, subPaths: string[] | undefined): Partial<KeyUse> {
  if (!items?.length) {
    return subPaths ? { keys: subPaths.filter((path) => !path.includes('/')) } : { all: true };
  }
  const visible = items.filter(
    ({ path }) => subPaths?.some((sub) => `${cleanPath(path)}/`.startsWith(`${sub}/`)) ?? true,
  );
  return { keys: visible.map(({ key }) => key), required: items.map(({ key }) => key) };
}

const cleanPath = (path: string) => posix.normalize(path).replace(/\/$/, '');
