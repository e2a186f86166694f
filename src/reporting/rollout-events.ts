// The Events for how a rollout has ended. Each says whether the workload is safe, what to fix, and
// last what to run.
import { nameOf } from '../kinds/names.js';
import { commandFor } from '../kinds/workload-ref.js';
import type { Workload } from '../kinds/workload.js';
import { identifyRevision, proofOf } from '../rollout/proof.js';
import { revisionStartOf } from '../rollout/record.js';
import type { RolloutPhase, RolloutStatus } from '../rollout/status.js';
import type { WorkloadUpdate } from '../stamping/update.js';
import { nameCauses, warning, type Causes, type Report } from './events.js';
import { unblocking } from './remedy.js';

const command = (name: string, workload: Workload) =>
  `confighash ${name} ${nameOf(workload)} -n ${workload.namespace}`;

interface Rollback {
  /** Why its rollout failed, if that is what took it back. */
  failure?: string;
  /** How many workloads wait for the same change. */
  others: number;
  /** How to skip an Argo Rollout's steps, if the way back leads through them. */
  steps?: string;
}

export function rollbackReport(
  workload: Workload,
  causes: Causes,
  { failure, others, steps }: Rollback,
): Report {
  const what = `The change to ${nameCauses(causes)}`;
  const sources = causes.map(([id]) => id).join(', ');
  const message = [
    steps
      ? 'This workload is on its way back to the ConfigMaps that it ran before.'
      : 'This workload is safe: it is back on the ConfigMaps that it ran before.',
    failure ? `${what} failed (${failure}), and was rolled back.` : `${what} was taken back.`,
    others > 0 &&
      `${others} other ${others === 1 ? 'workload waits' : 'workloads wait'} on the earlier config.`,
    `Fix ${sources}: the present content stays out, and the next change is rolled by itself.`,
    steps ?? `To see what changed, run: ${command('history', workload)}`,
  ];
  return {
    type: failure ? 'Warning' : 'Normal',
    reason: 'RolledBack',
    message: message.filter(Boolean).join(' '),
  };
}

/** Such as `web-0 kept crashing`. */
export function whyItFailed({ reason, pod }: RolloutStatus): string {
  if (pod) return `${pod} kept crashing`;
  return reason === 'Aborted' ? 'the rollout was aborted' : 'the rollout made no progress';
}

/** What has become of the rollout that a change of config began. */
export function rolloutReport(
  update: WorkloadUpdate,
  outcome: Exclude<RolloutPhase, 'rolling'>,
  seconds: number,
  { reason, pod }: RolloutStatus,
): Report {
  const workload = update.incoming;
  const { total, updated = 0 } = workload.progress;
  const pods = `${updated} of ${total} pods have the new config`;
  const rollout = { outcome, seconds };
  if (outcome === 'complete')
    return {
      type: 'Normal',
      reason: 'RolloutComplete',
      message: workload.updatesInPlace
        ? `${updated} of ${total} pods were updated in place, so they keep the old config until they are deleted`
        : `${pods} and are available`,
      rollout,
    };
  if (outcome === 'stalled')
    return {
      ...warning('RolloutStalled', `Only ${pods}; next step: ${unblocking(workload) ?? ''}`),
      rollout,
    };
  const stopped = reason === 'Aborted' ? 'was aborted' : 'has stopped making progress';
  const how = pod ? `has failed, since ${pod} keeps crashing` : stopped;
  const message = `The rollout ${how}; ${total - updated} of ${total} pods keep the old config. ${afterFailure(update)}`;
  return { ...warning('RolloutFailed', message), rollout };
}

/** Why confighash has not rolled back, and what to do. */
function afterFailure({
  incoming: workload,
  record,
  pins,
  backPins,
  refusal,
}: WorkloadUpdate): string {
  const { proven, unproven } = proofOf(workload, record);
  const sources = unproven?.sources ?? record?.cause ?? [];
  const names = sources.join(', ');
  const why = `To see its pods, run: ${command('why', workload)}`;
  if (revisionStartOf(record).isUndo) {
    const fix = names ? `Restore ${names}.` : 'Look at its pod template, and at its pods.';
    const release = refusal
      ? ' The refused ConfigMaps may be fine, and "confighash release" tries them again.'
      : '';
    return `It still fails after the rollback, so the cause is elsewhere. ${fix}${release} ${why}`;
  }
  const isNewTemplate = proven && proven.template !== identifyRevision(workload, record).template;
  const undo = commandFor(workload, 'undo');
  if (isNewTemplate && pins && undo)
    return `Nothing was rolled back, since the new pod template and the new ${names || 'config'} may need each other. Fix either, or to take both back, run: ${undo}`;
  if (sources.some((id) => backPins?.sources[id] !== undefined))
    return `Fix ${names}, or to put the earlier config back, run: ${command('rollback', workload)}`;
  return `confighash keeps no earlier copy of this config. Fix or restore ${names || 'it'}, and the workload rolls again. ${why}`;
}
