import { podOwnerOf } from '../kinds/workload-ref.js';
import { nameOf } from '../kinds/names.js';
import { workloadRow } from '../kinds/table.js';
import type { Workload } from '../kinds/workload.js';
import type { Intent } from '../pacing/intent.js';
import { hasFailed } from '../pacing/rollout.js';
import { planWave, type Candidate, type Trial, type Value, type Wave } from '../pacing/waves.js';
import { watchesKey } from '../sources/dependency.js';
import { isSourceId } from '../sources/source.js';
import { WorkloadUpdate } from '../stamping/update.js';
import { inputKey } from './inputs.js';
import type { Step } from './messages.js';
import { enter, planSoon, wantsTurn } from './phases.js';
import { isListed, type State, type Tracked } from './state.js';

/** Hands out turns under `--max-concurrent-rollouts`, and halts or resumes those that wait. */
export function giveTurns(step: Step): void {
  const { state } = step;
  state.planAt = undefined;
  const all = [...state.workloads.values()];
  const candidates = all.flatMap((each) => candidateOf(each) ?? []);
  if (candidates.length === 0 || !isListed(state)) return;

  const trials = all.flatMap((each) => [trialOf(step, each) ?? [], refusalOf(each) ?? []].flat());
  const granted = all
    .filter(({ phase }) => phase.name === 'writing' && phase.intent.type === 'go')
    .map((each) => ({ id: each.id, change: changeOf(each) }));
  const limit = state.settings.maxConcurrentRollouts;
  for (const [id, verdict] of planWave({
    trials,
    candidates,
    granted,
    limit,
    isProven: proofs(state),
  })) {
    const tracked = state.workloads.get(id);
    if (tracked) applyVerdict(step, tracked, verdict);
  }
  for (const { at, failed } of trials) {
    const timesOutAt = at * 1000 + state.settings.rolloutTimeout;
    if (!failed && timesOutAt > step.now) planSoon(step, timesOutAt);
  }
}

function applyVerdict(step: Step, tracked: Tracked, verdict: Intent): void {
  const { assessment, phase } = tracked;
  const isHalted = assessment?.waiting?.reason === 'halted';
  const isOnRecord = isHalted === (verdict.type === 'halt') && !assessment?.needsWrite;
  if (verdict.type !== 'go' && phase.name === 'blocked') return;
  if (verdict.type !== 'go' && isOnRecord)
    enter(step, tracked, { name: isHalted ? 'halted' : 'queued' });
  else enter(step, tracked, { name: 'due', intent: { ...verdict, config: assessment?.config } });
}

const changeOf = ({ assessment }: Tracked): Value[] =>
  [...(assessment?.differences ?? [])].flatMap(([source, { keys, isRefused }]) =>
    isRefused ? [] : keys.map((key) => ({ source, key })),
  );

function candidateOf(tracked: Tracked): Candidate | undefined {
  const { id, phase, assessment, rollout, workload } = tracked;
  if (!assessment?.waiting || !wantsTurn(assessment)) return undefined;
  if (!['queued', 'halted', 'due', 'blocked'].includes(phase.name)) return undefined;
  if (phase.name === 'due' && phase.intent.type === 'rollback') return undefined;
  const isUnfinished = rollout !== undefined && !rollout.ended;
  return {
    id,
    change: changeOf(tracked),
    waiting: assessment.waiting,
    health: isUnfinished
      ? 'recovering'
      : workload.progress.state === 'complete'
        ? 'healthy'
        : 'unhealthy',
    isFix: assessment.isFix ?? false,
    frozen: isUnfinished && workload.progress.frozen,
  };
}

function trialOf({ state, now }: Step, tracked: Tracked): Trial | undefined {
  const { id, workload, rollout, assessment, phase } = tracked;
  if (!rollout || rollout.ended) return undefined;
  const reads = readsOf(state, workload);
  const sources = new Set(
    rollout.sources.filter(isSourceId).map((each) => inputKey(each, workload)),
  );
  const predates = (value: Value) => hasChanged(tracked, value) && reads(value);
  return {
    id,
    name: nameOf(workload),
    at: rollout.at,
    failed:
      tracked.arriving?.crashing !== undefined ||
      hasFailed(
        rollout,
        workload.progress,
        workloadRow(podOwnerOf(workload).kind).hasSteps ? Infinity : state.settings.rolloutTimeout,
        now,
      ),
    retrying:
      ['reading', 'settling', 'queued', 'due', 'writing'].includes(phase.name) &&
      !workload.progress.frozen,
    isUnread: phase.name !== 'off' && !assessment,
    predates,
    tries(value) {
      if (!sources.has(value.source) || !reads(value)) return 'no';
      if (rollout.keys?.get(value.source)?.includes(value.key) === false) return 'no';
      if (assessment && !predates(value)) return 'yes';
      return assessment?.differences?.get(value.source)?.exact ? 'no' : 'maybe';
    },
  };
}

/** Config that a workload has taken back counts as failed for the others, as long as it stays refused. */
function refusalOf(tracked: Tracked): Trial | undefined {
  const { id, workload, assessment } = tracked;
  if (!assessment?.refused) return undefined;
  const isRefused = ({ source }: Value) => assessment.differences?.get(source)?.isRefused === true;
  return {
    id,
    name: nameOf(workload),
    at: assessment.refused.at,
    failed: true,
    retrying: false,
    predates: () => false,
    tries: (value) => (isRefused(value) && hasChanged(tracked, value) ? 'yes' : 'no'),
  };
}

/** Whether the value may differ from the one that the workload's pods were given. */
function hasChanged({ assessment }: Tracked, { source, key }: Value): boolean {
  const keys = assessment?.differences?.get(source)?.keys;
  return keys !== undefined && (key === '*' || keys.includes(key) || keys.includes('*'));
}

function readsOf(state: State, workload: Workload): (value: Value) => boolean {
  const recorded = WorkloadUpdate.unchanged(workload, state.settings).recordedDependencies();
  const bySource = new Map(recorded.map((each) => [inputKey(each.id, workload), each]));
  return ({ source, key }) => {
    const dependency = bySource.get(source);
    return dependency !== undefined && watchesKey(dependency, key);
  };
}

/** A value is proven by a workload that reads it, was started with it, and completed that rollout. */
function proofs(state: State): Wave['isProven'] {
  const known = new Map<string, boolean>();
  const proves = (tracked: Tracked, value: Value) =>
    tracked.assessment?.vouches === true &&
    (tracked.rollout?.ended === 'complete' || tracked.workload.progress.state === 'complete') &&
    !hasChanged(tracked, value) &&
    readsOf(state, tracked.workload)(value);
  return (value, by) => {
    const question = JSON.stringify([value, by]);
    const consumers = () => [...(state.inputs.get(value.source)?.consumers ?? [])];
    const answer =
      known.get(question) ??
      consumers().some(
        (each) => (by === undefined || nameOf(each.workload) === by) && proves(each, value),
      );
    known.set(question, answer);
    return answer;
  };
}
