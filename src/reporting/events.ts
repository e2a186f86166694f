import { nameOf } from '../kinds/names.js';
import type { Workload } from '../kinds/workload.js';
import type { WaitReason } from '../pacing/deferral.js';
import type { RolloutPhase } from '../rollout/status.js';
import type { Action } from '../stamping/action.js';
import type { WorkloadRecord } from '../stamping/record/record.js';
import { unblocking } from './remedy.js';
import { describeWaiting } from './waiting.js';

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

const warning = (reason: string, message: string): Report => ({ type: 'Warning', reason, message });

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
export const podStuck = (pod: string) =>
  warning(
    'PodStuck',
    `Its last rollout left ${pod} unready, and a StatefulSet does not replace such a pod; if it stays so, run: kubectl delete pod ${pod}`,
  );
export const podEvicted = (pod: string, why: string): Report => ({
  type: 'Normal',
  reason: 'PodEvicted',
  message: `Evicted ${pod}, ${why}`,
});
export const evictionFailed = (pod: string, cause: string) =>
  warning('EvictionFailed', `Cannot evict ${pod}: ${cause}`);
export const jobStarted = (job: string): Report => ({
  type: 'Normal',
  reason: 'JobStarted',
  message: `Started the Job ${job}, since its config changed`,
});
export const actionFailed = (cause: string) =>
  warning('WriteFailed', `confighash cannot start the Job or the restart that is due: ${cause}`);
export const podUnpinned = (pod: string) =>
  warning(
    'PodUnpinned',
    `${pod} could not be pinned, and reads the live ConfigMaps; run confighash doctor, and then delete the pod`,
  );
export const snapshotFailed = (cause: string) =>
  warning(
    'SnapshotFailed',
    `Cannot make its snapshots, so new pods read the live ConfigMaps: ${cause}`,
  );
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
type Causes = [id: string, keys: string[]][];

function nameCauses(causes: Causes): string {
  const named = causes.map(([id, keys]) => {
    const more = keys.length > MAX_KEYS_NAMED ? ` and ${keys.length - MAX_KEYS_NAMED} more` : '';
    return keys.length > 0 ? `${id} (${keys.slice(0, MAX_KEYS_NAMED).join(', ')}${more})` : id;
  });
  return named.join(', ');
}

/** `failure` is why its rollout failed, if that is what took it back. `others` wait for the same change. */
export function rollbackReport(
  workload: Workload,
  causes: Causes,
  failure: string | undefined,
  others: number,
): Report {
  const what = `The change to ${nameCauses(causes)}`;
  const message = [
    failure ? `${what} failed (${failure}), and was rolled back.` : `${what} was taken back.`,
    others > 0 &&
      `${others} other ${others === 1 ? 'workload waits' : 'workloads wait'} on the earlier config.`,
    `It stays out until the source changes, or you run: confighash release ${nameOf(workload)}`,
  ];
  return {
    type: failure ? 'Warning' : 'Normal',
    reason: 'RolledBack',
    message: message.filter(Boolean).join(' '),
  };
}

export function rollReport(causes: Causes, isAdoption: boolean, action?: Action): Report {
  const what = action
    ? { run: 'A Job is due', restart: 'Its pods are to restart' }[action]
    : 'Pod template updated';
  const why = isAdoption ? 'it was adopted with --adopt restart' : `${nameCauses(causes)} changed`;
  return {
    type: 'Normal',
    reason: 'ConfigChanged',
    message: `${what} because ${why}`,
  };
}

/** What has become of the rollout that a change of config began. */
export function rolloutReport(
  workload: Workload,
  outcome: Exclude<RolloutPhase, 'rolling'>,
  seconds: number,
  crashing?: string,
): Report {
  const { total, updated = 0 } = workload.progress;
  const pods = `${updated} of ${total} pods have the new config`;
  const report = {
    complete: {
      type: 'Normal' as const,
      reason: 'RolloutComplete',
      message: `${pods} and are available`,
    },
    failed: warning(
      'RolloutFailed',
      `The rollout has ${crashing ? `failed, since ${crashing} keeps crashing` : 'stopped making progress'}; ${total - updated} of ${total} pods keep the old config`,
    ),
    stalled: warning('RolloutStalled', `Only ${pods}; next step: ${unblocking(workload) ?? ''}`),
  }[outcome];
  return { ...report, rollout: { outcome, seconds } };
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
    reports.push(warning('SourceMissing', message));
  }
  return reports;
}
