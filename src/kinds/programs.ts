// What a pod template tells of the programs in it, going by names alone.
import { posix } from 'node:path';
import type { ContainerSpec, PodSpec } from '../base/objects.js';
import { findReferences } from '../sources/references.js';
import type { SourceId } from '../sources/source.js';

/** Such as configmap-reload, prometheus-config-reloader and nats-server-config-reloader. */
const RELOAD_SIDECAR = /config-?(?:map)?-?reload/;

/** `nginx` for `docker.io/library/nginx:1.29`, or for `/usr/sbin/nginx`. */
const baseName = (path: unknown) =>
  typeof path === 'string' ? (posix.basename(path).split(/[:@]/)[0] ?? '') : '';

const containersOf = (spec: PodSpec | undefined): ContainerSpec[] => [
  ...(spec?.initContainers ?? []),
  ...(spec?.containers ?? []),
];

/** The sources that a reload sidecar mounts, so that the program takes a change in without a restart. */
export function reloadedSources(spec: PodSpec | undefined): SourceId[] {
  const containers = containersOf(spec).filter(({ image }) => RELOAD_SIDECAR.test(baseName(image)));
  if (containers.length === 0) return [];
  const mounted = containers.flatMap(({ volumeMounts = [] }) =>
    volumeMounts.map(({ name }) => name),
  );
  const volumes = spec?.volumes?.filter(({ name }) => mounted.includes(name));
  return findReferences({ volumes }).map(({ id }) => id);
}

/** The names that its programs may have. The API server takes such a name for their field manager. */
export const programNames = (spec: PodSpec | undefined) => [
  ...new Set(
    containersOf(spec).flatMap(({ name, image, command }) =>
      [name, image, command?.[0]].map(baseName),
    ),
  ),
];
