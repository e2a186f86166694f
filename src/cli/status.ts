import type { Command } from 'commander';
import pMap from 'p-map';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { Arrivals, PARALLEL } from '../kube/arrivals.js';
import { Inspector } from '../kube/inspector.js';
import { PodReader } from '../kube/pods.js';
import { ownVerdict } from '../kube/verdicts.js';
import type { Arrival } from '../reporting/arrival.js';
import { ARRIVAL_HEADINGS, arrivalCells, NO_PODS_NOTE } from './arrivals.js';
import { connect, noteUnverified } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatJson, formatTable, streamingTable } from './output.js';
import { poll } from './poll.js';
import { learnKinds, workloadsAmong } from './targets.js';

interface StatusOptions extends InspectOptions {
  watch?: boolean;
}

export function register(program: Command): void {
  addInspectOptions(program.command('status'))
    .description('show whether workloads and their pods have the current config')
    .argument('[kind/name...]', 'workloads, such as deploy/web (default: all in the namespace)')
    .option('-A, --all-namespaces', 'look in every namespace')
    .option('-w, --watch', 'go on, and print each workload again when it changes')
    .action(status);
}

async function status(args: string[], options: StatusOptions): Promise<void> {
  const { client, namespace } = connect(options);
  await learnKinds(args, options);
  const named = workloadsAmong(args, namespace);
  if (named.length > 0 && options.allNamespaces)
    throw new UserError('a name needs a namespace; use -n in place of -A');
  const scope = options.allNamespaces ? undefined : namespace;
  const pods = new PodReader(client);
  let isFirst = true;

  async function look(): Promise<Arrival[]> {
    const inspector = await Inspector.open(client, options.confighashNamespace);
    const arrivals = new Arrivals(inspector, pods, ownVerdict);
    const subjects =
      named.length > 0
        ? await pMap(named, (address) => inspector.workload(address), PARALLEL)
        : (await inspector.workloads(scope)).map((write) => ({ write }));
    const items = (await arrivals.ofWorkloads(await arrivals.assess(subjects))).map(
      ({ arrival }) => arrival,
    );
    if (isFirst) {
      noteUnverified(inspector);
      if (items.some(({ podsFrom }) => podsFrom === 'status')) process.stderr.write(NO_PODS_NOTE);
      if (items.length === 0 && options.output !== 'json')
        process.stderr.write(`No workloads in ${scope ?? 'any namespace'}.\n`);
    }
    isFirst = false;
    return items;
  }

  const skipped = scope === undefined ? 0 : 1;
  const headings = ['NAMESPACE', 'WORKLOAD', ...ARRIVAL_HEADINGS].slice(skipped);
  const rowOf = (item: Arrival) =>
    [item.namespace, nameOf(item), ...arrivalCells(item)].slice(skipped);
  if (options.watch)
    return follow(look, options.output === 'json' ? undefined : { headings, rowOf });

  const items = await look();
  client.close();
  if (options.output === 'json') process.stdout.write(formatJson({ items }));
  else if (items.length > 0) process.stdout.write(formatTable([headings, ...items.map(rowOf)]));
}

/** Without a table, it prints one JSON object a line. */
async function follow(
  look: () => Promise<Arrival[]>,
  table: { headings: string[]; rowOf: (item: Arrival) => string[] } | undefined,
): Promise<void> {
  const format = streamingTable(table?.headings ?? []);
  const textOf = (item: Arrival) => JSON.stringify(table?.rowOf(item) ?? item);
  let shown = new Set<string>();
  for await (const items of poll(look)) {
    const changed = items.filter((item) => !shown.has(textOf(item)));
    shown = new Set(items.map(textOf));
    process.stdout.write(
      table
        ? format(changed.map(table.rowOf))
        : changed.map((item) => `${textOf(item)}\n`).join(''),
    );
  }
}
