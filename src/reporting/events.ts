import type { Waiting, WaitReason } from '../pacing/deferral.js';
import type { RolloutPhase } from '../rollout/status.js';
import type { Action } from '../stamping/action.js';
import type { WorkloadRecord } from '../stamping/record/record.js';
import { describeCulprit, describeUrgency, describeWaiting } from './waiting.js';

/** Something to tell of a workload, as a Kubernetes Event and in the metrics. */
export interface Report {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** Set if a roll has begun to wait. */
  deferred?: WaitReason;
  /** It counts in the metrics, but another Event tells of it. */
  isQuiet?: boolean;
  /** Set if a rollout for config has ended, or can go no further. */
  rollout?: { outcome: Exclude<RolloutPhase, 'rolling'>; seconds: number };
}

const MAX_KEYS_NAMED = 10;

export const warning = (reason: string, message: string): Report => ({
  type: 'Warning',
  reason,
  message,
});

export const WEBHOOK_UNREACHABLE = warning(
  'WebhookUnreachable',
  'The webhook did not stamp this workload, so the controller wrote to it directly; run confighash doctor',
);
export const ADOPTION_BLOCKED = warning(
  'AdoptionBlocked',
  'Recording its config would restart it, because another webhook changes its pod template; it will be recorded on its next write',
);
export const INSTALLATION_CLASH = warning(
  'InstallationClash',
  'Its record keeps being overwritten, so confighash has stopped writing it; does another installation serve this namespace?',
);
export const writeFailed = (cause: string) =>
  warning('WriteFailed', `confighash cannot write to it: ${cause}`);
export const notWatched = (limit: string) =>
  warning('NotWatched', `Its config is not watched: ${limit}`);
export const jobStarted = (job: string): Report => ({
  type: 'Normal',
  reason: 'JobStarted',
  message: `Started the Job ${job}, since its config changed`,
});
export const actionFailed = (cause: string) =>
  warning('WriteFailed', `confighash cannot start the Job or the restart that is due: ${cause}`);
export const immutableReplaced = (id: string) =>
  warning(
    'ImmutableReplaced',
    `${id} is or was immutable, so a node that runs a pod with the old data can give that to new pods too; use a new name`,
  );

/** The reasons of the Events that explain why a workload stays pending or unrecorded. */
export const OBSTACLES = [
  ADOPTION_BLOCKED.reason,
  INSTALLATION_CLASH.reason,
  writeFailed('').reason,
];

/** `causes` has the changed keys of each source, or none where they are not known. */
export type Causes = [id: string, keys: string[]][];

export function nameCauses(causes: Causes): string {
  const named = causes.map(([id, keys]) => {
    const more = keys.length > MAX_KEYS_NAMED ? ` and ${keys.length - MAX_KEYS_NAMED} more` : '';
    return keys.length > 0 ? `${id} (${keys.slice(0, MAX_KEYS_NAMED).join(', ')}${more})` : id;
  });
  return named.join(', ');
}

export function rollReport(
  causes: Causes,
  isAdoption: boolean,
  { action, record }: { action?: Action; record?: WorkloadRecord },
): Report {
  const what = action
    ? { run: 'A Job is due', restart: 'Its pods are to restart' }[action]
    : 'Pod template updated';
  const why = isAdoption ? 'it was adopted with --adopt restart' : `${nameCauses(causes)} changed`;
  return {
    type: 'Normal',
    reason: 'ConfigChanged',
    message: `${what} because ${why}${record?.urgent ? `; ${describeUrgency(record.urgent)}` : ''}`,
  };
}

/** The waits and missing sources that one version of a record has, and the one before had not. */
export function reportsBetween(
  old: WorkloadRecord | undefined,
  { waiting, missing }: WorkloadRecord,
): Report[] {
  const reports: Report[] = [];
  if (waiting && isNewWait(waiting, old?.waiting)) {
    // A pinned workload's Secret may be queued while its ConfigMap is halted.
    const isHalted = waiting.reason === 'halted' || (waiting.kept && !old?.waiting?.kept);
    reports.push(isHalted ? haltReport(waiting) : deferralReport(waiting));
  } else if (waiting?.after && waiting.after !== old?.waiting?.after) {
    reports.push({ ...deferralReport(waiting), deferred: undefined });
  } else if (waiting?.reason === 'halted' && waiting.by !== old?.waiting?.by) {
    reports.push({ ...haltReport(waiting), deferred: undefined });
  }
  const lost = missing.filter((id) => !old?.missing.includes(id));
  if (lost.length > 0) {
    const message = `${lost.join(', ')} or a required key is missing, so new pods cannot start`;
    reports.push(warning('SourceMissing', message));
  }
  return reports;
}

const isNewWait = ({ reason, kept, detail }: Waiting, old: Waiting | undefined) =>
  reason !== old?.reason ||
  (kept !== undefined && !old.kept) ||
  (detail === 'unreadable' && old.detail !== detail);

/** The waits that nobody has asked for, with the reasons of their Events. */
const ALARMS: Partial<Record<WaitReason, string>> = {
  flap: 'Flapping',
  policy: 'PoliciesUnreadable',
};

function deferralReport(waiting: Waiting): Report {
  const alarm = ALARMS[waiting.reason];
  const isAlarm = alarm !== undefined || waiting.detail === 'unreadable';
  const sources = waiting.sources.filter((id) => !waiting.kept?.[id]);
  return {
    type: isAlarm ? 'Warning' : 'Normal',
    reason: alarm ?? 'RollDeferred',
    message: `The roll for ${sources.join(', ')} waits: ${describeWaiting(waiting)}`,
    deferred: waiting.reason,
  };
}

function haltReport({ sources, kept, by, reason }: Waiting): Report {
  const names = (reason === 'halted' ? sources : Object.keys(kept ?? {})).join(', ');
  const isSafe = reason !== 'halted' || sources.every((id) => kept?.[id]);
  const safety = isSafe
    ? 'This workload is safe: its pods, new ones too, keep the earlier config.'
    : 'The running pods were not restarted, but a pod that starts now gets the new content.';
  const message = `${safety} The roll for ${names} is halted, because the rollout of ${describeCulprit(by)} failed with that change. Fix or restore ${names}, and the rolls go on. To see who waits, run: confighash status`;
  return { ...warning('RolloutHalted', message), deferred: 'halted' };
}
