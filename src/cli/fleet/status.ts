import { mapLimited } from '../../support/limit.js';
import { formatJson, formatTable } from '../output.js';
import { Fleet } from './fleet.js';
import type { FleetOptions } from './options.js';
import { nameOf } from './target.js';

export async function status(options: FleetOptions): Promise<void> {
  const fleet = await Fleet.open(options);
  const scope = options.allNamespaces ? undefined : fleet.namespace;
  const items = await mapLimited(await fleet.workloads(scope), 8, async (write) => {
    const { kind, namespace, name } = write.incoming;
    return { kind, namespace, name, ...(await fleet.inspect(write)).standing };
  });
  fleet.close();

  if (options.output === 'json') process.stdout.write(formatJson({ items }));
  else if (items.length === 0)
    process.stderr.write(`No workloads in ${scope ?? 'any namespace'}.\n`);
  else {
    const rows = items.map((item) => [item.namespace, nameOf(item), item.state, item.reason ?? '']);
    const table = [['NAMESPACE', 'WORKLOAD', 'STATE', 'REASON'], ...rows];
    process.stdout.write(formatTable(table.map((row) => row.slice(scope === undefined ? 0 : 1))));
  }
}
