import { isDeepStrictEqual } from 'node:util';
import { RECORD } from '../base/names.js';
import type { Workload } from '../kinds/workload.js';
import { describeWaiting } from '../pacing/deferral.js';
import { changedKeys } from '../sources/dependency.js';
import { addressOf, type SourceId } from '../sources/source.js';
import { parseRecord } from '../stamping/record.js';
import { Write } from '../stamping/write.js';
import { report, type ControllerContext } from './context.js';
import type { Tracked } from './inventory.js';
import type { SourceCache } from './source-cache.js';

const MAX_KEYS_NAMED = 10;

/**
 * Turns a change of a workload's record into Events and metrics. The webhook can't: it doesn't know
 * whether a write was stored. This way a roll is reported whoever's write carried it.
 */
export function announce(
  context: ControllerContext,
  cache: SourceCache,
  tracked: Tracked,
  before: Workload,
): void {
  const { workload } = tracked;
  if (before.annotations[RECORD] === workload.annotations[RECORD]) return;
  const old = Write.unchanged(before, context.settings);
  const record = parseRecord(workload.annotations[RECORD]);
  if (!record) return;

  const restamped = !isDeepStrictEqual(old.stampsOn(before), old.stampsOn(workload));
  if (restamped && record.cause.length > 0) {
    context.metrics.rolls.inc({ kind: workload.kind });
    const causes = record.cause.map((id) => describeCause(context, cache, tracked, old, id));
    void Promise.all(causes).then((named) => {
      const adopted = old.record?.keyId !== record.keyId || old.record.waiting?.adopt;
      const why = adopted ? 'it was adopted with --adopt restart' : `${named.join(', ')} changed`;
      report(context, tracked, 'Normal', 'ConfigChanged', `Rolled because ${why}`);
    });
  }

  const { waiting } = record;
  if (waiting && waiting.reason !== old.record?.waiting?.reason) {
    const { reason, sources } = waiting;
    context.metrics.deferrals.inc({ reason });
    const alarming = { flap: 'Flapping', halted: 'RolloutHalted' }[reason as string];
    const message = `The roll for ${sources.join(', ')} waits: ${describeWaiting(waiting)}`;
    report(context, tracked, alarming ? 'Warning' : 'Normal', alarming ?? 'RollDeferred', message);
  }

  const lost = record.missing.filter((id) => !old.record?.missing.includes(id));
  if (lost.length > 0) {
    const message = `${lost.join(', ')} or a required key is missing, so new pods cannot start`;
    report(context, tracked, 'Warning', 'SourceMissing', message);
  }
}

/** Names the keys too, if this leader saw the source before it changed. */
async function describeCause(
  { keys, reader }: ControllerContext,
  cache: SourceCache,
  { baseline, workload: { namespace } }: Tracked,
  old: Write,
  id: SourceId,
): Promise<string> {
  const before = baseline?.get(id);
  const dependency = old.recordedDependencies().find((each) => each.id === id);
  if (before === undefined || !dependency) return id;
  let after = cache.peek(id, namespace);
  // The workload's event can arrive before the source's.
  if (after === undefined || after?.resourceVersion === before?.resourceVersion) {
    after = await reader.read(keys.current, addressOf(id, namespace)).catch(() => before);
  }
  const changed = changedKeys(dependency, before, after);
  const named = changed.slice(0, MAX_KEYS_NAMED).join(', ');
  const more =
    changed.length > MAX_KEYS_NAMED ? ` and ${changed.length - MAX_KEYS_NAMED} more` : '';
  return changed.length > 0 ? `${id} (${named}${more})` : id;
}
