// What the jobs are told about a workload.
import { isDeepStrictEqual } from 'node:util';
import { DUE, RECORD } from '../../base/names.js';
import type { Settings } from '../../base/settings.js';
import type { Workload } from '../../kinds/workload.js';
import type { Intent } from '../../pacing/intent.js';
import type { Policy } from '../../policy/policy.js';
import type { PodHealth } from '../../rollout/pod-health.js';
import type { RolloutStatus } from '../../rollout/status.js';
import type { Source } from '../../sources/source.js';
import type { Evaluation } from '../../stamping/rule.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import type { Assessment } from './assess.js';

/** A workload as the leader keeps it. Only `observed/` changes it. */
export interface Observed {
  /** Such as `Deployment/shop/web`. */
  readonly id: string;
  readonly workload: Workload;
  /** Undefined while its namespace is not enabled, or a source has not been read. */
  readonly assessment: Assessment | undefined;
  /** The last of its sources that this leader has seen change, such as `secret/shop/db`. */
  readonly lastChanged?: string;
  /** When this leader first saw a source changed or missing, in Unix seconds. */
  readonly owedSince?: number;
  /** Each source that has changed since, as it was when it last matched the record. */
  readonly previousSources?: ReadonlyMap<string, Source | null>;
}

/** All that has just been worked out for a workload. The leader doesn't keep it, to save memory. */
export interface WorkloadView extends Pick<Observed, 'id' | 'workload' | 'assessment'> {
  observed: Observed;
  /** A write that would change nothing. It holds the parsed record, pins and refusal. */
  update: WorkloadUpdate;
  policy: Policy;
  rollout: RolloutStatus;
  /** The rule's answer to an apply. Undefined whenever `assessment` is. */
  evaluation?: Evaluation;
  /** Set if the rollout has failed, and the rule would take it back. */
  rollback?: Intent;
  /** Set if the record has yet to learn that the config is proven or has failed, or is to get a baseline. */
  proof?: Intent;
  /** Set if its pods have just been listed. */
  pods?: PodHealth[];
  /** This leader has not seen the workload before. */
  isFirst: boolean;
}

/** A source that has been read again, and has another version. Null is a source that is absent. */
export interface SourceRead {
  /** Such as `secret/shop/db`. */
  id: string;
  before: Source | null;
  after: Source | null;
}

/** A write to a workload, as the watch shows it afterwards. */
export interface WorkloadChange {
  /** Its `workload` is the new version, and its `assessment` is still that of the old one. */
  observed: Observed;
  before: WorkloadUpdate;
  after: WorkloadUpdate;
  isRecordRewritten: boolean;
  /** A Job or a restart has fallen due. */
  isDue: boolean;
  /** That, or the stamp has changed. */
  isRestamped: boolean;
  /** That, or the pod template has changed in another way. */
  isNewRevision: boolean;
}

/** Undefined if only the status or the scale has changed. */
export function changeOf(
  observed: Observed,
  old: Workload,
  settings: Settings,
): WorkloadChange | undefined {
  const { workload } = observed;
  const isSameTemplate = hasSameTemplate(old, workload);
  if (isSameTemplate && isDeepStrictEqual(old.annotations, workload.annotations)) return undefined;
  const before = WorkloadUpdate.unchanged(old, settings);
  const after = WorkloadUpdate.unchanged(workload, settings);
  const isDue = ![undefined, old.annotations[DUE]].includes(workload.annotations[DUE]);
  const isRestamped = isDue || !isDeepStrictEqual(before.stampsOn(old), before.stampsOn(workload));
  const isRecordRewritten = old.annotations[RECORD] !== workload.annotations[RECORD];
  const isNewRevision = isDue || !isSameTemplate;
  return { observed, before, after, isRecordRewritten, isDue, isRestamped, isNewRevision };
}

export const hasSameTemplate = (a: Workload, b: Workload) =>
  a.templateDigest === b.templateDigest &&
  isDeepStrictEqual(a.templateAnnotations, b.templateAnnotations);
