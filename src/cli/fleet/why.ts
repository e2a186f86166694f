import { eventsPath } from '../../kube/events.js';
import { unlessForbidden } from '../../kube/installation.js';
import { workloadPath } from '../../kube/paths.js';
import { isWorkloadKind, type WorkloadObject } from '../../stamping/objects.js';
import { addressOf, type SourceId } from '../../stamping/source.js';
import { formatTime } from '../../stamping/time.js';
import { namedKeys, watchesEveryKey } from '../../stamping/watch.js';
import { describeWorkload } from '../../stamping/workload.js';
import { Write } from '../../stamping/write.js';
import { UserError } from '../../support/errors.js';
import { formatJson, formatTable } from '../output.js';
import { Fleet, type Inspection } from './fleet.js';
import type { FleetOptions } from './options.js';
import { nameOf, parseTarget } from './target.js';

interface SourceReport {
  kind: string;
  namespace: string;
  name: string;
  state: 'current' | 'changed' | 'missing' | 'absent' | 'ignored';
  reason?: string;
  /** `*` is every key. */
  keys: string[];
  ignoredKeys: readonly string[];
}

interface LastRoll {
  cause: 'config' | 'template' | 'none';
  time?: string;
  sources?: SourceId[];
  /** From the Event, which names keys too, while the cluster keeps it. */
  message?: string;
}

export async function why(target: string, options: FleetOptions): Promise<void> {
  const { kind, name } = parseTarget(target);
  if (!isWorkloadKind(kind)) throw new UserError(`${target} is not a workload; try deploy/NAME`);
  const fleet = await Fleet.open(options);
  const { namespace } = fleet;
  const object = await fleet.client.get<WorkloadObject>(workloadPath(kind, namespace, name));
  if (!object) throw new UserError(`there is no ${kind} ${name} in the namespace ${namespace}`);

  const write = Write.unchanged(describeWorkload(kind, object), fleet.settings);
  const inspection = await fleet.inspect(write);
  const known = [
    ...(inspection.live?.facts.sources.keys() ?? []),
    ...(write.record?.entries.keys() ?? []),
  ];
  const ids = [...new Set([...write.selection.mentioned({}), ...known])].sort();
  const report = {
    kind,
    namespace,
    name,
    ...inspection.standing,
    stamp: Object.values(write.stampsOn(write.stored))[0],
    lastRoll: await lastRollOf(fleet, write, object),
    sources: ids.map((id) => describeSource(inspection, id)),
    warnings: [...new Set(write.warnings)],
  };
  fleet.close();
  if (options.output === 'json') {
    process.stdout.write(formatJson(report));
    return;
  }

  const summary = [
    ['Workload:', `${nameOf(report)} in ${namespace}`],
    ['State:', [report.state, report.reason].filter(Boolean).join(': ')],
    ['Stamp:', report.stamp ?? 'none'],
    ['Last roll:', describeRoll(report.lastRoll)],
    ...report.warnings.map((warning) => ['Warning:', warning]),
  ];
  const rows = report.sources.map(({ state, keys, reason, ignoredKeys }, index) => [
    ids[index] ?? '',
    state,
    keys.join(', '),
    reason ?? ignoredKeys.join(', '),
  ]);
  process.stdout.write(formatTable(summary));
  if (rows.length === 0) return;
  process.stdout.write(`\n${formatTable([['SOURCE', 'STATE', 'KEYS', 'IGNORED'], ...rows])}`);
}

function describeSource({ write, live, standing }: Inspection, id: SourceId): SourceReport {
  const address = addressOf(id, write.incoming.namespace);
  const ignored = (reason: string) => ({
    ...address,
    state: 'ignored' as const,
    reason,
    keys: [],
    ignoredKeys: [],
  });
  const source = live?.facts.sources.get(id);
  const selected = write.selection.watch(id, source);
  const recorded = write.recordedWatches().find((each) => each.id === id);
  const { changed, missing } = live?.decision ?? owedOnRecord(write);

  // The record speaks for a change that is owed, and for all when nothing else can be read.
  const watch = (!live || changed.includes(id) ? recorded : undefined) ?? selected;
  if ('reason' in watch) return ignored(watch.reason);
  if (standing.state === 'left-out') return ignored('the workload is left out');
  if (!live && write.record && !recorded && !missing.includes(id)) return ignored('not on record');
  const present = source === null ? 'absent' : 'current';
  return {
    ...address,
    state: missing.includes(id) ? 'missing' : changed.includes(id) ? 'changed' : present,
    keys: watchesEveryKey(watch) ? ['*'] : namedKeys(watch),
    ignoredKeys: watch.ignored,
  };
}

const owedOnRecord = ({ record }: Write) => ({
  changed: record?.waiting?.sources ?? [],
  missing: record?.missing ?? [],
});

async function lastRollOf(
  { client }: Fleet,
  write: Write,
  object: WorkloadObject,
): Promise<LastRoll> {
  const at = write.record?.rolls.at(-1);
  const sources = write.record?.cause ?? [];
  if (at === undefined || sources.length === 0) {
    return { cause: object.metadata?.generation === 1 ? 'none' : 'template' };
  }
  const fieldSelector = `involvedObject.uid=${object.metadata?.uid ?? ''},reason=ConfigChanged`;
  const events = await client
    .list<{ message: string; lastTimestamp: string }>(eventsPath(write.incoming.namespace), {
      query: { fieldSelector },
    })
    .catch(unlessForbidden);
  // The record rounds its time up, and an Event rounds it down.
  const message = events?.items
    .filter(({ lastTimestamp }) => Date.parse(lastTimestamp) >= (at - 1) * 1000)
    .sort((a, b) => a.lastTimestamp.localeCompare(b.lastTimestamp))
    .at(-1)?.message;
  const time = formatTime(at * 1000);
  return { cause: 'config', time, sources, message };
}

function describeRoll({ cause, time = '', sources = [], message }: LastRoll): string {
  if (cause === 'none') return 'none since it was created';
  if (cause === 'template') return 'none for config since its pod template was last written';
  return `${time}  ${message ?? `Rolled because ${sources.join(', ')} changed`}`;
}
