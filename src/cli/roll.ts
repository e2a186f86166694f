import type { Command } from 'commander';
import * as v from 'valibot';
import { nameOf } from '../kinds/names.js';
import { roll, type RollResult } from '../operations/roll.js';
import { MAX_REASON_LENGTH, Reason } from '../pacing/urgency.js';
import { openInspector } from './connect.js';
import { addInspectOptions, checked, type InspectOptions } from './options.js';
import { print } from './output.js';
import { learnKinds, parseTargets } from './targets.js';

interface RollOptions extends InspectOptions {
  reason: string;
  allAtOnce?: true;
  dryRun?: boolean;
}

export function register(program: Command): void {
  addInspectOptions(program.command('roll'), 'name')
    .description("let an owed roll pass holds, windows, the flap breaker and others' queues, once")
    .argument('<kind/name...>', 'sources whose consumers to roll, or workloads')
    .requiredOption(
      '--reason <text>',
      'why it cannot wait, for the Event and the notice',
      checked((text) => v.is(Reason, text), `one line of at most ${MAX_REASON_LENGTH} characters`),
    )
    .option('--all-at-once', 'wait for neither a canary nor a lower order')
    .option('-A, --all-namespaces', 'for a source, look in every namespace')
    .option('--dry-run', 'show what it would do')
    .action(run);
}

async function run(args: string[], options: RollOptions): Promise<void> {
  await learnKinds(args, options);
  const targets = parseTargets(args);
  const { inspector, namespace } = await openInspector(options);
  const { reason, allAtOnce, allNamespaces, dryRun: isDryRun = false } = options;
  const scope = allNamespaces ? undefined : namespace;
  const items = await roll(inspector, { namespace: scope, targets, reason, allAtOnce, isDryRun });
  const rows = items.map((item) => [
    item.namespace,
    nameOf(item),
    item.result + (isDryRun ? ' (dry run)' : ''),
    describe(item),
  ]);
  const table = [['NAMESPACE', 'WORKLOAD', 'RESULT', 'REASON'], ...rows];
  print(options, {
    data: { items },
    objects: items,
    table: table.map((row) => row.slice(allNamespaces ? 0 : 1)),
  });
  if (items.some(({ result }) => result === 'skipped')) process.exitCode = 1;
}

const describe = ({ reason, sources, takesAlong }: RollResult) =>
  reason ??
  `for ${sources.join(', ')}${takesAlong.length > 0 ? `; it takes along ${takesAlong.join(', ')}` : ''}`;
