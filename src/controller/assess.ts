import { allowsPinning } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import type { Intent } from '../pacing/intent.js';
import { refusedIds } from '../pinning/refusal.js';
import { pinnedView } from '../pinning/snapshot.js';
import { standingOf } from '../reporting/standing.js';
import {
  changedKeys,
  digestDependency,
  namedKeys,
  scopeId,
  watchesEveryKey,
} from '../sources/dependency.js';
import type { HashKey } from '../sources/key.js';
import { covers } from '../sources/large.js';
import type { Listings } from '../sources/selection.js';
import { addressKey, type Source, type Sources } from '../sources/source.js';
import { overLimit } from '../stamping/decision.js';
import { needsEdit } from '../stamping/patch.js';
import { unmadeSnapshots } from '../stamping/pinned.js';
import { decide } from '../stamping/rule.js';
import { isStampOf, currentConfigOf } from '../stamping/config.js';
import { TooManySources, WorkloadUpdate, type RecordedDependency } from '../stamping/update.js';
import type { Delivery } from './deliver.js';
import { inputKey, reread, sourceAt, subscribe } from './inputs.js';
import type { Step } from './messages.js';
import { isInWaves, type Assessment, type Difference, type Tracked } from './state.js';

/** What the rule says of a workload for a write with this intent. Undefined if inputs are unread. */
export function consult(step: Step, tracked: Tracked, intent: Intent): Delivery | undefined {
  const { state, now } = step;
  const { workload } = tracked;
  const namespace = state.namespaces.get(workload.namespace);
  if (!namespace) {
    subscribe(step, tracked, []);
    return undefined;
  }
  const update = WorkloadUpdate.unchanged(workload, state.settings);
  const listings: Listings = {};
  const lists = update.listedKinds.map((kind) => {
    const id = addressKey({ kind, namespace: workload.namespace, name: '' });
    const names = state.inputs.get(id)?.value;
    if (Array.isArray(names)) listings[kind] = names;
    return id;
  });
  const found = update.sourcesOrExcess(listings);
  const [ids, excess] = found instanceof TooManySources ? [[], found] : [found, undefined];
  subscribe(step, tracked, [...lists, ...ids.map((id) => inputKey(id, workload))]);
  if (tracked.inputs.some(({ value }) => value === undefined)) return undefined;

  const sources = new Map(ids.map((id) => [id, sourceAt(state, inputKey(id, workload)) ?? null]));
  if (!areCovered(step, update, sources)) return undefined;
  const facts = { key: state.key, sources, namespace, intent, now };
  return {
    update,
    facts,
    decision: excess ? overLimit(update, excess.message) : decide(update, facts),
  };
}

/** A source with very many keys is read again for each new way in which it is depended on. */
function areCovered(step: Step, update: WorkloadUpdate, sources: Sources): boolean {
  const uncovered = [...sources].flatMap(([id, source]) =>
    update
      .dependenciesOn(id)
      .flatMap((dependency) => (covers(source, dependency) ? [] : { id, dependency })),
  );
  for (const { id, dependency } of uncovered) {
    const input = step.state.inputs.get(inputKey(id, update.incoming));
    if (!input || input.dependencies?.has(scopeId(dependency))) continue;
    (input.dependencies ??= new Map()).set(scopeId(dependency), dependency);
    reread(step, input);
  }
  return uncovered.length === 0;
}

/** Nearly every workload is up to date, so they all share these two. */
const CURRENT = [false, true].map((vouches): Assessment => ({
  outcome: 'kept',
  state: 'current',
  needsWrite: false,
  differences: undefined,
  vouches,
}));

/** How a workload stands. It asks the rule as an apply would, which shows whatever is owed. */
export function assess(step: Step, tracked: Tracked): Assessment | undefined {
  const found = consult(step, tracked, { type: 'apply' });
  if (!found) return undefined;
  const { update, facts, decision } = found;
  const { outcome, config, waiting, isFix, limit, record, refused } = decision;
  const { state } = standingOf(update, decision, facts.key.id);
  const needsWrite = limit === undefined && needsEdit(update, decision);
  const vouches =
    isInWaves(step.state) &&
    state !== 'left-out' &&
    update.record !== undefined &&
    (update.action ? update.record.cause.length > 0 : isStampOf(update.record, update, facts.key));
  const lacksSnapshot =
    allowsPinning(step.state.settings) &&
    update.pins !== undefined &&
    unmadeSnapshots(update, facts, currentConfigOf(update, facts)).length > 0;
  if (state === 'current' && !needsWrite && !lacksSnapshot) return CURRENT[Number(vouches)];
  const differences = differencesOf(tracked, found);
  return {
    outcome,
    config,
    waiting,
    isFix,
    limit,
    refused,
    lacksSnapshot,
    state,
    needsWrite,
    record: needsWrite ? record : undefined,
    differences,
    vouches,
  };
}

function differencesOf({ workload, baseline }: Tracked, { update, facts, decision }: Delivery) {
  const refused = refusedIds(decision.refused);
  const ids = [...decision.changed, ...decision.missing, ...refused];
  if (ids.length === 0) return undefined;
  const recorded = new Map(update.recordedDependencies().map((each) => [each.id, each]));
  return new Map(
    ids.map((id): [string, Difference] => {
      const [key, dependency] = [inputKey(id, workload), recorded.get(id)];
      const pinned = pinnedView(facts.sources, update.pins, id);
      const [old, source = null] = [
        pinned === undefined ? baseline?.get(key) : pinned,
        facts.sources.get(id),
      ];
      const isRefused = refused.includes(id);
      // Under `--adopt restart` nothing is on record, and every key is in doubt.
      if (!dependency)
        return [key, { keys: [...(source?.values.keys() ?? []), '*'], exact: false, isRefused }];
      const keys = keysBetween(facts.key, workload, dependency, old, source);
      if (keys) return [key, { keys: keys.length > 0 ? keys : ['*'], exact: true, isRefused }];
      const all = watchesEveryKey(dependency)
        ? [...changedKeys(dependency, null, source), '*']
        : namedKeys(dependency);
      return [key, { keys: all, exact: all.length === 1, isRefused }];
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
  if (watchesEveryKey(recorded) && (old?.narrowed ?? source?.narrowed)) return undefined;
  if (old && !covers(old, recorded)) return undefined;
  const isRecorded =
    old !== undefined && digestDependency(key, namespace, recorded, old) === recorded.digest;
  return isRecorded ? changedKeys(recorded, old, source) : undefined;
}
