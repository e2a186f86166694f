import type { Command } from 'commander';
import pMap from 'p-map';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { Arrivals, PARALLEL } from '../operations/arrivals.js';
import { Inspector } from '../operations/inspector.js';
import { PodReader } from '../kube/pods.js';
import { ownVerdict } from '../operations/verdicts.js';
import type { Arrival } from '../reporting/arrival.js';
import type { Verdict } from '../reporting/verdict.js';
import { ARRIVAL_HEADINGS, arrivalCells, NO_PODS_NOTE } from './arrivals.js';
import { connect, noteUnverified, requireNamespace } from './connect.js';
import { addInspectOptions, selectorOption, type InspectOptions } from './options.js';
import { formatStreamed, isData, print, streamingTable } from './output.js';
import { poll } from './poll.js';
import { learnKinds, workloadsAmong } from './targets.js';

interface StatusOptions extends InspectOptions {
  watch?: boolean;
}

type Item = Arrival & Pick<Verdict, 'stamp' | 'watched'>;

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
  const pods = new PodReader(client);
  let isFirst = true;

  async function look(): Promise<Item[]> {
    const inspector = await Inspector.open(client, options.confighashNamespace);
    const arrivals = new Arrivals(inspector, pods, ownVerdict);
    const subjects =
      named.length > 0
        ? await pMap(named, (address) => inspector.workload(address), PARALLEL)
        : (await inspector.workloads(scope, options.selector)).map((update) => ({ update }));
    const assessed = await arrivals.assess(subjects);
    const items = (await arrivals.ofWorkloads(assessed)).map(({ arrival }, index) => ({
      ...arrival,
      stamp: assessed[index]?.verdict.stamp,
      watched: assessed[index]?.verdict.watched,
    }));
    if (isFirst && items.length === 0) await requireNamespace(client, scope);
    if (isFirst) {
      noteUnverified(inspector);
      if (items.some(({ podsFrom }) => podsFrom === 'status')) process.stderr.write(NO_PODS_NOTE);
      if (items.length === 0 && !isData(options))
        process.stderr.write(`No workloads in ${scope ?? 'any namespace'}.\n`);
    }
    isFirst = false;
    return items;
  }

  const skipped = scope === undefined ? 0 : 1;
  const isWide = options.output === 'wide';
  const headings = ['NAMESPACE', 'WORKLOAD', ...ARRIVAL_HEADINGS]
    .toSpliced(-1, 0, ...(isWide ? ['STAMP', 'SOURCES'] : []))
    .slice(skipped);
  const rowOf = (item: Item) =>
    [item.namespace, nameOf(item), ...arrivalCells(item)]
      .toSpliced(-1, 0, ...(isWide ? [item.stamp ?? '-', item.watched?.join(',') ?? '-'] : []))
      .slice(skipped);
  if (!options.watch) {
    const items = await look();
    client.close();
    print(options, { data: { items }, objects: items, table: [headings, ...items.map(rowOf)] });
    return;
  }

  const format = streamingTable(headings, options);
  const textOf = (item: Item) => JSON.stringify(isData(options) ? item : rowOf(item));
  let shown = new Set<string>();
  for await (const items of poll(look)) {
    const changed = items.filter((item) => !shown.has(textOf(item)));
    shown = new Set(items.map(textOf));
    if (options.output === 'name') print(options, { data: changed, objects: changed });
    else
      process.stdout.write(
        isData(options)
          ? changed.map((item) => formatStreamed(item, options)).join('')
          : format(changed.map(rowOf)),
      );
  }
}
