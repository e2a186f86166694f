// Describes a workload to the wave scheduler: as one that waits, or as one whose rollout others depend on.
import type { Settings } from '../../base/settings.js';
import { healthOf } from '../../pacing/queue.js';
import { haltsOthers } from '../../pacing/wave-rollout.js';
import type { Pool, SlotUser } from '../../pacing/slots.js';
import type { ActiveRollout, Candidate, Value } from '../../pacing/waves.js';
import { isPolicy } from '../../policy/config-policy.js';
import type { Policy } from '../../policy/policy.js';
import type { WaveRollout } from '../../rollout/record.js';
import type { RolloutStatus } from '../../rollout/status.js';
import { watchesKey } from '../../sources/dependency.js';
import type { HashKey } from '../../sources/key.js';
import { isSourceId, sourceKey } from '../../sources/source.js';
import { WorkloadUpdate } from '../../stamping/update.js';
import type { FleetsJob } from '../fleets/job.js';
import type { Observed } from '../observed/workload.js';
import type { RollsJob } from '../rolls/job.js';
import { isMoving, isOneOf, wantsTurn, type Phase } from '../rolls/phase.js';
import { aliasOf, shortNameOf } from './names.js';

export interface Member {
  observed: Observed;
  /** Its last rollout for config, and how that is doing. */
  rollout: WaveRollout | undefined;
  status: RolloutStatus;
  /** The keys that the rollout brought, by source, where they are known. */
  keys: Map<string, string[]> | undefined;
  pool: Pool | undefined;
  order: number;
  /** Since when it has had its slot, through any rolls on top of each other. In Unix seconds. */
  slotSince: number | undefined;
  /** The values that its next roll would bring. */
  change: Value[];
  /** Set if it waits for a turn. A round goes over all members, so this is worked out beforehand. */
  candidate?: Candidate;
}

/** What the scheduler's view of a member depends on, beside the member itself. */
interface Context {
  settings: Settings;
  key: HashKey;
  now: number;
  fleets: FleetsJob;
  rolls: Pick<RollsJob, 'phaseOf'>;
}

export function poolOf(namespace: string, { maxConcurrentRollouts }: Policy): Pool | undefined {
  const { value: limit, from } = maxConcurrentRollouts;
  return isPolicy(from) && limit > 0 ? { id: `${namespace} ${from}`, limit } : undefined;
}

/** The member as it counts for a rollout of these sources. */
export function slotUserOf(
  { observed, pool }: Member,
  sources: string[],
  fleets: FleetsJob,
): SlotUser {
  const {
    id,
    workload: { namespace },
  } = observed;
  const own = pool ? [pool] : [];
  const [copy] = sources.flatMap((source) => fleets.copyOf(observed, source) ?? []);
  if (!copy)
    return { id, namespace, team: namespace, line: `${namespace} ${sources[0] ?? ''}`, pools: own };
  const { from: team, limit } = copy.fleet;
  const shared = { id: `all of ${team}`, limit, isShared: true };
  return { id, namespace, team, line: copy.name, pools: [...own, shared] };
}

export const sourcesIn = (change: Value[]) => change.map(({ source }) => source);

/** When its rollout stops counting against other namespaces, in milliseconds. */
export const overdueAt = ({ slotSince = Infinity }: Member, { rolloutTimeout }: Settings) =>
  slotSince * 1000 + rolloutTimeout;

/** The values that the workload's next roll would bring. */
export const changeOf = (
  observed: Observed,
  fleets: FleetsJob,
  { withHalted = true } = {},
): Value[] =>
  [...(observed.assessment?.differences ?? [])].flatMap(
    ([source, { keys, isRefused, isHalted, isSpared }]) => {
      if (isRefused || isSpared || (isHalted && !withHalted)) return [];
      const copies = fleets.copyOf(observed, source)?.copies;
      return keys.map((key) => ({ source, key, copies }));
    },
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

/** Whether a roll would replace none of the workload's pods. */
export const isIdle = ({ observed, rollout }: Pick<Member, 'observed' | 'rollout'>) =>
  healthOf(observed.workload, rollout !== undefined && !rollout.ended).isIdle;

const TURNS = ['go', 'wait', 'halt'];

/** A workload that is due for any other write, such as a rollback, gets no turn meanwhile. */
export const mayTakeTurn = (phase: Phase) =>
  phase.name === 'due'
    ? TURNS.includes(phase.intent.type)
    : isOneOf(phase, 'queued', 'halted', 'blocked');

export function candidateOf(member: Member, fleets: FleetsJob): Candidate | undefined {
  const { observed, rollout, change } = member;
  const { assessment, workload } = observed;
  if (!assessment?.waiting || !wantsTurn(assessment)) return undefined;
  const isUnfinished = rollout !== undefined && !rollout.ended;
  return {
    ...slotUserOf(member, sourcesIn(change), fleets),
    ...healthOf(workload, isUnfinished),
    order: member.order,
    config: assessment.config,
    change,
    rest: assessment.halted && {
      config: assessment.halted.otherConfig,
      change: changeOf(observed, fleets, { withHalted: false }),
      needsNoTurn: assessment.outcome === 'rolled',
    },
    waiting: assessment.waiting,
    isFix: assessment.isFix ?? false,
    frozen: isUnfinished && workload.progress.frozen,
  };
}

export function activeRolloutsOf(member: Member, context: Context): ActiveRollout[] {
  const { observed } = member;
  const { fleets, key } = context;
  const states = [unfinishedRollout(member, context) ?? [], refusedRollout(member) ?? []].flat();
  return states.map(({ isStalling, ...rollout }) => {
    const asOwn = (value: Value) => (isStalling ? value : fleets.asOwn(observed, value));
    return {
      ...slotUserOf(member, sourcesOfRollout(member), fleets),
      name: shortNameOf(observed),
      alias: () => aliasOf(observed, key),
      ...rollout,
      tries: (value) => rollout.tries(asOwn(value)),
      predates: (value) => rollout.predates(asOwn(value)),
    };
  });
}

type RolloutState = Omit<ActiveRollout, Exclude<keyof SlotUser, 'isOverdue'> | 'name' | 'alias'> & {
  /** It has not failed, but is paused, soaking or restarted past its time. The rest of a fleet goes on. */
  isStalling?: boolean;
};

const sourcesOfRollout = ({ rollout, observed }: Member) =>
  (rollout?.sources ?? []).filter(isSourceId).map((id) => sourceKey(id, observed.workload));

function unfinishedRollout(
  member: Member,
  { settings, now, rolls }: Context,
): RolloutState | undefined {
  const { observed, rollout, status, keys } = member;
  const { workload, assessment } = observed;
  if (!rollout || rollout.ended) return undefined;
  const phase = rolls.phaseOf(observed);
  const reads = readsOf(WorkloadUpdate.unchanged(workload, settings));
  const sources = new Set(sourcesOfRollout(member));
  const [isOverdue, failed] = [now >= overdueAt(member, settings), haltsOthers(status, now)];
  const predates = (value: Value) => hasChanged(observed, value) && reads(value);
  return {
    at: rollout.at,
    isOverdue,
    failed,
    isStalling: status.phase !== 'failed' && (isOverdue || failed),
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
function refusedRollout({ observed }: Member): RolloutState | undefined {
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
