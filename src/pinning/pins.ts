// Pins say which snapshot of each ConfigMap a revision's pods read. They are an annotation of the pod
// template, such as {"of":"Deployment/web","stamp":"h…","key":"…","refs":"…","sources":
// {"configmap/app":"app-3f9c2b71d0aa"}}. Equal config gives equal text, and so the same ReplicaSet.
import { createHash } from 'node:crypto';
import * as v from 'valibot';
import { parseAs } from '../base/format.js';
import { isObjectName, PINS } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Dependency } from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import type { Reference } from '../sources/references.js';
import type { SourceId } from '../sources/source.js';

const PREFIX = 'configmap/';
const MAX_PINS = 1000;

/** Only a ConfigMap of the pod's own namespace can be pinned. */
export const isPinnable = (id: string): id is SourceId =>
  id.startsWith(PREFIX) && isObjectName(id.slice(PREFIX.length));

const Short = v.pipe(v.string(), v.regex(/^[0-9a-z]{1,24}$/));

export const PinsFormat = v.object({
  /** The workload that they are for. */
  of: v.pipe(v.string(), v.regex(/^[-.\w]{1,317}\/[-.a-z0-9]{1,253}$/)),
  /** Pins are void under another stamp, or if the pinned sources are read in another way. */
  stamp: Short,
  refs: Short,
  /** The id of the key under which the snapshots were named. */
  key: Short,
  sources: v.pipe(
    v.record(v.pipe(v.string(), v.check(isPinnable)), v.pipe(v.string(), v.check(isObjectName))),
    v.minEntries(1),
    v.maxEntries(MAX_PINS),
  ),
});

export type Pins = v.InferOutput<typeof PinsFormat>;
export type SnapshotNames = Pick<Pins, 'sources'>;

export const parsePins = (annotations: Strings | undefined) =>
  parseAs(PinsFormat, annotations?.[PINS]);

export const formatPins = ({ of, stamp, key, refs, sources }: Pins) =>
  JSON.stringify({ of, stamp, key, refs, sources });

export const pinnedIds = (pins: SnapshotNames | undefined) =>
  Object.keys(pins?.sources ?? {}) as SourceId[];

/** The id under which a source's snapshot is read, such as `configmap/app-3f9c2b71d0aa`. */
export const snapshotId = (name: string): SourceId => `${PREFIX}${name}`;

export const ownerName = ({ kind, name }: { kind: string; name: string }) => `${kind}/${name}`;

/** A digest of how the pinned sources are read. It needs no key, since it covers only names that the pod shows anyway. */
export function digestReferences(references: readonly Reference[], ids: readonly string[]): string {
  const covered = references
    .filter(({ id }) => ids.includes(id))
    .map(({ id, required, env, files }) => [
      id,
      required,
      ...[env, files].map((use) => [use.all, use.keys, use.required]),
    ]);
  return createHash('sha256').update(JSON.stringify(covered)).digest('hex').slice(0, 12);
}

export const coversReferences = (pins: Pins, references: readonly Reference[]) =>
  pins.refs === digestReferences(references, pinnedIds(pins));

/** The pins of a pod or a pod template, unless they are void. */
export function validPins(
  annotations: Strings,
  references: readonly Reference[],
): Pins | undefined {
  const pins = parsePins(annotations);
  const isValid =
    pins && Object.values(annotations).includes(pins.stamp) && coversReferences(pins, references);
  return isValid ? pins : undefined;
}

/** The keys without which a pod cannot start, whether or not it reads them. */
export const requiredKeys = ({ reference }: Dependency) => [
  ...(reference?.env.required ?? []),
  ...(reference?.files.required ?? []),
];

/** Such as `app-3f9c2b71d0aa`. Revisions of one workload share it if their content is equal. */
export function snapshotName(
  key: HashKey,
  of: string,
  dependency: Dependency,
  digest: string,
): string {
  const start = dependency.id.slice(PREFIX.length, PREFIX.length + 200).replace(/[-.]+$/, '');
  return `${start}-${key.digest('snapshot', [of, digest, ...requiredKeys(dependency)]).slice(0, 12)}`;
}

/** A dependency on just what the pod template reads, whatever annotations add or leave out. */
export const asReferenced = (reference: Reference): Dependency => ({
  id: reference.id,
  reference,
  extra: [],
  ignored: [],
  matched: false,
});
