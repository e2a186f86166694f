import type { Command } from 'commander';
import { nameOf } from '../kinds/names.js';
import { rollBack } from '../operations/rollback.js';
import { openInspector } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { print } from './output.js';
import { learnKinds, parseTargets } from './targets.js';

interface RollbackOptions extends InspectOptions {
  dryRun?: boolean;
}

export function register(program: Command): void {
  addInspectOptions(program.command('rollback'), 'name')
    .description("put a pinned workload's last good config back, and keep the present config out")
    .argument('<kind/name...>', 'workloads, or ConfigMaps whose consumers to roll back')
    .option('-A, --all-namespaces', 'for a ConfigMap, look in every namespace')
    .option('--dry-run', 'show what it would do')
    .action(rollback);
}

async function rollback(args: string[], options: RollbackOptions): Promise<void> {
  await learnKinds(args, options);
  const targets = parseTargets(args);
  const { inspector, namespace } = await openInspector(options);
  const scope = options.allNamespaces ? undefined : namespace;
  const items = await rollBack(inspector, scope, targets, options.dryRun === true);
  const rows = items.map((item) => [
    item.namespace,
    nameOf(item),
    item.result + (options.dryRun ? ' (dry run)' : ''),
    item.reason,
  ]);
  print(options, {
    data: { items },
    objects: items,
    table: [['NAMESPACE', 'WORKLOAD', 'RESULT', 'REASON'], ...rows].map((row) =>
      row.slice(scope ? 1 : 0),
    ),
  });
  if (items.some(({ result }) => result === 'failed')) process.exitCode = 1;
}
