import { ownersOf } from '../base/managers.js';
import { LAST_APPLIED } from '../base/names.js';
import type { ManagedFields, SourceObject, Strings } from '../base/objects.js';
import { ANNOTATIONS } from './manifest-hash.js';
import { DEFAULT_MANAGER, lastAppliedOf } from './ownership.js';

/**
 * Predicts a ConfigMap or Secret after an apply. A key that the manifest omits is removed only if
 * the last apply set it. Other managers' keys stay, and so do keys that came from `stringData`.
 */
export function afterApply(
  live: SourceObject | undefined,
  manifest: SourceObject,
  manager: string,
): SourceObject {
  const isClientSide = appliesClientSide(live, manager);
  // kubectl's own server-side apply keeps the annotation up to date. Other managers leave it stale.
  const last =
    isClientSide || manager === DEFAULT_MANAGER
      ? (lastAppliedOf(live) as SourceObject | undefined)
      : undefined;
  const merge = (
    path: string[],
    before: Strings | undefined,
    applied: Strings | undefined,
    wanted: Strings | undefined,
  ) => {
    const stays = (key: string) =>
      !Object.hasOwn(applied ?? {}, key) &&
      (isClientSide || !ownedOnlyBy(manager, live, [...path, key]));
    return {
      ...Object.fromEntries(Object.entries(before ?? {}).filter(([key]) => stays(key))),
      ...wanted,
    };
  };
  const section = (name: 'data' | 'binaryData') =>
    // A client-side apply removes a whole map that the manifest has dropped.
    last?.[name] && !manifest[name]
      ? {}
      : merge([name], live?.[name], last?.[name], manifest[name]);
  const annotations = merge(
    ['metadata', 'annotations'],
    live?.metadata?.annotations,
    last?.metadata?.annotations,
    manifest.metadata?.annotations,
  );
  const { stringData } = manifest;
  return {
    metadata: { annotations },
    data: section('data'),
    binaryData: section('binaryData'),
    stringData,
  };
}

function ownedOnlyBy(manager: string, live: SourceObject | undefined, path: string[]): boolean {
  const owners = ownersOf(live?.metadata, path);
  return owners.length > 0 && owners.every((owner) => owner.manager === manager);
}

/** Whether a manager applies as `kubectl apply` does without `--server-side`, as Argo CD can. */
function appliesClientSide(live: SourceObject | undefined, manager: string): boolean {
  const isOwn = (entry: ManagedFields) => entry.manager === manager;
  const entries = live?.metadata?.managedFields ?? [];
  if (entries.some((entry) => isOwn(entry) && entry.operation === 'Apply')) return false;
  const owners = ownersOf(live?.metadata, [...ANNOTATIONS, LAST_APPLIED]);
  return manager === DEFAULT_MANAGER || owners.some(isOwn);
}

/** A client-side apply drops a null in a map. A server-side apply stores "". */
export const dropsNulls = appliesClientSide;
