// Points a new pod's references at its revision's snapshots. The workload's own stay as they are.
import { at } from '../base/json.js';
import { PINNED } from '../base/names.js';
import type { ContainerSpec, ObjectRef, PodObject, PodSpec, Volume } from '../base/objects.js';
import { annotate, type PatchOperation } from '../base/patch.js';
import { findReferences } from '../sources/references.js';
import { parsePins, snapshotId, validPins, type Pins } from './pins.js';

const CONTAINER_FIELDS = ['initContainers', 'containers'] as const;
type Field = (typeof CONTAINER_FIELDS)[number] | 'volumes';

/**
 * Whether a container or a volume was in the pod as it was sent. The API server lists those in
 * `managedFields` before it calls any webhook, so what is not there was injected.
 */
function isOwn({ metadata }: PodObject, field: Field, { name }: ContainerSpec | Volume): boolean {
  const path = ['f:spec', `f:${field}`, `k:${JSON.stringify({ name })}`];
  const entries = metadata?.managedFields ?? [];
  return (
    entries.length === 0 || entries.some(({ fieldsV1 }) => at(fieldsV1, ...path) !== undefined)
  );
}

/** An injected container still counts as a reader of the pod's own volumes. */
function ownSpec(pod: PodObject): PodSpec {
  const containers = CONTAINER_FIELDS.flatMap((field) =>
    (pod.spec?.[field] ?? []).map((each) =>
      isOwn(pod, field, each) ? each : { volumeMounts: each.volumeMounts },
    ),
  );
  return { containers, volumes: pod.spec?.volumes?.filter((each) => isOwn(pod, 'volumes', each)) };
}

/** Each reference to a ConfigMap in the pod's own containers and volumes, with its JSON pointer. */
function referencesIn(pod: PodObject): [path: string, ref: ObjectRef | undefined][] {
  const own = <T extends ContainerSpec | Volume>(field: Field, items: T[] = []) =>
    items.flatMap((item, index) =>
      isOwn(pod, field, item) ? [[`/spec/${field}/${index}`, item] as const] : [],
    );
  const within = <T>(
    base: string,
    items: T[] | undefined,
    tail: string,
    pick: (item: T) => ObjectRef | undefined,
  ) =>
    (items ?? []).map((item, index): [string, ObjectRef | undefined] => [
      `${base}/${index}/${tail}`,
      pick(item),
    ]);
  return [
    ...CONTAINER_FIELDS.flatMap((field) => own(field, pod.spec?.[field])).flatMap(
      ([base, { env, envFrom }]) => [
        ...within(
          `${base}/env`,
          env,
          'valueFrom/configMapKeyRef',
          (each) => each.valueFrom?.configMapKeyRef,
        ),
        ...within(`${base}/envFrom`, envFrom, 'configMapRef', (each) => each.configMapRef),
      ],
    ),
    ...own('volumes', pod.spec?.volumes).flatMap(([base, { configMap, projected }]) => [
      [`${base}/configMap`, configMap] as [string, ObjectRef | undefined],
      ...within(
        `${base}/projected/sources`,
        projected?.sources,
        'configMap',
        (each) => each.configMap,
      ),
    ]),
  ];
}

/** The pins that a new pod is to be given. Undefined if it has none, or they are void. */
export const pinsOfPod = (pod: PodObject) =>
  validPins(pod.metadata?.annotations ?? {}, findReferences(ownSpec(pod)));

export function pinningPatch(pod: PodObject, { sources }: Pins): PatchOperation[] {
  const redirected = referencesIn(pod).flatMap(([path, ref]): PatchOperation[] => {
    const value = ref?.name === undefined ? undefined : sources[snapshotId(ref.name)];
    return value === undefined ? [] : [{ op: 'add', path: `${path}/name`, value }];
  });
  return [...redirected, ...annotate('', pod, { [PINNED]: 'true' })];
}

/** For a pod that is not being pinned: it keeps the mark only if it reads its snapshots already, as a copy does. */
export function unpinnedPatch(pod: PodObject): PatchOperation[] {
  const { annotations = {} } = pod.metadata ?? {};
  if (annotations[PINNED] === undefined) return [];
  const read = referencesIn(pod).map(([, ref]) => ref?.name);
  const names = Object.values(parsePins(annotations)?.sources ?? {});
  const isPinned = names.length > 0 && names.every((name) => read.includes(name));
  return isPinned ? [] : annotate('', pod, { [PINNED]: null });
}
