import { Option, type Command } from 'commander';
import { requireNamespace } from '../operations/namespaces.js';
import { readReport, type ObserverReport } from '../operations/report.js';
import { withKeys } from '../reporting/lists.js';
import { connect } from './connect.js';
import { formatComment } from './markdown.js';
import { addInspectOptions, longDuration, type InspectOptions } from './options.js';
import { note, print } from './output.js';

export function register(program: Command): void {
  addInspectOptions(program.command('report'), 'markdown')
    .description('sum up what confighash would have done otherwise, while it observed')
    .option('-A, --all-namespaces', 'look in every namespace')
    .addOption(
      new Option('--since <duration>', 'how far to look back')
        .argParser(longDuration)
        .default(longDuration('7d'), '7d'),
    )
    .action(report);
}

async function report(options: InspectOptions & { since: number }): Promise<void> {
  const { client, namespace } = connect(options);
  const scope = options.allNamespaces ? undefined : namespace;
  await requireNamespace(client, scope);
  const query = { namespace: scope, own: options.confighashNamespace, periodMs: options.since };
  const data = await readReport(client, query);
  data.notes.forEach(note);
  const lines = summaryOf(data, scope);
  const table = [['NAMESPACE', 'WORKLOAD', 'FINDING', 'DETAIL'], ...rowsOf(data)].map((row) =>
    row.slice(scope === undefined ? 0 : 1),
  );
  print(options, {
    data,
    text: `${lines.join('\n')}\n${table.length > 1 ? '\n' : ''}`,
    table,
    markdown: () =>
      formatComment(
        'What confighash would have done',
        lines.map((line) => `- ${line}`).join('\n'),
        table,
        data.notes,
      ),
  });
}

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;

function summaryOf(report: ObserverReport, scope: string | undefined): string[] {
  const { since, until, changes, wouldRoll, restartedByOthers, needless, missed, care } = report;
  const workloads = new Set(care.map(({ namespace, workload }) => `${namespace} ${workload}`));
  return [
    `From ${since} to ${until}, ${scope ?? 'the cluster'} had ${counted(changes, 'change')} of config.`,
    `confighash would have made ${counted(wouldRoll, 'roll')}. Others made ${counted(restartedByOthers, 'restart')}.`,
    `Needless restarts, which it would have saved: ${needless}.`,
    `Missed rolls, which nobody made within a minute: ${missed}.`,
    `Workloads that need care first: ${workloads.size}.`,
    ...describeGaps(report),
  ];
}

const MAX_GAPS = 5;

function describeGaps({ notObserved }: ObserverReport): string[] {
  if (!notObserved?.length) return [];
  const longest = notObserved.toSorted((a, b) => b.seconds - a.seconds).slice(0, MAX_GAPS);
  const named = notObserved
    .filter((gap) => longest.includes(gap))
    .map(({ from, to }) => `from ${from} to ${to}`);
  const more = notObserved.length - named.length;
  return [
    `It was not observing ${named.join(', ')}${more > 0 ? `, and ${counted(more, 'shorter time')}` : ''}. Nothing of that time is counted.`,
  ];
}

function rowsOf({ care, items }: ObserverReport): string[][] {
  const differences = [
    ...items.filter(({ type }) => type === 'missed'),
    ...items.filter(({ type }) => type !== 'missed'),
  ];
  return [
    ...care.map(({ namespace, workload, reason, sources, advice }) => [
      namespace,
      workload,
      reason,
      `${sources.join(', ')}: ${advice}`,
    ]),
    ...differences.map(
      ({ namespace, workload, type, count, source, keys, time, change, message }) => [
        namespace,
        workload,
        count > 1 ? `${type} (${count})` : type,
        [
          source === workload ? 'no change of config' : withKeys(source, keys),
          ` at ${time} (${change})`,
          message && `: ${message}`,
        ].join(''),
      ],
    ),
  ];
}
