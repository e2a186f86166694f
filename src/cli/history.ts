import { InvalidArgumentError, type Command } from 'commander';
import { UserError } from '../base/errors.js';
import { nameOf } from '../kinds/names.js';
import { workloadRow } from '../kinds/table.js';
import type { KubeClient } from '../kube/client/client.js';
import { Inspector } from '../operations/inspector.js';
import { diffRevisions, listRevisions } from '../operations/revisions.js';
import {
  describeChange,
  historyOf,
  type HistoryEntry,
  type Retained,
} from '../reporting/history.js';
import { rolloutState, startOf } from '../reporting/rollout.js';
import { connect } from './connect.js';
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
  const { client, namespace } = connect(options);
  await learnKinds(args, options);
  const [address, another] = workloadsAmong(args, namespace);
  if (!address || another) throw new UserError('name one workload, such as deploy/web');
  const inspector = await Inspector.open(client, options.confighashNamespace);
  const { update, selector } = await inspector.workload(address);
  const retained = await listRevisions(client, update, selector);
  if (options.diff) return showDiff(client, namespace, retained, options);
  client.close();

  const { incoming, record, settings } = update;
  const newest = retained.at(-1);
  // A paused Deployment has no revision for its pod template yet.
  // The API server adds defaults to a ReplicaSet's template that a custom resource's lacks.
  const isSame =
    workloadRow(incoming.kind).equality === 'types'
      ? incoming.progress.updated !== undefined && !incoming.progress.frozen
      : newest?.template === JSON.stringify(update.templateIdentity(incoming));
  const isCurrent =
    isSame && newest !== undefined && newest.stamp === Object.values(update.stampsOn(incoming))[0];
  if (isCurrent) Object.assign(newest, { record, isOutdated: false });
  const rollout = rolloutState(incoming, startOf(record), settings.rolloutTimeout, Date.now());
  const items = historyOf(retained, namespace, isCurrent ? rollout : undefined);

  if (items.length === 0 && !isData(options))
    process.stderr.write(`Kubernetes keeps no revision of ${nameOf(address)}.\n`);
  print(options, {
    data: { ...address, items },
    table: [['REVISION', 'TIME', 'CAUSE', 'OUTCOME', 'CHANGES'], ...items.flatMap(rowsOf)],
  });
}

async function showDiff(
  client: KubeClient,
  namespace: string,
  retained: Retained[],
  options: HistoryOptions,
): Promise<void> {
  const { diff } = options;
  const named = (Array.isArray(diff) ? diff : []).map((number) => {
    const found = retained.find(({ revision }) => revision === number);
    if (found) return found;
    throw new UserError(
      `Kubernetes keeps no revision ${number}; it has ${retained.map(({ revision }) => revision).join(', ')}`,
    );
  });
  const to = named.at(-1) ?? retained.at(-1);
  const from = named.length === 2 ? named[0] : to && retained[retained.indexOf(to) - 1];
  if (!from || !to) throw new UserError('there is no earlier revision to compare with');
  const items = await diffRevisions(client, namespace, from, to);
  client.close();
  const texts = items.map(
    ({ source, key, change, diff: text }) => text ?? `${source}:${key} ${change}\n`,
  );
  const text =
    printableLines(texts.join('')) ||
    `Revisions ${from.revision} and ${to.revision} pin the same content.\n`;
  print(options, { data: { from: from.revision, to: to.revision, items }, text });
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
