import type { Command } from 'commander';
import { formatTime } from '../base/duration.js';
import { UserError } from '../base/errors.js';
import type { WorkloadObject } from '../base/objects.js';
import { nameOf, parseTarget } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { describeWorkload, identityOf } from '../kinds/workload.js';
import { eventsPath, latestEvent, type StoredEvent } from '../kube/events.js';
import type { Inspector } from '../kube/inspector.js';
import { unlessForbidden } from '../kube/installation.js';
import { objectPath } from '../kube/paths.js';
import { describeSources } from '../reporting/sources.js';
import { Write } from '../stamping/write.js';
import { inspecting } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatJson, formatTable } from './output.js';

export function register(program: Command): void {
  addInspectOptions(program.command('why'))
    .description("show a workload's sources, what is ignored, and the cause of its last roll")
    .argument('<kind/name>', 'a workload, such as deploy/web')
    .argument('[name]', 'its name, if the kind stands alone')
    .action(async (kind: string, name: string | undefined, options: InspectOptions) =>
      why(name === undefined ? kind : `${kind}/${name}`, options),
    );
}

interface LastRoll {
  cause: 'config' | 'template' | 'none';
  time?: string;
  sources?: string[];
  /** From the Event, which names keys too, while the cluster keeps it. */
  message?: string;
}

async function why(target: string, options: InspectOptions): Promise<void> {
  const { kind, name } = parseTarget(target);
  if (!isWorkloadKind(kind)) throw new UserError(`${target} is not a workload; try deploy/NAME`);
  const { sources, report } = await inspecting(options, async (inspector, namespace) => {
    const object = await inspector.client.get<WorkloadObject>(objectPath(kind, namespace, name));
    if (!object) throw new UserError(`there is no ${kind} ${name} in the namespace ${namespace}`);
    const write = Write.unchanged(describeWorkload(kind, object), inspector.settings);
    const inspection = await inspector.inspect(write);
    const sources = describeSources(inspection);
    const report = {
      ...identityOf(write.incoming),
      ...inspection.standing,
      stamp: Object.values(write.stampsOn(write.stored))[0],
      lastRoll: await lastRollOf(inspector, write, object),
      sources: [...sources.values()],
      warnings: [...new Set(write.warnings)],
    };
    return { sources, report };
  });
  if (options.output === 'json') {
    process.stdout.write(formatJson(report));
    return;
  }

  const summary = [
    ['Workload:', `${nameOf(report)} in ${report.namespace}`],
    ['State:', [report.state, report.reason].filter(Boolean).join(': ')],
    ['Stamp:', report.stamp ?? 'none'],
    ['Last roll:', describeRoll(report.lastRoll)],
    ...report.warnings.map((warning) => ['Warning:', warning]),
  ];
  const rows = [...sources].map(([id, { state, keys, reason, ignoredKeys }]) => [
    id,
    state,
    keys.join(', '),
    reason ?? ignoredKeys.join(', '),
  ]);
  process.stdout.write(formatTable(summary));
  if (rows.length === 0) return;
  process.stdout.write(`\n${formatTable([['SOURCE', 'STATE', 'KEYS', 'IGNORED'], ...rows])}`);
}

async function lastRollOf(
  { client }: Inspector,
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
    .list<StoredEvent>(eventsPath(write.incoming.namespace), {
      query: { fieldSelector },
    })
    .catch(unlessForbidden);
  // The record rounds its time up, and an Event rounds it down.
  const message = latestEvent(events?.items, at - 1);
  const time = formatTime(at * 1000);
  return { cause: 'config', time, sources, message };
}

function describeRoll({ cause, time = '', sources = [], message }: LastRoll): string {
  if (cause === 'none') return 'none since it was created';
  if (cause === 'template') return 'none for config since its pod template was last written';
  return `${time}  ${message ?? `Rolled because ${sources.join(', ')} changed`}`;
}
