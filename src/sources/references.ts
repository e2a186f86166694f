import { posix } from 'node:path';
import { groupBy } from '../base/group.js';
import { isObjectName } from '../base/names.js';
import type { ContainerSpec, ObjectRef, PodSpec, Projection, Volume } from '../base/objects.js';
import { SOURCE_KINDS, SOURCE_TABLE, type SourceKind } from './kinds.js';
import type { SourceId } from './source.js';

/** The keys that pods read through the environment, or through files. */
export interface KeyUse {
  /** Every key is read, including keys that are added later. */
  readonly all: boolean;
  readonly keys: readonly string[];
  /** Keys without which a pod cannot start, whether or not it reads them. */
  readonly required: readonly string[];
}

/** Everything that a pod template reads from one ConfigMap or Secret. */
export interface Reference {
  readonly id: SourceId;
  /** A pod cannot start without the object. */
  readonly required: boolean;
  readonly env: KeyUse;
  readonly files: KeyUse;
  /** The keys among `files` that are mounted with a `subPath`, which a kubelet never refreshes. `*` is all. */
  readonly subPathKeys?: readonly string[];
}

interface Use extends Partial<KeyUse> {
  kind: SourceKind;
  ref: ObjectRef;
  via: 'env' | 'files';
  subPathKeys?: readonly string[];
}

const UNUSED: KeyUse = { all: false, keys: [], required: [] };
const EVERY_KEY: KeyUse = { ...UNUSED, all: true };

/** The ConfigMaps and Secrets that a pod's containers read: one entry for each, sorted by id. */
export function findReferences(pod: PodSpec | undefined): Reference[] {
  const containers = [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])];
  const mounts = groupBy(
    containers.flatMap((each) => each.volumeMounts ?? []),
    ({ name }) => name,
  );
  const subPathsOf = ({ name }: Volume) => mounts.get(name)?.map(({ subPath }) => subPath ?? '');
  // The API server accepts references to invalid names. No such object can exist, so skip them.
  const valid = [
    ...containers.flatMap(environmentUses),
    ...(pod?.volumes ?? []).flatMap((volume) => volumeUses(volume, subPathsOf(volume))),
  ].filter(({ ref }) => isObjectName(ref.name ?? ''));
  const uses = groupBy(valid, ({ kind, ref }): SourceId => `${kind}/${ref.name ?? ''}`);
  return [...uses.keys()].sort().map((id) => {
    const all: Use[] = uses.get(id) ?? [];
    const subPathKeys = [...new Set(all.flatMap((use) => use.subPathKeys ?? []))].sort();
    return {
      id,
      ...(subPathKeys.length > 0 && { subPathKeys }),
      required: all.some((use) => use.ref.optional !== true),
      env: merge(all.filter((use) => use.via === 'env')),
      files: merge(all.filter((use) => use.via === 'files')),
    };
  });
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
  // A subPath of `.` or `..data` (the kubelet's symlink) mounts the whole volume.
  const parts = paths?.filter((path) => path !== '.' && !path.startsWith('..')) ?? [];
  const onlySubPaths = parts.length === paths?.length;
  // The root of the volume is refreshed, but a mount of what `..data` pointed at is not.
  const isFrozen = paths?.some((path) => path.startsWith('..'));
  const projections = [volume, ...(volume.projected?.sources ?? [])];
  return SOURCE_KINDS.flatMap((kind) =>
    projections
      .flatMap((projection) => projection[SOURCE_TABLE[kind].refs.volume] ?? [])
      .map((ref): Use => ({
        kind,
        // A pod starts without a volume that no container mounts.
        ref: { name: ref.secretName ?? ref.name, optional: paths ? ref.optional : true },
        via: 'files',
        ...visibleKeys(ref, onlySubPaths ? paths : undefined),
        subPathKeys: isFrozen ? ['*'] : visibleKeys(ref, parts).keys,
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
