import { DUE, PINS, RECORD, REFUSED, ROLL } from '../base/names.js';
import type { Strings, WorkloadObject } from '../base/objects.js';
import { annotate, type AnnotationEdits, type PatchOperation } from '../base/patch.js';
import { workloadRow } from '../kinds/table.js';
import { templateOf } from '../kinds/workload.js';
import type { Decision } from './decision.js';
import type { WorkloadUpdate } from './update.js';

export interface Edits {
  template: AnnotationEdits;
  workload: AnnotationEdits;
}

/** The annotations in which the incoming workload differs from the decision. */
export function editsFor(update: WorkloadUpdate, decision: Decision): Edits {
  const differences = (names: string[], has: Strings, wanted: Partial<Strings>): AnnotationEdits =>
    Object.fromEntries(
      names
        .filter((name) => own(has, name) !== own(wanted, name))
        .map((name) => [name, own(wanted, name) ?? null]),
    );
  const { templateAnnotations, annotations } = update.incoming;
  return {
    template: differences([...update.stampNames, PINS], templateAnnotations, {
      ...decision.stamps,
      [PINS]: decision.pins,
    }),
    workload: differences([RECORD, REFUSED, DUE, ROLL], annotations, {
      [RECORD]: decision.record,
      [REFUSED]: decision.refusal,
      [DUE]:
        decision.outcome === 'left-out'
          ? undefined
          : (decision.due ?? update.stored?.annotations[DUE]),
    }),
  };
}

const own = (from: Partial<Strings>, name: string) =>
  Object.hasOwn(from, name) ? from[name] : undefined;

export function needsEdit(update: WorkloadUpdate, decision: Decision): boolean {
  const { template, workload } = editsFor(update, decision);
  return Object.keys(template).length + Object.keys(workload).length > 0;
}

/** The JSONPatch that makes `object` carry the decision. A patch that fails would deny the write. */
export function jsonPatch(
  object: WorkloadObject,
  update: WorkloadUpdate,
  decision: Decision,
): PatchOperation[] {
  const { template, workload } = editsFor(update, decision);
  const { kind } = update.incoming;
  const podTemplate = templateOf(kind, object);
  return [
    ...(podTemplate
      ? annotate(`/${workloadRow(kind).templatePath.join('/')}`, podTemplate, template)
      : []),
    ...annotate('', object, workload),
  ];
}
