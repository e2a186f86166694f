import { Option, type Command } from 'commander';
import { UserError } from '../base/errors.js';
import { CONFIG_CHANGE, PHASES, type ChangePhase, type ConfigChange } from '../changes/spec.js';
import { describeCounts, describeKeys } from '../changes/status.js';
import { nameOf } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { readChanges } from '../operations/changes.js';
import { requireNamespace } from '../operations/namespaces.js';
import { connect } from './connect.js';
import { addInspectOptions, listOf, longDuration, oneOf, type InspectOptions } from './options.js';
import { isData, print } from './output.js';
import { learnKinds, parseTargets } from './targets.js';

interface ChangesOptions extends InspectOptions {
  since?: number;
  phase?: ChangePhase[];
  by?: string;
}

export function register(program: Command): void {
  addInspectOptions(program.command('changes'), 'name')
    .description('list changes of config: what changed, who changed it, and whether it arrived')
    .argument(
      '[kind/name...]',
      'only the changes of these sources, or those that name these workloads',
    )
    .option('-A, --all-namespaces', 'look in every namespace')
    .option(
      '--since <duration>',
      'only those of the last 90m, 24h or 7d (default: all)',
      longDuration,
    )
    .addOption(
      new Option('--phase <phases>', `only those in these phases: ${PHASES.join(', ')}`).argParser(
        listOf(oneOf(PHASES)),
      ),
    )
    .option('--by <manager>', 'only those by this field manager, such as helm')
    .action(changes);
}

async function changes(args: string[], options: ChangesOptions): Promise<void> {
  await learnKinds(args, options);
  const targets = parseTargets(args);
  if (options.phase?.length === 0) throw new UserError('--phase needs a phase, such as Failed');
  const { client, namespace } = connect(options);
  const scope = options.allNamespaces ? undefined : namespace;
  const since = options.since && (Date.now() - options.since) / 1000;
  const isAbout = ({ spec, status }: ConfigChange, target: (typeof targets)[number]) =>
    spec.source === nameOf(target) ||
    (isWorkloadKind(target.kind) && status.workloads.some(({ name }) => name === nameOf(target)));
  const items = (await readChanges(client, scope, since))
    .filter((each) => targets.length === 0 || targets.some((target) => isAbout(each, target)))
    .filter(({ status }) => options.phase?.includes(status.phase) ?? true)
    .filter(({ spec }) => options.by === undefined || spec.manager === options.by);
  if (items.length === 0) {
    await requireNamespace(client, scope);
    if (!isData(options)) process.stderr.write(`No such changes in ${scope ?? 'any namespace'}.\n`);
  }
  const { apiVersion, kind } = CONFIG_CHANGE;
  const columns = (row: string[]) =>
    row.slice(scope === undefined ? 0 : 1, options.output === 'wide' ? undefined : -2);
  print(options, {
    data: { items: items.map((each) => ({ apiVersion, kind, ...each })) },
    objects: items.map(({ metadata }) => ({ kind, name: metadata.name })),
    table: [HEADINGS, ...items.map(rowOf)].map(columns),
  });
}

const HEADINGS = 'NAMESPACE NAME TIME SOURCE KEYS BY PHASE WORKLOADS OUTCOMES ACTIONS'.split(' ');

function rowOf({ metadata, spec, status }: ConfigChange): string[] {
  const { repeats, actions = [] } = status;
  return [
    metadata.namespace,
    metadata.name,
    spec.time,
    spec.source + (repeats ? ` (${repeats + 1} times)` : ''),
    describeKeys(spec) ?? '',
    spec.manager ?? '',
    status.phase,
    status.progress,
    describeCounts(status.counts),
    actions.map(({ type, user }) => `${type} by ${user}`).join(', '),
  ].map((cell) => cell || '-');
}
