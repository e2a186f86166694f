import type { Workload } from '../kinds/workload.js';
import type { Intent } from '../pacing/intent.js';
import { standingOf } from '../reporting/standing.js';
import {
  changedKeys,
  digestDependency,
  namedKeys,
  watchesEveryKey,
} from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import type { Listings } from '../sources/selection.js';
import { addressKey, addressOf, type Source } from '../sources/source.js';
import { needsEdit } from '../stamping/patch.js';
import { decide } from '../stamping/rule.js';
import { secondStamp, stampFor } from '../stamping/survey.js';
import { Write, type RecordedDependency } from '../stamping/write.js';
import type { Delivery } from './deliver.js';
import { inputKey, sourceAt, subscribe } from './inputs.js';
import type { Step } from './messages.js';
import { isInWaves, type Assessment, type Difference, type Tracked } from './state.js';

const TOO_MANY: Assessment = {
  outcome: 'left-out',
  state: 'left-out',
  needsWrite: false,
  differences: undefined,
  vouches: false,
};

/** What the rule says of a workload for a write with this intent. Undefined if inputs are unread. */
export function consult(
  step: Step,
  tracked: Tracked,
  intent: Intent,
): Delivery | 'too-many' | undefined {
  const { state, now } = step;
  const { workload } = tracked;
  const namespace = state.namespaces.get(workload.namespace);
  if (!namespace) {
    subscribe(step, tracked, []);
    return undefined;
  }
  const write = Write.unchanged(workload, state.settings);
  const lists = write.listedKinds.map((kind) => ({
    kind,
    namespace: workload.namespace,
    name: '',
  }));
  const listings: Listings = {};
  for (const address of lists) {
    const names = state.inputs.get(addressKey(address))?.value;
    if (Array.isArray(names)) listings[address.kind] = names;
  }
  const ids = write.sourcesWithinLimit(listings);
  subscribe(step, tracked, [
    ...lists,
    ...(ids ?? []).map((id) => addressOf(id, workload.namespace)),
  ]);
  if (!ids) return 'too-many';
  if (tracked.inputs.some((key) => state.inputs.get(key)?.value === undefined)) return undefined;

  const sources = new Map(ids.map((id) => [id, sourceAt(state, inputKey(id, workload)) ?? null]));
  const facts = { key: state.key, sources, namespace, intent, now };
  return { write, facts, decision: decide(write, facts) };
}

/** How a workload stands. It asks the rule as an apply would, which shows whatever is owed. */
export function assess(step: Step, tracked: Tracked): Assessment | undefined {
  const found = consult(step, tracked, { type: 'apply' });
  if (typeof found !== 'object') return found && TOO_MANY;
  const { write, facts, decision } = found;
  const { outcome, config, waiting, isFix } = decision;
  return {
    ...{ outcome, config, waiting, isFix },
    state: standingOf(write, decision, facts.key.id).state,
    needsWrite: needsEdit(write, decision),
    differences: differencesOf(tracked, found),
    vouches: isInWaves(step.state) && isStampOfRecord(write, facts.key),
  };
}

function differencesOf({ workload, baseline }: Tracked, { write, facts, decision }: Delivery) {
  const ids = [...decision.changed, ...decision.missing];
  if (ids.length === 0) return undefined;
  const recorded = new Map(write.recordedDependencies().map((each) => [each.id, each]));
  return new Map(
    ids.map((id): [string, Difference] => {
      const [key, dependency] = [inputKey(id, workload), recorded.get(id)];
      const [old, source = null] = [baseline?.get(key), facts.sources.get(id)];
      // Under `--adopt restart` nothing is on record, and every key is in doubt.
      if (!dependency)
        return [key, { keys: [...(source?.values.keys() ?? []), '*'], exact: false }];
      const keys = keysBetween(facts.key, workload, dependency, old, source);
      if (keys) return [key, { keys: keys.length > 0 ? keys : ['*'], exact: true }];
      const all = watchesEveryKey(dependency)
        ? [...changedKeys(dependency, null, source), '*']
        : namedKeys(dependency);
      return [key, { keys: all, exact: all.length === 1 }];
    }),
  );
}

/** The keys that differ from the record. Undefined unless `old` is the version that it describes. */
export function keysBetween(
  key: HashKey,
  { namespace }: Workload,
  recorded: RecordedDependency,
  old: Source | null | undefined,
  source: Source | null,
): string[] | undefined {
  const isRecorded =
    old !== undefined && digestDependency(key, namespace, recorded, old) === recorded.digest;
  return isRecorded ? changedKeys(recorded, old, source) : undefined;
}

/** False after adoption or a change of scope, which record config that no rollout has tried. */
function isStampOfRecord(write: Write, key: HashKey): boolean {
  const stamp = write.record && stampFor(key, write.record);
  const stamps = Object.values(write.stampsOn(write.stored));
  return (
    stamp !== undefined && (stamps.includes(stamp) || stamps.includes(secondStamp(key, stamp)))
  );
}
