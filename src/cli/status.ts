import type { Command } from 'commander';
import pMap from 'p-map';
import { nameOf } from '../kinds/names.js';
import { identityOf } from '../kinds/workload.js';
import type { Write } from '../stamping/write.js';
import { inspecting } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatJson, formatTable } from './output.js';

export function register(program: Command): void {
  addInspectOptions(program.command('status'))
    .description('list workloads as current, waiting, missing a source or left out')
    .option('-A, --all-namespaces', 'look in every namespace')
    .action(status);
}

async function status(options: InspectOptions): Promise<void> {
  const { scope, items } = await inspecting(options, async (inspector, namespace) => {
    const scope = options.allNamespaces ? undefined : namespace;
    const itemOf = async (write: Write) => ({
      ...identityOf(write.incoming),
      ...(await inspector.inspect(write)).standing,
    });
    return {
      scope,
      items: await pMap(await inspector.workloads(scope), itemOf, { concurrency: 8 }),
    };
  });

  if (options.output === 'json') process.stdout.write(formatJson({ items }));
  else if (items.length === 0)
    process.stderr.write(`No workloads in ${scope ?? 'any namespace'}.\n`);
  else {
    const rows = items.map((item) => [item.namespace, nameOf(item), item.state, item.reason ?? '']);
    const table = [['NAMESPACE', 'WORKLOAD', 'STATE', 'REASON'], ...rows];
    process.stdout.write(formatTable(table.map((row) => row.slice(scope === undefined ? 0 : 1))));
  }
}
