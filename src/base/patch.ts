import type { KubeObject } from './objects.js';

export type PatchOperation =
  { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

/** New values by annotation name; null removes one. */
export type AnnotationEdits = Record<string, string | null>;

/** The JSONPatch that sets or removes annotations of the object at `base`. */
export function annotate(
  base: string,
  { metadata }: KubeObject,
  edits: AnnotationEdits,
): PatchOperation[] {
  const entries = Object.entries(edits);
  if (entries.length === 0) return [];
  if (!metadata) return [{ op: 'add', path: `${base}/metadata`, value: { annotations: edits } }];
  const parent = `${base}/metadata/annotations`;
  if (!metadata.annotations) return [{ op: 'add', path: parent, value: edits }];
  return entries.map(([name, value]) => {
    const path = `${parent}/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    return value === null ? { op: 'remove', path } : { op: 'add', path, value };
  });
}
