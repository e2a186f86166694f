import { InvalidArgumentError, type Command } from 'commander';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import type { WorkloadAddress } from '../kinds/workload.js';
import { withChangeNames } from '../operations/changes.js';
import { diffHistory, readHistory } from '../operations/history.js';
import type { Inspector } from '../operations/inspector.js';
import { describeChange } from '../reporting/lists.js';
import type { HistoryEntry } from '../status/history.js';
import { openInspector } from './connect.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { isData, print, printableLines } from './output.js';
import { learnKinds, workloadsAmong } from './targets.js';

interface HistoryOptions extends InspectOptions {
  diff?: number[] | true;
}

function revisionPair(text: string): number[] {
  if (/^\d{1,9}(?:,\d{1,9})?$/.test(text)) return text.split(',').map(Number);
  throw new InvalidArgumentError('Use a revision or two, such as 4 or 2,4.');
}

export function register(program: Command): void {
  addInspectOptions(program.command('history'))
    .description(
      "show a workload's revisions: what changed in each, who changed it and how it went",
    )
    .argument('<kind/name...>', 'a workload, such as deploy/web')
    .option(
      '--diff [from,to]',
      'show how pinned ConfigMaps differ between two revisions (default: the last two)',
      revisionPair,
    )
    .action(history);
}

async function history(args: string[], options: HistoryOptions): Promise<void> {
  await learnKinds(args, options);
  const { inspector, namespace } = await openInspector(options);
  const [address, another] = workloadsAmong(args, namespace);
  if (!address || another) throw new UserError('name one workload, such as deploy/web');
  await (options.diff ? showDiff : showHistory)(inspector, address, options);
}

async function showHistory(
  inspector: Inspector,
  address: WorkloadAddress,
  options: HistoryOptions,
): Promise<void> {
  const items = await withChangeNames(inspector.client, await readHistory(inspector, address));
  if (items.length === 0 && !isData(options))
    process.stderr.write(`Kubernetes keeps no revision of ${nameOf(address)}.\n`);
  print(options, {
    data: { ...address, items },
    table: [['REVISION', 'TIME', 'CAUSE', 'OUTCOME', 'CHANGES'], ...items.flatMap(rowsOf)],
  });
}

async function showDiff(
  inspector: Inspector,
  address: WorkloadAddress,
  options: HistoryOptions,
): Promise<void> {
  const numbers = Array.isArray(options.diff) ? options.diff : [];
  const { from, to, items } = await diffHistory(inspector, address, numbers);
  const texts = items.map(
    ({ source, key, change, diff: text }) => text ?? `${source}:${key} ${change}\n`,
  );
  const text =
    printableLines(texts.join('')) || `Revisions ${from} and ${to} pin the same content.\n`;
  print(options, { data: { from, to, items }, text });
}

/** One row for each thing that changed. */
function rowsOf({
  revision,
  time,
  cause,
  outcome,
  sources,
  manager,
  images,
}: HistoryEntry): string[][] {
  const template = [
    'pod template',
    images.length > 0 && `(${images.join(', ')})`,
    manager && `by ${manager}`,
  ];
  const isEdited =
    cause === 'rollback' ? manager !== undefined : cause !== 'config' && cause !== 'unknown';
  const [first = '', ...rest] = [
    ...sources.map(describeChange),
    ...(isEdited ? [template.filter(Boolean).join(' ')] : []),
  ];
  return [
    [String(revision), time, cause, outcome ?? '-', first],
    ...rest.map((change) => ['', '', '', '', change]),
  ];
}
