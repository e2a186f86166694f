import type { Command } from 'commander';

interface HashOptions extends HashClientOptions {
  namespace?: string;
  watch?: boolean;
  output: 'table' | 'json';
}
import { HashClient, type HashClientOptions } from '../api/client.js';
import type { Resource } from '../api/routes.js';
import type { Cluster, Item, WorkloadHash } from '../api/schemas.js';
import { UserError } from '../base/errors.js';
import { kindNamed, KINDS, rowOf } from '../kinds/names.js';
import { isWorkloadKind } from '../kinds/table.js';
import { flag, namespaceName, objectName, outputOption } from './options.js';
import { formatJson, formatTable, printable } from './output.js';

const CHOICES = ['cluster', ...KINDS]
  .join(', ')
  .toLowerCase()
  .replace(/, (\w+)$/, ' or $1');

export function register(program: Command): void {
  program
    .command('hash')
    .description('ask the hash API for the hash of a cluster, ConfigMap, Secret or workload')
    .argument('<kind>', CHOICES)
    .argument('[name]', 'one object (default: every cluster or workload)', objectName)
    .addOption(flag('--server <url>', 'the https:// address of the API').makeOptionMandatory())
    .addOption(flag('--token-file <file>', 'a bearer token, in place of $CONFIGHASH_TOKEN'))
    .addOption(flag('--ca-file <file>', "the CA of the server's certificate, in PEM"))
    .option(
      '-n, --namespace <name>',
      'the namespace (default: all for a list of clusters, else "default")',
      namespaceName,
    )
    .option('-w, --watch', 'print the current state, then each change')
    .addOption(outputOption())
    .action(hash);
}

const headingsOf = (kind: View) => ['NAMESPACE', 'NAME', ...kind.headings];
const cellsOf = (kind: View, item: Item) =>
  [item.namespace, item.name, ...kind.cells(item)].map((cell) => cell ?? '-');

async function hash(type: string, name: string | undefined, options: HashOptions) {
  const kind = viewOf(type);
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
    process.stdout.write(formatTable([headingsOf(kind), ...items.map((i) => cellsOf(kind, i))]));
  } else process.stderr.write(`No ${resource} in ${namespace ?? 'any namespace'}.\n`);
}

/** Prints one line an event. Columns widen as longer cells arrive. */
async function follow(
  client: HashClient,
  path: string,
  kind: View,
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
    const row = [event.type, ...cellsOf(kind, event.object)].map(printable);
    const rows = widths ? [row] : [headings, row];
    const before = widths ?? headings.map((heading) => heading.length);
    const now = (widths = row.map((cell, column) => Math.max(cell.length, before[column] ?? 0)));
    const padded = rows.map((each) => each.map((cell, column) => cell.padEnd(now[column] ?? 0)));
    process.stdout.write(formatTable(padded));
  }
}

/** How the items of one resource are asked for and printed. */
interface View {
  resource: Resource;
  listable: boolean;
  /** The table's columns after NAMESPACE and NAME. */
  headings: string[];
  cells: (item: Item) => (string | undefined)[];
}

const cluster = {
  listable: true,
  headings: ['FORMAT', 'CONFIG-HASH', 'SCOPE-HASH', 'SERVER'],
  cells(item: Item) {
    const { format, configHash, scopeHash, server, error } = item as Cluster;
    return [format, configHash, scopeHash, error === undefined ? server : `error: ${error}`];
  },
};

const config = {
  listable: false,
  headings: ['CONFIG-HASH'],
  cells: (item: Item) => [item.configHash],
};

const workload = {
  listable: true,
  headings: ['CONFIG-HASH', 'STATE', 'SOURCES'],
  cells(item: Item) {
    const { configHash, state, sources } = item as WorkloadHash;
    const named = sources.map((source) => {
      const id = [source.kind, source.namespace, source.name].filter(Boolean).join('/');
      return source.state === 'current' ? id : `${id} (${source.state})`;
    });
    return [configHash, state, named.join(', ') || undefined];
  },
};

function viewOf(text: string): View {
  if (/^clusters?$/i.test(text)) return { ...cluster, resource: 'clusters' };
  const kind = kindNamed(text);
  if (!kind) throw new UserError(`"${text}" is not ${CHOICES}`);
  return { ...(isWorkloadKind(kind) ? workload : config), resource: rowOf(kind).resource };
}
