import type { Item } from '../../api/schemas.js';
import { UserError } from '../../support/errors.js';
import type { HashOptions } from '../hash.js';
import { formatJson, formatTable, printable } from '../output.js';
import { HashClient } from './client.js';
import { kindNamed, type Kind } from './kinds.js';

const headingsOf = (kind: Kind) => ['NAMESPACE', 'NAME', ...kind.headings];
const rowOf = (kind: Kind, item: Item) =>
  [item.namespace, item.name, ...kind.cells(item)].map((cell) => cell ?? '-');

export async function hash(type: string, name: string | undefined, options: HashOptions) {
  const kind = kindNamed(type);
  const { resource, listable } = kind;
  if (!listable && (name === undefined || options.watch)) {
    throw new UserError(`${resource} cannot be listed or watched; ask for one by name`);
  }
  const client = new HashClient(options);
  const spansCluster = resource === 'clusters' && name === undefined;
  const namespace = options.namespace ?? (spansCluster ? undefined : 'default');
  const path = `/v1/${namespace === undefined ? '' : `namespaces/${namespace}/`}${resource}`;
  if (options.watch) return follow(client, path, kind, name, options);

  const one = name === undefined ? undefined : await client.item(`${path}/${name}`);
  const items = one ? [one] : await client.list(path);
  if (options.output === 'json') process.stdout.write(formatJson(one ?? { items }));
  else if (items.length > 0) {
    process.stdout.write(formatTable([headingsOf(kind), ...items.map((i) => rowOf(kind, i))]));
  } else process.stderr.write(`No ${resource} in ${namespace ?? 'any namespace'}.\n`);
}

/** Prints one line an event. Columns widen as longer cells arrive. */
async function follow(
  client: HashClient,
  path: string,
  kind: Kind,
  name: string | undefined,
  { output }: HashOptions,
): Promise<void> {
  const headings = ['EVENT   ', ...headingsOf(kind)];
  let widths: number[] | undefined;
  for await (const event of client.watch(path)) {
    if (name !== undefined && event.object.name !== name) continue;
    if (output === 'json') {
      process.stdout.write(`${JSON.stringify(event)}\n`);
      continue;
    }
    const row = [event.type, ...rowOf(kind, event.object)].map(printable);
    const rows = widths ? [row] : [headings, row];
    const before = widths ?? headings.map((heading) => heading.length);
    const now = (widths = row.map((cell, column) => Math.max(cell.length, before[column] ?? 0)));
    const padded = rows.map((each) => each.map((cell, column) => cell.padEnd(now[column] ?? 0)));
    process.stdout.write(formatTable(padded));
  }
}
