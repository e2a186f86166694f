import type { Command } from 'commander';
import { nameOf, parseTarget } from '../kinds/names.js';
import { release } from '../operations/release.js';
import { openInspector } from './connect.js';
import { addInspectOptions, selectorOption, type InspectOptions } from './options.js';
import { formatTable, isData, note, print } from './output.js';
import { learnKinds } from './targets.js';

export function register(program: Command): void {
  addInspectOptions(program.command('release'), 'name')
    .description('let rolls go on that a failed rollout, a rollback or the flap breaker holds back')
    .argument(
      '[kind/name...]',
      'workloads, or sources whose consumers to release (default: all that a failure holds back)',
    )
    .option('-A, --all-namespaces', 'look in every namespace')
    .addOption(selectorOption('only the workloads with these labels'))
    .action(run);
}

async function run(targets: string[], options: InspectOptions): Promise<void> {
  await learnKinds(targets, options);
  const names = targets.map((target) => nameOf(parseTarget(target)));
  const { inspector, namespace } = await openInspector(options);
  const scope = options.allNamespaces ? undefined : namespace;
  const items = await release(
    inspector,
    { namespace: scope, selector: options.selector, names },
    note,
  );

  if (items.length === 0 && !isData(options))
    process.stderr.write(`No roll is halted in ${scope ?? 'any namespace'}.\n`);
  print(options, {
    data: { items },
    objects: items,
    text: formatTable(items.map((item) => [item.namespace, nameOf(item), 'released'])),
  });
}
