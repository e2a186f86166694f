import type { WaitReason } from '../pacing/deferral.js';
import type { WorkloadRecord } from '../stamping/record.js';
import { describeWaiting } from './waiting.js';

/** Something to tell of a workload, as a Kubernetes Event and in the metrics. */
export interface Report {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** Set if a roll has begun to wait. */
  deferred?: WaitReason;
}

const MAX_KEYS_NAMED = 10;

export const WEBHOOK_UNREACHABLE: Report = {
  type: 'Warning',
  reason: 'WebhookUnreachable',
  message:
    'The webhook did not stamp this workload, so the controller wrote to it directly; run confighash doctor',
};

export const ADOPTION_BLOCKED: Report = {
  type: 'Warning',
  reason: 'AdoptionBlocked',
  message:
    'Recording its config would restart it, because another webhook changes its pod template; it will be recorded on its next write',
};

/** `causes` has the changed keys of each source, or none where they are not known. */
export function rollReport(causes: [id: string, keys: string[]][], isAdoption: boolean): Report {
  const named = causes.map(([id, keys]) => {
    const more = keys.length > MAX_KEYS_NAMED ? ` and ${keys.length - MAX_KEYS_NAMED} more` : '';
    return keys.length > 0 ? `${id} (${keys.slice(0, MAX_KEYS_NAMED).join(', ')}${more})` : id;
  });
  const why = isAdoption ? 'it was adopted with --adopt restart' : `${named.join(', ')} changed`;
  return { type: 'Normal', reason: 'ConfigChanged', message: `Rolled because ${why}` };
}

/** The waits and missing sources that one version of a record has, and the one before had not. */
export function reportsBetween(
  old: WorkloadRecord | undefined,
  { waiting, missing }: WorkloadRecord,
): Report[] {
  const reports: Report[] = [];
  if (waiting && waiting.reason !== old?.waiting?.reason) {
    const alarm = { flap: 'Flapping', halted: 'RolloutHalted' }[waiting.reason as string];
    reports.push({
      type: alarm ? 'Warning' : 'Normal',
      reason: alarm ?? 'RollDeferred',
      message: `The roll for ${waiting.sources.join(', ')} waits: ${describeWaiting(waiting)}`,
      deferred: waiting.reason,
    });
  }
  const lost = missing.filter((id) => !old?.missing.includes(id));
  if (lost.length > 0) {
    const message = `${lost.join(', ')} or a required key is missing, so new pods cannot start`;
    reports.push({ type: 'Warning', reason: 'SourceMissing', message });
  }
  return reports;
}
