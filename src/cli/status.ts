import type { Command } from 'commander';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { Inspector } from '../operations/inspector.js';
import { requireNamespace } from '../operations/namespaces.js';
import { poll } from '../operations/poll.js';
import { readStatuses } from '../operations/status.js';
import { STATUS_HEADINGS, statusCells, statusJson } from '../reporting/status.js';
import type { WorkloadStatus } from '../status/workload.js';
import { connect, noteNoPods, noteUnverified } from './connect.js';
import { addInspectOptions, selectorOption, type InspectOptions } from './options.js';
import { formatStreamed, isData, note, print, streamingTable } from './output.js';
import { learnKinds, workloadsAmong } from './targets.js';

interface StatusOptions extends InspectOptions {
  watch?: boolean;
}

const jsonOf = (status: WorkloadStatus) => ({
  ...statusJson(status),
  stamp: status.stamp,
  watched: status.watched,
});

export function register(program: Command): void {
  addInspectOptions(program.command('status'), 'name')
    .description('show whether workloads and their pods have the current config')
    .argument('[kind/name...]', 'workloads, such as deploy/web (default: all in the namespace)')
    .option('-A, --all-namespaces', 'look in every namespace')
    .addOption(selectorOption('only the workloads with these labels'))
    .option('-w, --watch', 'go on, and print each workload again when it changes')
    .action(status);
}

async function status(args: string[], options: StatusOptions): Promise<void> {
  const { client, namespace } = connect(options);
  await learnKinds(args, options);
  const named = workloadsAmong(args, namespace);
  if (named.length > 0 && options.allNamespaces)
    throw new UserError('a name needs a namespace; use -n in place of -A');
  if (named.length > 0 && options.selector)
    throw new UserError('-l is for lists; leave out the names');
  const scope = options.allNamespaces ? undefined : namespace;
  const query = named.length > 0 ? named : { namespace: scope, selector: options.selector };
  const first = await Inspector.open(client, { own: options.confighashNamespace, namespace });

  async function read(inspector: Inspector): Promise<WorkloadStatus[]> {
    const items = await readStatuses(inspector, query);
    if (inspector !== first) return items;
    if (items.length === 0) await requireNamespace(client, scope);
    noteUnverified(inspector);
    if (items.some(({ pods }) => !pods)) noteNoPods();
    if (items.length === 0 && !isData(options))
      process.stderr.write(`No workloads in ${scope ?? 'any namespace'}.\n`);
    return items;
  }

  const skipped = scope === undefined ? 0 : 1;
  const isWide = options.output === 'wide';
  const headings = ['NAMESPACE', 'WORKLOAD', ...STATUS_HEADINGS]
    .toSpliced(-1, 0, ...(isWide ? ['STAMP', 'SOURCES'] : []))
    .slice(skipped);
  const rowOf = (item: WorkloadStatus) =>
    [item.namespace, nameOf(item), ...statusCells(item)]
      .toSpliced(-1, 0, ...(isWide ? [item.stamp ?? '-', item.watched?.join(',') ?? '-'] : []))
      .slice(skipped);
  if (!options.watch) {
    const items = await read(first);
    print(options, {
      data: { items: items.map(jsonOf) },
      objects: items,
      table: [headings, ...items.map(rowOf)],
    });
    return;
  }

  const format = streamingTable(headings, options);
  // A workload is printed again when this changes. A new time alone is no news.
  const textOf = (item: WorkloadStatus) =>
    JSON.stringify(isData(options) ? { ...jsonOf(item), rolloutSince: undefined } : rowOf(item));
  let shown = new Set<string>();
  for await (const items of poll(first, read, { onRetry: note })) {
    const changed = items.filter((item) => !shown.has(textOf(item)));
    shown = new Set(items.map(textOf));
    if (options.output === 'name') print(options, { data: undefined, objects: changed });
    else
      process.stdout.write(
        isData(options)
          ? changed.map((item) => formatStreamed(jsonOf(item), options)).join('')
          : format(changed.map(rowOf)),
      );
  }
}
