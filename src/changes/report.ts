// Sums up what an observer has logged, for `confighash report`.
import { unixTime } from '../base/duration.js';
import { groupBy } from '../base/group.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { isSourceId } from '../sources/source.js';
import type { Comparison, ConfigChange } from './spec.js';

export const NO_DIFFERENCE: Readonly<Comparison> = {
  wouldRoll: 0,
  restartedByOthers: 0,
  needless: 0,
  missed: 0,
};

export const addUp = (a: Comparison, b: Partial<Comparison> = {}): Comparison => ({
  wouldRoll: a.wouldRoll + (b.wouldRoll ?? 0),
  restartedByOthers: a.restartedByOthers + (b.restartedByOthers ?? 0),
  needless: a.needless + (b.needless ?? 0),
  missed: a.missed + (b.missed ?? 0),
});

/** Something that happened to a workload, and that would have gone otherwise with confighash. */
export interface Difference extends Pick<ConfigChange['spec'], 'source' | 'time'> {
  type: 'needless' | 'missed';
  count: number;
  namespace: string;
  workload: string;
  change: string;
  keys: string[];
  message?: string;
}

/** Something to see to before confighash acts on a workload. */
export interface Care {
  namespace: string;
  workload: string;
  reason: 'sidecar' | 'flapping' | 'own-write';
  sources: string[];
  advice: string;
}

/** An entry for a restart that followed no change has the workload as its source. */
const changesIn = ({ spec, status }: ConfigChange) =>
  isSourceId(spec.source) ? 1 + (status.repeats ?? 0) : 0;

export function sumUp(observed: readonly ConfigChange[]) {
  const items = observed.flatMap(({ metadata, spec, status }) =>
    status.workloads.flatMap(({ name, namespace = metadata.namespace, message, comparison }) =>
      (['missed', 'needless'] as const).flatMap((type): Difference | [] => {
        const { source, keys = [], time } = spec;
        const about = { namespace, workload: name, change: metadata.name, source, keys, time };
        return comparison?.[type] ? { type, count: comparison[type], ...about, message } : [];
      }),
    ),
  );
  return {
    changes: observed.reduce((sum, each) => sum + changesIn(each), 0),
    ...observed.reduce((sum, { status }) => addUp(sum, status.comparison), NO_DIFFERENCE),
    items,
  };
}

/** The sources whose read keys changed often enough to trip the flap breaker, as `shop secret/db`. */
export function flappingSources(
  observed: readonly ConfigChange[],
  flapLimit = DEFAULT_SETTINGS.flapLimit,
): Set<string> {
  const { rolls, periodMs } = flapLimit.rolls > 0 ? flapLimit : DEFAULT_SETTINGS.flapLimit;
  const read = observed.filter(({ spec }) => spec.keys ?? spec.moreKeys);
  const bySource = groupBy(read, ({ metadata, spec }) => `${metadata.namespace} ${spec.source}`);
  const flaps = (all: ConfigChange[]) => {
    const times = all.map(({ spec }) => unixTime(spec.time) * 1000).sort((a, b) => a - b);
    const isTooMany = (time: number, index: number) =>
      (times[index + rolls] ?? Infinity) - time <= periodMs;
    return all.some(({ status }) => status.repeats) || times.some(isTooMany);
  };
  return new Set([...bySource].flatMap(([id, all]) => (flaps(all) ? id : [])));
}
