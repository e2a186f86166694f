import { ownersOf } from '../base/managers.js';
import type { ManagedFields, SourceObject, Strings } from '../base/objects.js';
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
  // Only kubectl uses the last-applied-configuration annotation.
  const last =
    manager === DEFAULT_MANAGER ? (lastAppliedOf(live) as SourceObject | undefined) : undefined;
  const merge = (
    path: string[],
    before: Strings | undefined,
    applied: Strings | undefined,
    wanted: Strings | undefined,
  ) => {
    const stays = (key: string) =>
      !Object.hasOwn(applied ?? {}, key) && !ownedOnlyBy(manager, live, [...path, key]);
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

/** Whether the apply is client-side, which drops a null in a map. Server-side apply stores "". */
export function dropsNulls(live: SourceObject | undefined, manager: string): boolean {
  const isApplier = ({ manager: name, operation }: ManagedFields) =>
    name === manager && operation === 'Apply';
  return manager === DEFAULT_MANAGER && !live?.metadata?.managedFields?.some(isApplier);
}
