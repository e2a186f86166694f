import { RECORD } from '../base/names.js';
import type { KubeObject, Strings, WorkloadObject } from '../base/objects.js';
import { WORKLOAD_TABLE } from '../kinds/table.js';
import { templateOf } from '../kinds/workload.js';
import type { Decision } from './rule.js';
import type { Write } from './write.js';

export type PatchOperation =
  { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

/** New values by annotation name; null removes one. */
type AnnotationEdits = Record<string, string | null>;

export interface Edits {
  template: AnnotationEdits;
  workload: AnnotationEdits;
}

/** The annotations in which the incoming workload differs from the decision. */
export function editsFor(write: Write, decision: Decision): Edits {
  const differences = (names: string[], has: Strings, wanted: Partial<Strings>): AnnotationEdits =>
    Object.fromEntries(
      names
        .filter((name) => own(has, name) !== own(wanted, name))
        .map((name) => [name, own(wanted, name) ?? null]),
    );
  const { templateAnnotations, annotations } = write.incoming;
  return {
    template: differences(write.stampNames, templateAnnotations, decision.stamps),
    workload: differences([RECORD], annotations, { [RECORD]: decision.record }),
  };
}

const own = (from: Partial<Strings>, name: string) =>
  Object.hasOwn(from, name) ? from[name] : undefined;

export function needsEdit(write: Write, decision: Decision): boolean {
  const { template, workload } = editsFor(write, decision);
  return Object.keys(template).length + Object.keys(workload).length > 0;
}

/** The JSONPatch that makes `object` carry the decision. A patch that fails would deny the write. */
export function jsonPatch(
  object: WorkloadObject,
  write: Write,
  decision: Decision,
): PatchOperation[] {
  const { template, workload } = editsFor(write, decision);
  const { kind } = write.incoming;
  const podTemplate = templateOf(kind, object);
  return [
    ...(podTemplate
      ? annotate(`/${WORKLOAD_TABLE[kind].templatePath.join('/')}`, podTemplate, template)
      : []),
    ...annotate('', object, workload),
  ];
}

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
