// Describes a workload to the wave scheduler: as one that waits, or as one whose rollout others depend on.
import type { Settings } from '../../base/settings.js';
import { nameOf } from '../../kinds/names.js';
import { haltsOthers } from '../../pacing/wave-rollout.js';
import type { Pool, SlotUser } from '../../pacing/slots.js';
import { ELSEWHERE, type ActiveRollout, type Candidate, type Value } from '../../pacing/waves.js';
import { isPolicy } from '../../policy/config-policy.js';
import type { Policy } from '../../policy/policy.js';
import type { WaveRollout } from '../../rollout/record.js';
import type { RolloutStatus } from '../../rollout/status.js';
import { watchesKey } from '../../sources/dependency.js';
import type { HashKey } from '../../sources/key.js';
import { isSourceId } from '../../sources/source.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import { sourceKey } from '../observed/sources.js';
import type { Observed } from '../observed/workload.js';
import { isMoving, isOneOf, wantsTurn, type Phase } from '../rolls/phase.js';

export interface Member {
  observed: Observed;
  /** Its last rollout for config, and how that is doing. */
  rollout: WaveRollout | undefined;
  status: RolloutStatus;
  /** The keys that the rollout brought, by source, where they are known. */
  keys: Map<string, string[]> | undefined;
  pool: Pool | undefined;
  /** Since when it has had its slot, through any rolls on top of each other. In Unix seconds. */
  slotSince: number | undefined;
}

type MemberNow = Member & { phase: Phase };

/** What the scheduler's view of a member depends on, beside the member itself. */
interface Context {
  settings: Settings;
  key: HashKey;
  now: number;
}

export function poolOf(namespace: string, { maxConcurrentRollouts }: Policy): Pool | undefined {
  const { value: limit, from } = maxConcurrentRollouts;
  return isPolicy(from) && limit > 0 ? { id: `${namespace} ${from}`, limit } : undefined;
}

export const slotUserOf = ({ observed: { id, workload }, pool }: Member): SlotUser => ({
  id,
  namespace: workload.namespace,
  pool,
});

/** When its rollout stops counting against other namespaces, in milliseconds. */
export const overdueAt = ({ slotSince = Infinity }: Member, { rolloutTimeout }: Settings) =>
  slotSince * 1000 + rolloutTimeout;

/** A name for a workload that tells nothing to a team in another namespace. */
export const aliasOf = ({ id }: Observed, key: HashKey) =>
  ELSEWHERE + key.digest('workload', [id]).slice(0, 12);

/** The values that the workload's next roll would bring. */
export const changeOf = ({ assessment }: Observed, { withHalted = true } = {}): Value[] =>
  [...(assessment?.differences ?? [])].flatMap(([source, { keys, isRefused, isHalted }]) =>
    isRefused || (isHalted && !withHalted) ? [] : keys.map((key) => ({ source, key })),
  );

/** Whether the value may differ from the one that the workload's pods were given. */
export function hasChanged({ assessment }: Observed, { source, key }: Value): boolean {
  const keys = assessment?.differences?.get(source)?.keys;
  return keys !== undefined && (key === '*' || keys.includes(key) || keys.includes('*'));
}

/** A test for whether the workload's pods read a value. */
export function readsOf(update: WorkloadUpdate): (value: Value) => boolean {
  const recorded = update.recordedDependencies();
  const bySource = new Map(recorded.map((each) => [sourceKey(each.id, update.incoming), each]));
  return ({ source, key }) => {
    const dependency = bySource.get(source);
    return dependency !== undefined && watchesKey(dependency, key);
  };
}

/** A workload that is due for any other write, such as a rollback, gets no turn meanwhile. */
const TURNS = ['go', 'wait', 'halt'];

/** Whether a roll would replace none of the workload's pods. */
export function isIdle({ observed, rollout }: Member): boolean {
  const { state, frozen } = observed.workload.progress;
  return state === 'empty' || (frozen && !(rollout && !rollout.ended));
}

export function candidateOf(member: MemberNow): Candidate | undefined {
  const { observed, rollout, phase } = member;
  const { assessment, workload } = observed;
  if (!assessment?.waiting || !wantsTurn(assessment)) return undefined;
  if (!isOneOf(phase, 'queued', 'halted', 'due', 'blocked')) return undefined;
  if (phase.name === 'due' && !TURNS.includes(phase.intent.type)) return undefined;
  const isUnfinished = rollout !== undefined && !rollout.ended;
  const isHealthy = workload.progress.state === 'complete';
  return {
    ...slotUserOf(member),
    config: assessment.config,
    change: changeOf(observed),
    rest: assessment.halted && {
      config: assessment.halted.otherConfig,
      change: changeOf(observed, { withHalted: false }),
    },
    waiting: assessment.waiting,
    isIdle: isIdle(member),
    health: isUnfinished ? 'recovering' : isHealthy ? 'healthy' : 'unhealthy',
    isFix: assessment.isFix ?? false,
    frozen: isUnfinished && workload.progress.frozen,
  };
}

export const activeRolloutsOf = (member: MemberNow, context: Context): ActiveRollout[] =>
  [unfinishedRollout(member, context) ?? [], refusedRollout(member) ?? []]
    .flat()
    .map((rollout) => ({
      ...slotUserOf(member),
      name: nameOf(member.observed.workload),
      alias: () => aliasOf(member.observed, context.key),
      ...rollout,
    }));

type RolloutState = Omit<ActiveRollout, 'id' | 'namespace' | 'name' | 'alias'>;

function unfinishedRollout(
  member: MemberNow,
  { settings, now }: Context,
): RolloutState | undefined {
  const { observed, rollout, status, keys, phase } = member;
  const { workload, assessment } = observed;
  if (!rollout || rollout.ended) return undefined;
  const reads = readsOf(WorkloadUpdate.unchanged(workload, settings));
  const sources = new Set(
    rollout.sources.filter(isSourceId).map((each) => sourceKey(each, workload)),
  );
  const predates = (value: Value) => hasChanged(observed, value) && reads(value);
  return {
    at: rollout.at,
    isOverdue: now >= overdueAt(member, settings),
    failed: haltsOthers(status, now),
    retrying: isMoving(phase) && !workload.progress.frozen,
    isUnread: phase.name !== 'off' && !assessment,
    predates,
    tries(value) {
      if (!sources.has(value.source) || !reads(value)) return 'no';
      if (keys?.get(value.source)?.includes(value.key) === false) return 'no';
      if (assessment && !predates(value)) return 'yes';
      return assessment?.differences?.get(value.source)?.exact ? 'no' : 'maybe';
    },
  };
}

/** Config that a workload has taken back counts as a failed rollout, for as long as it stays refused. */
function refusedRollout({ observed }: MemberNow): RolloutState | undefined {
  const { assessment } = observed;
  if (!assessment?.refused) return undefined;
  const isRefused = ({ source }: Value) => assessment.differences?.get(source)?.isRefused === true;
  return {
    at: assessment.refused.at,
    failed: true,
    retrying: false,
    predates: () => false,
    tries: (value) => (isRefused(value) && hasChanged(observed, value) ? 'yes' : 'no'),
  };
}
