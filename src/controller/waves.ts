import type { Signal } from '../pacing/intent.js';

/**
 * Consumers of one change begin to wait at about the time that the first of them rolls. A roll that
 * is older than this, in seconds, belongs to an earlier change.
 */
const SAME_CHANGE_SECONDS = 60;

/** A workload that rolled for config. Sources are cluster-wide topics; times are Unix seconds. */
export interface Rollout {
  key: string;
  name: string;
  at: number;
  sources: string[];
  state: 'running' | 'complete' | 'failed';
  /** The sources that have changed again since; `unknown` until it has been looked at. */
  superseded: string[] | 'unknown';
}

/** A workload whose roll waits only for its turn. */
export interface Candidate {
  key: string;
  sources: string[];
  since: number;
  released: number | undefined;
  /** `recovering`: its last roll for config has not completed. */
  health: 'idle' | 'recovering' | 'healthy' | 'unhealthy';
  granted: boolean;
}

interface SourceStatus {
  /** When the newest completed rollout of the present content began. */
  proven: number;
  failure?: Rollout;
  running: boolean;
  /** A failure may be hidden here, so nothing is decided until it is known. */
  unclear: boolean;
}

/** Whoever is already broken by a source tries its next version first; the unhealthy go last. */
const ORDER = ['idle', 'recovering', 'healthy', 'unhealthy'];

/** Which candidates may roll now, and which are halted. The others go on waiting. */
export function planWaves(
  rollouts: readonly Rollout[],
  candidates: readonly Candidate[],
  limit: number,
): Map<string, Signal> {
  const statusOf = summarize(rollouts);
  const slots = new Set(rollouts.filter(({ state }) => state === 'running').map(({ key }) => key));
  const verdicts = new Map<string, Signal>();
  const grant = ({ key, sources, health }: Candidate) => {
    verdicts.set(key, { type: 'go' });
    if (health === 'idle') return;
    slots.add(key);
    for (const source of sources) statusOf(source).running = true;
  };
  candidates.filter(({ granted, health }) => granted || health === 'idle').forEach(grant);

  const queue = candidates
    .filter(({ key }) => !verdicts.has(key))
    .sort(
      (a, b) =>
        ORDER.indexOf(a.health) - ORDER.indexOf(b.health) ||
        a.since - b.since ||
        (a.key < b.key ? -1 : 1),
    );
  for (const candidate of queue) {
    const statuses = candidate.sources.map(statusOf);
    if (statuses.some(({ unclear }) => unclear)) continue;
    const began = candidate.since - SAME_CHANGE_SECONDS;
    const counts = Math.max(began, candidate.released ?? 0);
    const failure = statuses.find((each) => each.failure && each.failure.at >= counts)?.failure;
    const awaitsFirst = statuses.some(({ proven, running }) => running && proven < began);
    const hasSlot = slots.size - (slots.has(candidate.key) ? 1 : 0) < limit;
    if (failure) verdicts.set(candidate.key, { type: 'halt', by: failure.name });
    else if (hasSlot && !awaitsFirst) grant(candidate);
  }
  return verdicts;
}

function summarize(rollouts: readonly Rollout[]): (source: string) => SourceStatus {
  const statuses = new Map<string, SourceStatus>();
  const statusOf = (source: string) => {
    const status = statuses.get(source) ?? { proven: -Infinity, running: false, unclear: false };
    statuses.set(source, status);
    return status;
  };
  for (const rollout of rollouts) {
    const { state, superseded, at } = rollout;
    for (const source of rollout.sources) {
      const status = statusOf(source);
      if (superseded === 'unknown') status.unclear ||= state !== 'complete';
      else if (superseded.includes(source)) continue;
      else if (state === 'complete') status.proven = Math.max(status.proven, at);
      else if (state === 'running') status.running = true;
      else if (at >= (status.failure?.at ?? 0)) status.failure = rollout;
    }
  }
  return statusOf;
}
