// A pinned workload that a failed rollout has halted is as safe as one that refuses the change: its
// snapshots stand in for the halted ConfigMaps, while a Secret's rotation or a restart goes on. The
// record's wait names those ConfigMaps in `kept`, each with the digest of the halted content.
import { seconds, withCulprit, type Waiting } from '../pacing/deferral.js';
import { keepsHalts } from '../policy/policy.js';
import type { SourceId } from '../sources/source.js';
import type { Facts } from './facts.js';
import { MISSING, type PinnedInputs } from './pinned-sources.js';
import type { WorkloadUpdate } from './update.js';

/** The pinned sources whose change a halt keeps out. */
export interface Halt {
  /** The digest of each one's live content. */
  sources: Record<string, string>;
  /** The stamp that the workload would get if the halt were lifted. */
  wholeConfig: string;
}

interface Inputs extends PinnedInputs {
  /** The pinned sources that have changed, and are not refused. */
  changed: SourceId[];
  /** The stamp if these sources stayed on their snapshots. */
  configKeeping: (ids: SourceId[]) => string;
}

/** The halt that holds after this write, leaving aside that a deploy ends it. */
export function haltOf(inputs: Inputs): Halt | undefined {
  const { facts, pinned, changed, configKeeping } = inputs;
  const { type, config } = facts.intent;
  if (changed.length === 0 || !keepsHalts(facts.policy) || type === 'release') return undefined;
  const wholeConfig = configKeeping([]);
  // The scheduler lifts a halt by giving a turn for the whole config.
  if ((type === 'go' || type === 'wait') && config === wholeConfig) return undefined;

  const recorded = recordedHalt(inputs, wholeConfig);
  const ids = type === 'halt' && config === configKeeping(recorded) ? changed : recorded;
  const kept = storedWait(inputs.update, facts)?.kept;
  const digestOf = (id: SourceId) =>
    (recorded.includes(id) ? kept?.[id] : undefined) ?? pinned.liveDigest(id);
  if (ids.length === 0) return undefined;
  return { sources: Object.fromEntries(ids.map((id) => [id, digestOf(id)])), wholeConfig };
}

/** Sources that were halted together are tried again together, when any of them changes. */
function recordedHalt(inputs: Inputs, wholeConfig: string): SourceId[] {
  const { update, facts, pinned, changed } = inputs;
  const waiting = storedWait(update, facts);
  if (waiting?.kept) {
    const ids = Object.keys(waiting.kept) as SourceId[];
    const isAsHalted = (id: SourceId) =>
      [MISSING, waiting.kept?.[id]].includes(pinned.liveDigest(id));
    const kept = ids.filter((id) => changed.includes(id));
    return ids.every(isAsHalted) && !hasRestChanged(inputs, waiting, kept) ? kept : [];
  }
  // A release without `kept` halts the change as a whole.
  const isHalted = waiting?.reason === 'halted' && waiting.change === wholeConfig;
  return isHalted && waiting.sources.every((id) => update.pins?.sources[id]) ? changed : [];
}

/** Whether a Secret that is halted too has changed since. It may have been the only one at fault. */
function hasRestChanged({ pinned, configKeeping }: Inputs, waiting: Waiting, kept: SourceId[]) {
  const rest = waiting.sources.filter((id) => waiting.kept?.[id] === undefined) as SourceId[];
  if (waiting.reason !== 'halted' || rest.length === 0) return false;
  return rest.every((id) => pinned.live(id)) && waiting.change !== configKeeping(kept);
}

const storedWait = ({ record }: WorkloadUpdate, { key }: Facts) =>
  record?.keyId === key.id ? record.waiting : undefined;

/** The wait to record under a halt. `rest` is the wait for the `changed` other sources, if there is one. */
export function waitUnderHalt(
  update: WorkloadUpdate,
  facts: Facts,
  { sources: kept, wholeConfig }: Halt,
  { waiting: rest, changed }: { waiting?: Waiting; changed: SourceId[] },
): Waiting {
  const stored = storedWait(update, facts);
  const by = facts.intent.type === 'halt' ? facts.intent.by : stored?.by;
  // A wait names the sources that it began with, but a halt must name all that it keeps out.
  const began = rest?.sources.filter((id) => !(id in kept)) ?? [];
  const others =
    rest && (rest.reason === 'halted' || began.length === 0) ? [...began, ...changed] : began;
  const sources = [...new Set([...Object.keys(kept), ...others])];
  if (rest) return { ...rest, by: rest.by ?? by, sources, kept };
  if (stored?.reason === 'halted' && stored.change === wholeConfig)
    return withCulprit(stored, facts.intent);
  const { since = seconds(facts.now), released } = stored ?? {};
  return { reason: 'halted', since, sources, by, change: wholeConfig, released, kept };
}
